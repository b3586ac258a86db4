"""A storm meets a quota, and its runs wait their turn."""

import threading

import pytest

from roundsman.runs import records
from tests.support.system import ANTHROPIC, BEDROCK, LOOK, agent, alarm, finding

PAST_THE_SHORT_RETRIES = 12


def behind_another_run(system, model, fault, name=BEDROCK, times=PAST_THE_SHORT_RETRIES):
    """The run of an alarm that meets `fault` again and again, while an earlier run is in its second round."""
    in_second_round, release = threading.Event(), threading.Event()

    def respond(seen):
        if seen.position == 1:
            in_second_round.set()
            release.wait(30)
        return finding() if in_second_round.is_set() else LOOK

    def release_at_the_end(function, event, call):
        if function == "DeliverFunction":
            release.set()
        return call()

    model.respond, system.stack.around_invoke = respond, release_at_the_end
    system.define(agent(model=name))
    system.send(alarm("first"))
    assert in_second_round.wait(30)
    model.fail_next(*[fault] * times)
    [admission] = system.send(alarm("second"))
    system.runs()
    return records.load(admission.run_id).run


@pytest.mark.parametrize("name", [BEDROCK, ANTHROPIC])
def test_a_throttled_run_waits_its_turn_while_the_model_answers_others(system, model, name):
    run = behind_another_run(system, model, 429, name)
    assert (run.status, run.rounds) == ("concluded", 1)


def test_a_run_that_times_out_behind_others_on_a_self_hosted_server_keeps_trying(system, model):
    assert behind_another_run(system, model, 504, "openai:qwen3:8b", times=4).status == "concluded"


def test_a_model_that_is_down_is_not_queued_for(system, model):
    assert "stayed unavailable" in behind_another_run(system, model, 500).error


def test_a_quota_that_lets_no_run_through_is_not_queued_for(system, model):
    model.script(429)
    system.define(agent())
    system.send(alarm("first"), alarm("second"))
    assert ["stayed unavailable" in run.error for run in system.runs()] == [True, True]


def test_an_alarm_reads_no_list_that_grows_with_the_storm(system):
    system.define()
    operations = []
    system.stack.around_aws = lambda service, operation, params, call: operations.append(operation) or call()
    system.send(alarm())
    assert "Query" not in operations
