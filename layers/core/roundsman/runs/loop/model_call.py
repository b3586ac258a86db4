"""A step's call to the model. A failure is shown on the run while the state machine retries it."""

from dataclasses import replace

from roundsman.models.ask import ask
from roundsman.models.connection import is_self_hosted
from roundsman.models.conversation import ModelBusyError, ModelFailedError, Reply, Request
from roundsman.models.timeouts import attempt_seconds
from roundsman.runs import records
from roundsman.runs.checkpoint import Checkpoint
from roundsman.runs.run import Run

# How many of the newest running runs to check. In a backlog, some of these get a reply before the short retries end.
_RUNS_CHECKED = 100


class ModelQueueError(Exception):
    """Other runs are using up the model's quota. The state machine retries on this name, for about an hour."""


def call_model(request: Request, checkpoint: Checkpoint) -> Reply:
    """A throttled run queues for the quota if other runs are getting replies. If none is, the model may be down."""
    run, state = checkpoint.run, checkpoint.state
    allowed = attempt_seconds(request.model, request.max_tokens)
    seconds, *later_attempts = allowed[state.timeouts :] or allowed[-1:]
    try:
        return ask(replace(request, timeout_seconds=seconds))
    except ModelBusyError as error:
        may_hang = error.timed_out and not _waits_behind_other_runs(run)
        if may_hang and not later_attempts:
            raise ModelFailedError(
                f"The model stayed unavailable: {len(allowed)} attempts timed out. {error} Rerun it once the model "
                "answers. If it is only slow, lower the agent's max_tokens or choose a faster model."
            ) from None
        _record_failure(checkpoint, str(error), timeouts=state.timeouts + may_hang)
        if error.throttled and _other_runs_with_replies(run):
            raise ModelQueueError(str(error)) from None
        raise


def _record_failure(checkpoint: Checkpoint, error: str, timeouts: int) -> None:
    def failing(latest: Checkpoint) -> Checkpoint:
        if latest.run.status != "running" or latest.state.step != checkpoint.state.step:
            return latest
        return latest.with_run(model_error=error).with_state(timeouts=timeouts)

    records.update(checkpoint, failing)


def _waits_behind_other_runs(run: Run) -> bool:
    """A server that is out of capacity makes a call wait, where a provider would throttle it."""
    return is_self_hosted(run.model) and any(not other.model_error for other in _other_runs_with_replies(run))


def _other_runs_with_replies(run: Run) -> list[Run]:
    running = records.list_runs(status="running", limit=_RUNS_CHECKED).items
    return [each for each in running if each.own_rounds and each.model == run.model and each.id != run.id]
