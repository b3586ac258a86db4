import os
from unittest import mock

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from roundsman.errors import ForbiddenError
from roundsman.settings import Settings
from roundsman.web.auth.identity import Identity
from roundsman.web.auth.roles import role_of

REQUIRED = {name: name for name, field in Settings.model_fields.items() if field.is_required()}
ANA = Identity(address="ana@example.com", groups=("Site Reliability", "staff"))
ON_ENTRA = Identity(tenant="t", subject="s", username="ana@example.com", groups=())


def role(identity, allow="", responders="", viewers="", **others):
    values = REQUIRED | {"oidc_allow": allow, "oidc_responders": responders, "oidc_viewers": viewers} | others
    with mock.patch.dict(os.environ, {f"ROUNDSMAN_{name.upper()}": value for name, value in values.items()}):
        try:
            return role_of(identity)
        except ForbiddenError:
            return None


@pytest.mark.parametrize(
    ("address", "allowed", "is_let_in"),
    [
        ("Ana@Example.com", "bo@example.org, ana@EXAMPLE.com", True),
        ("ana@example.com", "bo@example.org ana@example.com", True),
        ("ana@example.com", "@example.com", True),
        ("ana@example.com", "*", True),
        ("ana@example.com", "", False),
        ("ana@example.com", "na@example.com", False),
        ("ana@sub.example.com", "@example.com", False),
        ("ana@notexample.com", "@example.com", False),
        ("ana@example.com@example.org", "@example.com", False),
        ("\N{KELVIN SIGN}im@example.com", "kim@example.com", False),
        ("@example.com", "@example.com", False),
        ("group:sre@example.com", "group:sre@example.com", False),
    ],
)
def test_list_names_whole_addresses_and_domains(address, allowed, is_let_in):
    assert (role(Identity(address=address), allowed) == "admin") == is_let_in


@pytest.mark.parametrize(
    ("lists", "expected"),
    [
        ({"allow": "@example.com", "viewers": "ana@example.com"}, "viewer"),
        ({"allow": "*", "responders": "group:site reliability , bo@example.com"}, "responder"),
        ({"allow": "group:Site Reliability", "viewers": "@example.com"}, "admin"),
        ({"allow": "group:staff", "viewers": "group:Site Reliability"}, "viewer"),
        ({"allow": "ana@example.com", "viewers": "group:staff"}, "admin"),
        ({"allow": "@example.com", "viewers": "group:staff", "owner": "Ana@example.com"}, "admin"),
        ({"allow": "bo@example.com", "owner": "ana@example.com"}, None),
        ({"allow": "*", "viewers": "example.com"}, None),
        ({"allow": "*", "viewers": "ana@example.com;bo@example.com"}, None),
    ],
)
def test_most_specific_entry_decides_and_then_the_lowest_role(lists, expected):
    assert role(ANA, **lists) == expected


def test_address_that_entra_cannot_confirm_does_not_leave_a_viewer_an_admin():
    assert role(ON_ENTRA, "tenant:t") == "admin"
    assert role(ON_ENTRA, "tenant:t", viewers="ana@example.com") is None


LISTS = st.lists(st.sampled_from(["*", "@example.com", "group:staff", "ana@example.com", "bo@example.com"])).map(
    ",".join
)


@settings(max_examples=30)
@given(LISTS, LISTS, LISTS)
def test_someone_listed_by_address_as_a_viewer_is_a_viewer(allow, responders, viewers):
    assert role(ANA, allow, responders, f"{viewers},{ANA.address}") == "viewer"
