"""The state machine's graph, which neither the emulators nor cfn-lint check."""

import re
from copy import deepcopy
from functools import cache

import pytest

from roundsman_cli.files import ROOT, TEMPLATE
from roundsman_cli.local.template import Template

DEFINITION = Template(TEMPLATE).definition("StateMachine")
AWS_ERRORS = {"States.ALL", "Lambda.TooManyRequestsException"}
OTHER_ENDS = dict.fromkeys(("Gather", "Group", "Notify"), "Notify") | {
    name: name for name in ("Respond", "RespondWithFailure")
}


@cache
def exceptions():
    """Lambda reports an exception by its own class's name, so a name that is only a base of others would miss them."""
    source = "".join(path.read_text() for path in (ROOT / "layers/core/roundsman").rglob("*.py"))
    bases = dict(re.findall(r"^class (\w+)\((\w*(?:Error|Exception))\):", source, re.MULTILINE))
    return bases.keys() - bases.values()


def successors(state):
    ways = [state, *state.get("Choices", []), *state.get("Catch", [])]
    return {way[key] for way in ways for key in ("Next", "Default") if key in way}


def reachable(states, start):
    found, waiting = set(), {start}
    while waiting:
        found |= waiting
        waiting = {then for name in waiting if name in states for then in successors(states[name])} - found
    return found


def faults(definition):
    states = definition["States"]
    reached = reachable(states, definition["StartAt"])
    yield from (f"{name} is missing" for name in reached - states.keys())
    yield from (f"{name} is never reached" for name in states.keys() - reached)
    for name, state in states.items():
        last = OTHER_ENDS.get(name, "Deliver")
        if last not in reachable(states, name) or (state.get("End") and name != last):
            yield f"{name} can end a run untold"
        if state["Type"] == "Choice" and "Default" not in state:
            yield f"{name} has no default"
        for handlers in (state.get("Retry", []), state.get("Catch", [])):
            errors = [error for handler in handlers for error in handler["ErrorEquals"]]
            yield from (f"nothing raises {error}" for error in set(errors) - AWS_ERRORS - exceptions())
            if "States.ALL" in errors[:-1]:
                yield f"{name} has a handler after States.ALL"


def test_every_state_exists_is_reached_leads_to_delivery_and_names_real_errors():
    assert not list(faults(DEFINITION))


@pytest.mark.parametrize(
    ("state", "key", "value", "fault"),
    [
        ("Gather", "Next", "Breif", "Breif is missing"),
        ("Run?", "Choices", [], "Gather is never reached"),
        ("Concluded", "Next", "Concluded", "Concluded can end a run untold"),
        ("Round", "Retry", [{"ErrorEquals": ["ModelBusy"]}], "nothing raises ModelBusy"),
        ("Round", "Retry", [{"ErrorEquals": ["UserError"]}], "nothing raises UserError"),
    ],
)
def test_a_broken_graph_is_found(state, key, value, fault):
    broken = deepcopy(DEFINITION)
    broken["States"][state][key] = value
    assert fault in faults(broken)
