"""The `conclude` tool: what the model is offered, and which calls to it are accepted."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any

from pydantic import ConfigDict, ValidationError

from roundsman.catalog.schema import Agent
from roundsman.domain.lines import ShownLine
from roundsman.domain.tool_spec import ToolSpec
from roundsman.domain.values import Value, shorten
from roundsman.models.conversation import CONCLUDE
from roundsman.runs.loop.notes import citations, derive_headline, derive_next_step, one_line

MAX_HEADLINE = 100
MAX_NEXT_STEP = 300
# These three keep a finding small enough to list. The transcript keeps the model's full text.
MAX_NOTE = 20_000
_MAX_CITED = 20
_MAX_FREE_VERDICT = 60


@dataclass(frozen=True)
class Conclusion:
    """A finding's content."""

    entity: str
    verdict: str | None
    headline: str
    next_step: str
    note: str
    evidence: tuple[ShownLine, ...]


@dataclass(frozen=True)
class NoOp:
    pass


@dataclass(frozen=True)
class InvalidConclusion:
    """A rejected `conclude` call. The message goes back to the model, which can correct the call."""

    message: str


@dataclass(frozen=True)
class ShownEvidence:
    """What a run has been shown, which is all that its finding may name."""

    trigger_entity: str | None
    entities: tuple[str, ...]
    """The likeliest first."""
    lines: Mapping[str, ShownLine]

    def cited(self, ids: Iterable[str]) -> tuple[ShownLine, ...]:
        return tuple(self.lines[line_id] for line_id in dict.fromkeys(ids) if line_id in self.lines)[:_MAX_CITED]

    def entity_named(self, name: str) -> str | None:
        """An entity with evidence of its own, or one that a line mentions, as a database that only its clients log."""
        if name in self.entities:
            return name
        if known := next((entity for entity in self.entities if entity.casefold() == name.casefold()), None):
            return known
        mention = re.compile(rf"(?<![\w-]){re.escape(name)}(?![\w-])")
        is_a_name = re.fullmatch(r"\w[\w.:/@-]{1,199}", name)
        return name if is_a_name and any(mention.search(line.text) for line in self.lines.values()) else None


class _Arguments(Value):
    model_config = ConfigDict(coerce_numbers_to_str=True, str_strip_whitespace=True)

    note: str | None = None
    verdict: str | None = None
    entity: str | None = None
    headline: str | None = None
    next_step: str | None = None
    evidence: list[str] | str | None = None


def has_conclude(agent: Agent) -> bool:
    return agent.concludes or re.search(rf"\b{CONCLUDE}\b", agent.prompt, re.IGNORECASE) is not None


def conclude_spec(agent: Agent) -> ToolSpec:
    def text(description: str) -> dict[str, Any]:
        return {"type": "string", "description": description}

    verdict = text("Optional: one word that classes the finding.")
    if agent.verdicts:
        verdict = text(f"Required for a finding. {verdict_list(agent)}")
        verdict["enum"] = [listed.verdict for listed in agent.verdicts]
    properties = {
        "outcome": text("`no_op` if there is nothing to report.") | {"enum": ["finding", "no_op"]},
        "note": text("Required for a finding: what is wrong, since when and why, in Markdown. Cite lines as [E1]."),
        "verdict": verdict,
        "entity": text("The entity that the finding is about. Defaults to the run's own, if any."),
        "headline": text(f"What you found, in plain words: one line, at most {MAX_HEADLINE} characters."),
        "next_step": text(f"What the reader should do, at most {MAX_NEXT_STEP} characters. Blank if nothing."),
        "evidence": {"type": "array", "items": {"type": "string"}, "description": "Ids of the lines that show it."},
    }
    parameters = {"type": "object", "properties": properties, "required": ["outcome"]}
    return ToolSpec(name=CONCLUDE, description="End the run.", parameters=parameters)


def check_conclude(
    arguments: Mapping[str, Any] | None, agent: Agent, shown: ShownEvidence, *, closing: bool
) -> Conclusion | NoOp | InvalidConclusion:
    """Reports every error at once, since a closing call has only one correction."""
    if arguments is None:
        return InvalidConclusion("The arguments must be a JSON object.")
    outcome = str(arguments.get("outcome")).strip().lower()
    if outcome == "no_op":
        return NoOp()
    if outcome != "finding":
        return InvalidConclusion("`outcome` must be `finding` or `no_op`.")
    try:
        given = _Arguments.model_validate(arguments)
    except ValidationError as error:
        keys = ", ".join(sorted({f"`{problem['loc'][0]}`" for problem in error.errors() if problem["loc"]}))
        return InvalidConclusion(f"Wrong type for {keys}: `evidence` is a list of ids, and the others are text.")

    verdict = one_line(given.verdict or "").lower()
    entity = shown.entity_named(given.entity) if given.entity else shown.trigger_entity
    evidence = " ".join(given.evidence) if isinstance(given.evidence, list) else given.evidence or ""
    ids = re.findall(r"\w+", evidence.upper())
    unknown_ids = [] if closing else [line_id for line_id in ids if line_id not in shown.lines]

    errors = []
    if not given.note:
        errors.append("A finding needs a `note`.")
    if agent.verdicts and verdict not in (listed.verdict for listed in agent.verdicts):
        errors.append(f"A finding needs a `verdict` from this list. {verdict_list(agent)}")
    if not entity:
        errors.append(f"`entity` must be one that you were shown: {shorten(', '.join(shown.entities), 600)}.")
    if unknown_ids:
        errors.append(f"`evidence` has ids that you were not shown: {shorten(', '.join(unknown_ids), 200)}.")
    if errors or not (entity and given.note):
        return InvalidConclusion(" ".join(errors))
    if not agent.verdicts:
        verdict = shorten(verdict, _MAX_FREE_VERDICT)
    return conclusion_from(given.note, entity, shown, verdict or None, given.headline, given.next_step, ids)


def conclusion_from(
    note: str,
    entity: str,
    shown: ShownEvidence,
    verdict: str | None = None,
    headline: str | None = None,
    next_step: str | None = None,
    ids: Iterable[str] = (),
) -> Conclusion:
    """What is missing is derived from the note. An empty next step is not missing."""
    return Conclusion(
        entity=entity,
        verdict=verdict,
        headline=shorten(one_line(headline or "") or derive_headline(note), MAX_HEADLINE),
        next_step=shorten(derive_next_step(note) if next_step is None else next_step, MAX_NEXT_STEP),
        note=shorten(note, MAX_NOTE),
        evidence=shown.cited([*ids, *citations(note)]),
    )


def verdict_list(agent: Agent) -> str:
    return " ".join(f"`{verdict.verdict}`: {verdict.when.rstrip('.')}." for verdict in agent.verdicts)
