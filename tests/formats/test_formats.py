"""What any version stored opens whole in this one."""

import pytest

from roundsman import aws
from roundsman.catalog import stored
from roundsman.errors import ConflictError
from roundsman.runs import manual, questions, records
from roundsman.runs.transcript import read_transcript
from roundsman.settings import settings
from roundsman.sources import snapshot as snapshots
from roundsman.store.table import FORMAT
from roundsman_cli.client import Client
from tests.formats.data_set import FOLDER, TOKEN, opened
from tests.support.fixtures import model
from tests.support.scripted_model import call, say
from tests.support.system import LOOK, System, alarm, finding

__all__ = ["model"]


@pytest.fixture(params=range(1, FORMAT + 1), ids="format {}".format)
def old(request, tmp_path, model):
    with opened(FOLDER / f"{request.param}.json.gz", tmp_path) as stack_and_shown:
        yield stack_and_shown


def narrowed(value, like):
    """`value` without the keys that have been added since `like` was written."""
    if isinstance(like, dict) and isinstance(value, dict):
        return {key: narrowed(value[key], like[key]) for key in like if key in value}
    if isinstance(like, list) and isinstance(value, list):
        return [narrowed(*pair) for pair in zip(value, like, strict=True)]
    return value


def test_the_api_shows_all_that_it_showed(old):
    stack, shown = old
    statuses = {run["status"] for run in shown["runs"]["items"]}
    assert statuses == {"running", "concluded", "exhausted", "failed", "skipped"}
    for route, answer in shown.items():
        assert narrowed(Client(stack.url, TOKEN).get(*route.split("/")), answer) == answer


def test_unfinished_and_exhausted_runs_go_on_and_cooldowns_and_events_still_count(old, model):
    system = System(old[0])
    model.script(finding())
    [unfinished], [exhausted] = system.runs(status="running"), system.runs(status="exhausted")
    system.stack.tick()
    started = [manual.continue_run(exhausted.id), manual.start_run("short", "web")]
    system.runs()
    resumed, continued, fresh = (records.load(run.id).run for run in [unfinished, *started])
    assert [(run.outcome, run.rounds) for run in (resumed, continued)] == [("finding", 2)] * 2
    assert "disk is full" in fresh.suspects[0].why
    assert [admission.result for admission in system.send(alarm())] == ["held"]


def test_stored_runs_answer_questions_with_their_tools_working(old, model):
    system = System(old[0])
    ended = [system.runs(status=status)[0] for status in ("finding", "exhausted")]
    model.respond = lambda seen: LOOK if "<question>" in seen.last_text else say("It was the disk [E1].")
    asked = [questions.ask(run.id, "Why?", by="ana") for run in ended]
    system.runs()
    for transcript in (read_transcript(run.id) for run in asked):
        assert [line.id for line in transcript.checkpoint.run.answer_evidence] == ["E1"]
        assert [result.failed for result in transcript.steps[-1].prompt.results] == [False]


@pytest.mark.parametrize("old", [1], indirect=True)
def test_a_run_without_a_snapshot_is_rerun_and_continued_on_its_pushed_events(old, model):
    system = System(old[0])
    [exhausted] = system.runs(status="exhausted")
    assert snapshots.load(exhausted.id) is None
    model.script(LOOK, LOOK, call("search_logs", text="disk"), finding())

    continued = manual.continue_run(exhausted.id)
    system.runs()
    rerun = manual.rerun(continued.id)
    system.runs()

    assert records.load(continued.id).run.outcome == "finding"
    [found] = read_transcript(continued.id).steps[-1].prompt.results
    assert not found.failed
    assert "No matching log lines" not in found.text
    assert read_transcript(rerun.id).setup.brief.suspects[0].entity == "web"
    assert {"log", "metric", "span", "call", "change", "alarm"} <= {
        event.type for event in snapshots.load(rerun.id).events
    }


@pytest.mark.parametrize("old", range(2, FORMAT + 1), indirect=True)
def test_a_stored_snapshot_opens_and_gives_a_rerun_the_same_suspects(old, model):
    system = System(old[0])
    [exhausted] = system.runs(status="exhausted")
    assert {"log", "metric", "span", "call", "change", "alarm"} <= {e.type for e in snapshots.load(exhausted.id).events}
    model.script(finding())
    rerun = manual.rerun(exhausted.id)
    system.runs()
    assert [each.entity for each in records.load(rerun.id).run.suspects] == [each.entity for each in exhausted.suspects]


def test_data_from_a_later_version_is_refused_rather_than_misread(old):
    dynamodb, table = aws.client("dynamodb"), settings().catalog_table
    keys = {"KeyConditionExpression": "pk = :pk", "ExpressionAttributeValues": {":pk": {"S": "catalog"}}}
    [item] = dynamodb.query(TableName=table, **keys)["Items"]
    dynamodb.put_item(TableName=table, Item=item | {"format": {"N": str(FORMAT + 1)}})
    with pytest.raises(ConflictError, match="upgrade"):
        stored.load()
