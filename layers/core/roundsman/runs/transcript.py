"""A run with its whole conversation."""

from dataclasses import dataclass
from functools import lru_cache

from roundsman.brief.parts import Brief
from roundsman.catalog.schema import McpServer
from roundsman.domain.entities import Entity
from roundsman.domain.focus import Focus
from roundsman.domain.lines import ShownLine
from roundsman.domain.tool_spec import ToolSpec
from roundsman.domain.values import Value
from roundsman.models.conversation import Step
from roundsman.runs import records
from roundsman.runs.checkpoint import CallKind, Checkpoint
from roundsman.store import runs as store
from roundsman.tools.mcp import RemoteTool


class Setup(Value):
    """Frozen when the brief is made: current models refuse a conversation whose beginning has changed."""

    system: str
    tools: tuple[ToolSpec, ...]
    remote_tools: tuple[RemoteTool, ...]
    mcp_servers: tuple[McpServer, ...]
    focus: Focus
    entities: dict[str, Entity] = {}
    """Those that have a scope, by the name that the brief uses."""
    brief: Brief
    opening: str


class RunStep(Step):
    call: CallKind


@dataclass(frozen=True)
class Transcript:
    checkpoint: Checkpoint
    setup: Setup | None
    steps: tuple[RunStep, ...]
    """A step's tool results are in the next one's prompt, or for the last step in `checkpoint.work.prompt`."""

    @property
    def lines(self) -> dict[str, ShownLine]:
        """All the evidence that the run has been shown, by id."""
        prompts = [*(step.prompt for step in self.steps), self.checkpoint.state.prompt]
        return {line.id: line for prompt in prompts if prompt for line in prompt.lines}


# Each round reads the whole transcript, and a warm function has already parsed all but its last step.
@lru_cache(maxsize=2)
def _parse_setup(text: str) -> Setup:
    return Setup.model_validate_json(text)


@lru_cache(maxsize=32)
def _parse_step(text: str) -> RunStep:
    return RunStep.model_validate_json(text)


def read_transcript(run_id: str) -> Transcript:
    partition = store.read_partition(run_id)
    return Transcript(
        checkpoint=records.checkpoint_of(run_id, partition.row),
        setup=_parse_setup(partition.setup) if partition.setup else None,
        steps=tuple(map(_parse_step, partition.steps)),
    )


def add_setup(checkpoint: Checkpoint, setup: Setup) -> bool:
    """False if another invocation stored one first."""
    return store.add_setup(checkpoint.run.id, setup.model_dump_json(), checkpoint.state.expires_at)


def add_step(checkpoint: Checkpoint, number: int, step: RunStep) -> bool:
    """False if another invocation stored that step first."""
    return store.add_step(checkpoint.run.id, number, step.model_dump_json(), checkpoint.state.expires_at)
