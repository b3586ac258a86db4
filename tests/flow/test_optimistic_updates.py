"""A write that starts from an incident as it was last seen loses nothing that was written since."""

from roundsman.domain.values import now
from roundsman.incidents import records as incidents
from roundsman.incidents import rules


def test_an_update_from_an_old_copy_is_applied_to_the_latest(stack):
    old, writes = incidents.saved(rules.opened("one", now()).but(entity="web"), None)
    incidents.commit(*writes)
    incidents.update("one", lambda it: it.but(entity="db"))

    updated = incidents.update("one", lambda it: it.but(projects=("shop",)), old)
    assert (updated.entity, updated.projects) == ("db", ("shop",))
    # This would change nothing in the old copy.
    assert incidents.update("one", lambda it: it.but(entity="web"), old).entity == incidents.load("one").entity == "web"
