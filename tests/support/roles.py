"""People with a role."""

import pytest

from roundsman.web.sign_in import sign_in_link


@pytest.fixture
def become(visitor):
    """Signs the visitor in afresh with a role."""

    def become(role):
        visitor.cookies.clear()
        visitor.get(sign_in_link(role=role))
        return visitor

    return become
