import pytest
from typer.testing import CliRunner

from roundsman.errors import UserError
from roundsman.web.auth import tokens
from roundsman_cli.main import app
from tests.support.fixtures import stack, system
from tests.support.system import finding

__all__ = ["stack", "system"]


def test_a_finding_is_rated_listed_as_wrong_forgotten_and_unrated(system, model, stack):
    model.script(finding(headline="The disk is full", next_step="Grow it."))
    run = system.run()
    env = {"ROUNDSMAN_URL": stack.url, "ROUNDSMAN_TOKEN": tokens.issue("ana", ["read", "respond"])}

    def roundsman(*words):
        return CliRunner().invoke(app, words, env=env, catch_exceptions=False).output

    assert "Cause: [bold]DNS." in roundsman("rate", run.id, "wrong", "--note", "[bold]DNS")
    for listed in (roundsman("findings"), roundsman("incidents"), roundsman("show", run.id)):
        assert ("Marked wrong: The disk" in listed, "[bold]DNS" in listed, "Next step" in listed) == (True, True, False)
    assert run.id in roundsman("memories", "--entity", "web")

    roundsman("forget", run.id)
    assert "No memories" in roundsman("memories")
    with pytest.raises(UserError, match="takes no --entity"):
        roundsman("rate", run.id, "undo", "--note", "Oops")
    roundsman("rate", run.id, "undo")
    assert "Marked wrong" not in roundsman("findings")
