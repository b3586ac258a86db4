from roundsman.runs import feedback, manual
from roundsman.runs.transcript import read_transcript
from tests.formats.data_set import FOLDER, opened
from tests.support.fixtures import model
from tests.support.scripted_model import conclude
from tests.support.system import System

__all__ = ["model"]


def test_a_finding_that_the_first_release_stored_can_be_marked_wrong_and_corrected(tmp_path, model):
    model.script(conclude(outcome="no_op", note="Nothing."))
    with opened(FOLDER / "1.json.gz", tmp_path) as (stack, _):
        system = System(stack)

        def next_brief():
            started = manual.start_run("short", "web")
            system.runs()
            return read_transcript(started.id).setup.brief.text

        found = system.runs(status="finding", entity="web")
        assert found[0].finding.headline in next_brief()
        for run in found:
            feedback.rate(run.id, correct=False, by="ana", note="A bad index")
        later = next_brief()
        assert (found[0].finding.headline in later, "Cause: A bad index." in later) == (False, True)
