"""Executions of the state machine."""

import json
import secrets
from datetime import timedelta
from typing import Literal, cast

from botocore.exceptions import ClientError

from roundsman import aws
from roundsman.runs.checkpoint import Checkpoint
from roundsman.settings import settings
from roundsman.store import incidents as store

LEASE = timedelta(minutes=3)
"""Longer than one step of a grouping execution, each of which renews it."""
_GATHERING_SECONDS = 15

ExecutionStatus = Literal["RUNNING", "SUCCEEDED", "FAILED", "TIMED_OUT", "ABORTED", "PENDING_REDRIVE"]


def name(checkpoint: Checkpoint) -> str:
    return f"{checkpoint.run.id}-{checkpoint.state.attempt}"


def start(checkpoint: Checkpoint) -> None:
    """Idempotent: Step Functions starts one execution for a name."""
    start_named(name(checkpoint), {"run_id": checkpoint.run.id})


def start_grouping(*, after_a_pause: bool) -> None:
    """Work through the incidents that are due, unless an execution already is. A pause lets a storm gather."""
    lease = f"incidents-{secrets.token_hex(10)}"
    if not store.take_lease(lease, LEASE):
        return
    try:
        start_named(lease, {"lease": lease, "pause": _GATHERING_SECONDS if after_a_pause else 0})
    except Exception:
        store.release_lease(lease)
        raise


def start_named(execution: str, state: dict[str, object]) -> None:
    """It does nothing if an execution has had this name."""
    try:
        aws.client("stepfunctions").start_execution(
            stateMachineArn=settings().state_machine_arn, name=execution, input=json.dumps(state)
        )
    except ClientError as error:
        if error.response["Error"]["Code"] != "ExecutionAlreadyExists":
            raise


def status(checkpoint: Checkpoint) -> ExecutionStatus | None:
    """None if the execution was never started."""
    arn = f"{settings().state_machine_arn.replace(':stateMachine:', ':execution:')}:{name(checkpoint)}"
    try:
        return cast(ExecutionStatus, aws.client("stepfunctions").describe_execution(executionArn=arn)["status"])
    except ClientError as error:
        if error.response["Error"]["Code"] != "ExecutionDoesNotExist":
            raise
    return None
