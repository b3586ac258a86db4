"""moto's parsed form of a definition, patched where it is slow or departs from Step Functions."""

import json
from functools import cache
from typing import Any

from moto.stepfunctions.parser.api import HistoryEventType
from moto.stepfunctions.parser.asl.component.common.error_name.error_equals_decl import ErrorEqualsDecl
from moto.stepfunctions.parser.asl.component.common.path import result_path
from moto.stepfunctions.parser.asl.component.eval_component import EvalComponent
from moto.stepfunctions.parser.asl.component.state.choice.comparison.comparison_variable import ComparisonVariable
from moto.stepfunctions.parser.asl.component.state.choice.state_choice import StateChoice
from moto.stepfunctions.parser.asl.component.state.exec.state_task.lambda_eval_utils import LambdaFunctionErrorException
from moto.stepfunctions.parser.asl.component.state.exec.state_task.state_task_lambda import StateTaskLambda
from moto.stepfunctions.parser.asl.component.state.wait.state_wait import StateWait
from moto.stepfunctions.parser.asl.parse.asl_parser import AmazonStateLanguageParser
from moto.stepfunctions.parser.asl.utils import json_path

_NOT_MATCHED_BY_STATES_ALL = ("States.DataLimitExceeded", "States.Runtime")

# moto builds a whole LALR parser for each path that it reads.
json_path.parse = result_path.parse = cache(json_path.parse)  # type: ignore[attr-defined]


@cache
def program_of(definition: str) -> Any:
    """Holds no state, so all executions share it. Each one's `aws_execution_details` is its `Interpretation`."""
    program: Any = AmazonStateLanguageParser.parse(definition)[0]
    for state in program.states.states.values():
        if isinstance(state, StateTaskLambda):
            _patch_task(state)
        elif isinstance(state, StateChoice):
            _patch_choice(state)
        elif isinstance(state, StateWait):
            state.wait_function._wait_interval = _wait  # type: ignore[method-assign]
    return program


def record(env: Any, kind: str, **details: str) -> None:
    env.event_manager.add_event(
        context=env.event_history_context,
        event_type=HistoryEventType(kind),
        event_details={f"{kind[0].lower()}{kind[1:]}EventDetails": details},
    )


def _patch_task(state: Any) -> None:
    state.__class__ = _Task
    retriers = state.retry.retriers if state.retry else []
    for retrier in retriers:
        retrier.jitter_strategy = _RetryWait(retrier.jitter_strategy)
    for rule in [*retriers, *(state.catch.catchers if state.catch else [])]:
        rule.error_equals = _ErrorEquals(rule.error_equals.error_names)


def _patch_choice(state: Any) -> None:
    """A variable that is missing fails the execution on AWS. moto would go on to the next rule."""
    for rule in state.choices_decl.rules:
        test = rule.comparison
        if isinstance(test, ComparisonVariable) and test.comparison_function.operator_type.name != "IsPresent":
            test.variable = test.variable.string_sampler  # type: ignore[misc,assignment]


def _wait(env: Any, wait_seconds: float) -> None:
    env.aws_execution_details.wait(wait_seconds)


class _Task(StateTaskLambda):
    """moto's own makes a boto3 client for each task, and needs its mock of Lambda behind it."""

    def _evaluate_with_timeout(self, env: Any) -> None:
        """moto starts a thread and copies the execution's state for each task, which only a timeout needs."""
        if not self.timeout.is_default_value() or self.assign_decl or self.result_selector or not self.result_path:
            super()._evaluate_with_timeout(env)
            return
        before = list(env.stack)  # The task takes its input from the stack, and a retry needs it again.
        try:
            self._eval_execution(env)
            before.append(env.stack.pop())
        finally:
            env.stack = before
        self.result_path.eval(env)

    def _eval_execution(self, env: Any) -> None:
        arn, event = self.resource.resource_arn, self._eval_parameters(env)["Payload"]
        record(env, "LambdaFunctionScheduled", resource=arn, input=json.dumps(event))
        try:
            result = env.aws_execution_details.invoke(arn, event)
        except BaseException as error:  # Whatever ends a function, the execution must see it as a task failure.
            cause = {"errorType": type(error).__name__, "errorMessage": str(error)}
            raise LambdaFunctionErrorException("Unhandled", json.dumps(cause)) from None
        self._verify_size_quota(env, result)
        record(env, "LambdaFunctionSucceeded", output=json.dumps(result))
        env.stack.append(result)

    def _from_error(self, env: Any, ex: Exception) -> Any:
        if isinstance(ex, json_path.NoSuchJsonPathError):
            raise ex  # Ends as `States.Runtime`. moto would take it for a failure of the task.
        return super()._from_error(env, ex)


class _RetryWait(EvalComponent):
    """Stands in for a retrier's jitter, the last step before moto's `time.sleep`, and does the waiting itself."""

    def __init__(self, jitter: EvalComponent) -> None:
        self._jitter = jitter

    def _eval_body(self, env: Any) -> None:
        self._jitter.eval(env)
        _wait(env, env.stack.pop())
        env.stack.append(0)


class _ErrorEquals(ErrorEqualsDecl):
    """moto's `States.ALL` matches everything. On AWS, two errors get past it."""

    def _eval_body(self, env: Any) -> None:
        if env.stack[-1].error_name in _NOT_MATCHED_BY_STATES_ALL:
            env.stack.append(env.stack.pop() in self.error_names)
        else:
            super()._eval_body(env)
