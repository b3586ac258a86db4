"""Starts a local stack for a command. Input is validated before anything is stored or resumed."""

import os
import signal
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from roundsman import aws
from roundsman.catalog import stored
from roundsman.catalog.document import check, stand_in
from roundsman.catalog.patch import PatchLike
from roundsman.catalog.yaml_file import read_yaml
from roundsman.domain.model_names import check_model_name
from roundsman.errors import UserError
from roundsman.models.ask import check_ready
from roundsman.runs import records
from roundsman.settings import settings
from roundsman.web.auth import grants, tokens
from roundsman_cli.client import Client
from roundsman_cli.local.stack import LocalStack
from roundsman_cli.options import read_file
from roundsman_cli.terminal import err, say

_CLI_TOKEN, _GIVEN_TOKEN = "local command line", "ROUNDSMAN_TOKEN"
REPLAY_PACE = 0.1
"""A person is waiting and can try again, and a storm's alarms are all at hand, so a replay's waits are cut."""


@contextmanager
def local_stack(
    *,
    model: str,
    catalog: Path | None = None,
    data: Path | None = None,
    port: int = 0,
    ticking: bool = False,
    watch_aws: bool = False,
    pace: float = 1.0,
    quiet_trial: bool = False,
) -> Iterator[Client]:
    try:
        model = check_model_name(model)
    except ValueError as error:
        raise UserError(f"--model: {error}") from None
    patch = read_yaml(read_file(catalog), str(catalog)) if catalog else None
    token = grants.new_secret()
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # Treat it as Ctrl+C, for a clean shutdown.
    stack = LocalStack(
        data,
        model=model,
        port=port,
        ticking=ticking,
        watch_aws=watch_aws,
        pace=pace,
        quiet_trial=quiet_trial,
        prepare=lambda: _prepare(patch, token),
    )
    with stack:
        yield Client(stack.url, token)


def all_have_ended() -> bool:
    """No execution is under way, of a run or of grouping. Messages that are being retried are not waited for."""
    retrying = {run.id for run in records.list_unsettled() if any(each.state == "retrying" for each in run.deliveries)}
    # An execution starts any that follows it before it ends, so one listing cannot fall between the two.
    running = aws.client("stepfunctions").list_executions(
        stateMachineArn=settings().state_machine_arn, statusFilter="RUNNING"
    )
    return all(execution["name"].rpartition("-")[0] in retrying for execution in running["executions"])


def _prepare(patch: PatchLike | None, token: str) -> None:
    current = stored.current()
    # A file takes the place of the starter catalog. Once there is a stored one, it is applied like any other.
    is_first = current.revision == 0
    if patch and is_first:
        patch = stand_in(patch, current.document)
    catalog = check(patch, current.document, replace=is_first).catalog if patch else current.catalog
    for name in dict.fromkeys(agent.model or settings().model for agent in catalog.agents if agent.enabled):
        check_ready(name)

    if given := os.environ.get(_GIVEN_TOKEN, "").strip():
        tokens.issue(_GIVEN_TOKEN, ["admin"], secret=given)
    elif any(grant.name == _GIVEN_TOKEN for grant in tokens.list_tokens()):
        tokens.revoke(_GIVEN_TOKEN)
    tokens.issue(_CLI_TOKEN, ["admin"], secret=token)
    if patch and (changes := stored.apply(patch, replace=is_first)) and not is_first:
        say("\n".join(["Applied to the stored catalog:", *map(str, changes)]), console=err)
