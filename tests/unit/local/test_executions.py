import json
import queue
import threading

import pytest

from roundsman_cli.local import executions
from roundsman_cli.local.errors import ServiceError
from roundsman_cli.local.executions import Executions
from roundsman_cli.local.seams.interpreter import Interpretation

MACHINE = "arn:aws:states:us-east-1:123456789012:stateMachine:m"
TASK = {"Type": "Task", "Resource": "arn:aws:lambda:us-east-1:123456789012:function:f"}
END = {"Type": "Pass", "End": True}
CATCH = [{"ErrorEquals": ["States.ALL"], "ResultPath": "$.error", "Next": "End"}]
LOOP = {"Type": "Choice", "Choices": [{"Variable": "$.n", "NumericLessThanPath": "$.max", "Next": "Work"}]}


class BusyError(Exception):
    pass


@pytest.fixture
def waits(monkeypatch):
    asked = []
    monkeypatch.setattr(Interpretation, "wait", lambda self, seconds: asked.append(seconds))
    return asked


def machine(function, pace=0.0001, **states):
    definition = {"StartAt": next(iter(states)), "States": {**states, "End": END}}
    return Executions(MACHINE, definition, lambda arn, event: function(event), pace)


def start(running, name="one", **state):
    return running.answer("StartExecution", {"stateMachineArn": MACHINE, "name": name, "input": json.dumps(state)})


def finish(running, name="one", **state):
    arn = start(running, name, **state)["executionArn"]
    assert running.wait_idle(10) == []
    return running.answer("DescribeExecution", {"executionArn": arn})


def acting(*script):
    """Raises each exception of the script in turn, and at each None counts a success."""
    steps = iter(script)

    def function(event):
        if error := next(steps):
            raise error
        return {**event, "n": event.get("n", 0) + 1}

    return function


def test_a_loop_runs_until_one_path_reaches_another():
    running = machine(acting(None, None, None), Work={**TASK, "Next": "Loop"}, Loop={**LOOP, "Default": "End"})
    assert json.loads(finish(running, max=3)["output"]) == {"n": 3, "max": 3}
    assert [running.history("one")[at]["type"] for at in (0, -1)] == ["ExecutionStarted", "ExecutionSucceeded"]


def test_each_retrier_counts_and_backs_off_alone_and_afresh_on_each_entry(waits):
    retry = [
        {"ErrorEquals": ["BusyError"], "IntervalSeconds": 2, "MaxDelaySeconds": 5, "MaxAttempts": 3},
        {"ErrorEquals": ["States.ALL"], "MaxAttempts": 1},
    ]
    function = acting(*[BusyError, KeyError, BusyError, BusyError, None] * 2)
    running = machine(function, Work={**TASK, "Retry": retry, "Next": "Loop"}, Loop={**LOOP, "Default": "End"})
    assert finish(running, max=2)["status"] == "SUCCEEDED"
    assert waits == [2, 1, 4, 5] * 2


def test_full_jitter_spreads_waits_below_the_delay(waits):
    retry = [{"ErrorEquals": ["BusyError"], "MaxDelaySeconds": 1, "MaxAttempts": 9, "JitterStrategy": "FULL"}]
    ended = finish(machine(acting(*[BusyError] * 10), Work={**TASK, "Retry": retry, "Next": "End"}))
    assert (ended["status"], ended["error"]) == ("FAILED", "BusyError")
    assert len(set(waits)) == 9
    assert max(waits) <= 1


@pytest.mark.parametrize("kind", [BusyError, TimeoutError, SystemExit])
def test_a_caught_error_joins_the_states_input_under_its_class_name(kind):
    work = {**TASK, "Parameters": {"other": 1}, "Catch": CATCH, "Next": "End"}
    output = json.loads(finish(machine(acting(kind("why")), Work=work), run="r")["output"])
    assert (output["run"], output["error"]["Error"]) == ("r", kind.__name__)
    assert json.loads(output["error"]["Cause"]) == {"errorType": kind.__name__, "errorMessage": "why"}


@pytest.mark.parametrize(
    ("state", "error"),
    [
        ({**TASK, "Catch": CATCH, "Next": "End"}, "States.DataLimitExceeded"),
        ({**TASK, "Parameters": {"n.$": "$.missing"}, "Catch": CATCH, "Next": "End"}, "States.Runtime"),
        ({**LOOP, "Default": "End"}, "States.Runtime"),
    ],
)
def test_a_missing_path_or_a_large_state_fails_the_execution_as_on_aws(state, error):
    ended = finish(machine(lambda event: "x" * 300_000, Work=state), max=1)
    assert (ended["status"], ended["error"]) == ("FAILED", error)


def test_a_task_has_no_time_out_of_a_minute(monkeypatch):
    timeouts, wait = [], threading.Event.wait
    monkeypatch.setattr(threading.Event, "wait", lambda self, limit=None: timeouts.append(limit) or wait(self, limit))
    finish(machine(acting(None), Work={**TASK, "Next": "End"}))
    assert [limit for limit in timeouts if limit and limit <= 900] == []


def test_starting_again_is_harmless_only_while_running_with_the_same_input():
    results = queue.Queue()
    running = machine(lambda event: results.get(timeout=10), Work={**TASK, "Next": "End"})
    assert start(running, n=1) == start(running, n=1)
    with pytest.raises(ServiceError, match="Already Exists"):
        start(running, n=2)
    results.put({})
    assert running.wait_idle(10) == []
    with pytest.raises(ServiceError, match="Already Exists"):
        start(running, n=1)


@pytest.mark.parametrize("name", ["a b", "a:b", "x" * 81])
def test_a_name_that_aws_refuses_is_refused(name):
    with pytest.raises(ServiceError, match="Invalid Name"):
        start(machine(None, Work=END), name)


@pytest.mark.parametrize(
    "state",
    [
        {"Type": "Wait", "Seconds": 600, "Next": "End"},
        {**TASK, "Retry": [{"ErrorEquals": ["BusyError"], "IntervalSeconds": 600}], "Next": "End"},
    ],
)
def test_a_wait_follows_the_pace_and_ends_when_the_execution_is_stopped(state):
    assert finish(machine(acting(BusyError, None), pace=0.00001, Work=state))["status"] == "SUCCEEDED"
    slow = machine(acting(BusyError, None), pace=1, Work=state)
    execution = {"executionArn": start(slow)["executionArn"]}
    assert slow.wait_idle(0.05) == ["one"]
    slow.answer("StopExecution", execution)
    assert slow.wait_idle(10) == []
    assert slow.answer("DescribeExecution", execution)["status"] == "ABORTED"


def test_only_the_latest_finished_executions_are_kept(monkeypatch):
    monkeypatch.setattr(executions, "KEPT_EXECUTIONS", 2)
    running = machine(None, Work=END)
    for name in "abc":
        finish(running, name)
    assert [each["name"] for each in running.answer("ListExecutions", {})["executions"]] == ["c", "b"]
