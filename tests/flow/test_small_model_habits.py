"""What SmolLM2-1.7B-Instruct (Q8_0, with `max_tokens: 160`) does under llama.cpp, as scripts."""

import pytest

from roundsman.runs.loop.notes import is_tool_markup
from tests.support.scripted_model import conclude, say, turn
from tests.support.system import LOOK, finding

MODEL = "openai-chat:small"
MADE_UP_RESULT = '<tool_response><evidence>\n[E2] web: logs a new error: "disk is full"\n</evidence></tool_response>'
ECHOED_ERROR = '<tool_response>{"error":"A finding needs a `verdict` from this list."}</tool_response>'
CALL_AS_TEXT = '<tool_call>[{"name": "timeline", "arguments": {"entity": "web"}}]</tool_call>'
WITHOUT_VERDICT = conclude(outcome="finding", note="What went wrong, when, why and how to stop it.", evidence=["E1"])


@pytest.mark.parametrize("markup", [MADE_UP_RESULT, CALL_AS_TEXT])
def test_tool_markup_in_the_final_call_gets_the_correction_and_is_never_a_finding(system, model, markup):
    model.script(LOOK, say(markup))
    run = system.run(model=MODEL, concludes=False, max_rounds=1)
    assert (run.status, run.finding, run.partial_note, len(model.requests)) == ("exhausted", None, None, 3)
    assert "as text" in model.requests[-1].last_text


def test_a_call_written_as_text_costs_a_round_and_the_answer_after_it_is_the_finding(system, model):
    model.script(say(CALL_AS_TEXT), say("The disk is full."))
    run = system.run(model=MODEL, concludes=False)
    assert (run.rounds, run.finding.headline) == (2, "The disk is full.")


def test_an_echo_of_its_error_does_not_replace_the_note_that_was_refused(system, model):
    model.script(WITHOUT_VERDICT, say(ECHOED_ERROR))
    run = system.run(model=MODEL, max_rounds=2)
    assert (run.status, run.partial_note) == ("exhausted", "What went wrong, when, why and how to stop it.")


def test_a_conclusion_that_never_gains_its_verdict_fails_the_run_after_the_reminder_and_one_correction(system, model):
    model.script(WITHOUT_VERDICT, say("It is the disk."), WITHOUT_VERDICT)
    run = system.run(model=MODEL)
    assert (run.status, run.rounds, len(model.requests)) == ("failed", 2, 4)
    assert run.partial_note.startswith("What went wrong")


def test_no_op_after_another_call_and_with_a_next_step_is_still_no_op(system, model):
    model.script(turn(LOOK, conclude(outcome="no_op", next_step="No change was found in what was read.")))
    run = system.run(model=MODEL)
    assert (run.outcome, run.finding, run.rounds) == ("no_op", None, 1)


def test_a_call_that_is_dropped_while_the_model_reads_uses_no_round(system, model):
    model.fail_next("drop")
    model.script(finding())
    run = system.run(model=MODEL)
    assert (run.outcome, run.rounds, run.cost_usd) == ("finding", 1, None)


@pytest.mark.parametrize(
    ("text", "is_markup"),
    [
        (f"Let me look.\n{CALL_AS_TEXT}\n", True),
        ('<tool_call>[{"name": "timeline"', True),
        ('[{"name": "timeline", "arguments": {}}]', True),
        ('```json\n{\n  "name": "conclude",\n  "arguments": {}\n}\n```', True),
        (f"The agent service logs `{CALL_AS_TEXT}` and then times out.", False),
        ('{"name": "web", "errors": 45}', False),
    ],
)
def test_markup_is_told_from_a_note_that_quotes_it(text, is_markup):
    assert is_tool_markup(text) == is_markup
