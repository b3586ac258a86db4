"""The replays that can be made, what each is scored against, and the incidents that are left out."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from functools import cached_property, partial
from pathlib import Path

from roundsman.catalog.schema import Agent
from roundsman.domain.entities import Entity, Scope, with_scope
from roundsman.domain.values import Value, digest
from roundsman.errors import UserError
from roundsman.runs.admission.firing import Firing
from roundsman.runs.run import Run
from roundsman_cli.client import Client
from roundsman_cli.evaluation.candidates import Candidate, live_systems
from roundsman_cli.evaluation.cases import Answer, Case
from roundsman_cli.evaluation.past.agents import Trying
from roundsman_cli.evaluation.past.download import Rated, chain_of, download_snapshot, rated_incidents, spec_of
from roundsman_cli.evaluation.past.estimate import estimate_usd
from roundsman_cli.evaluation.past.replay import entities_in, replay_snapshot
from roundsman_cli.evaluation.results import NAMES_NO_CAUSE, name_among, total_usd


class LeftOut(Value):
    incident_id: str
    run_id: str
    reason: str


@dataclass(frozen=True)
class PastCase:
    rated: Rated
    case: Case
    """It is named after the rated run."""
    blamed: str
    """The rated finding's entity, as the snapshot names it."""
    culprit: str | None
    """None if the rating says only that the finding was wrong."""
    runs: list[Run]
    """The rated run, after any whose handoffs led to it. All are replayed, so that none is handed an old finding."""
    agents: list[Agent]
    """What replays each of them."""

    @property
    def agent(self) -> str:
        return self.agents[-1].name

    @property
    def model(self) -> str:
        return self.agents[-1].model or self.runs[-1].model

    @cached_property
    def estimate_usd(self) -> float | None:
        pairs = zip(self.runs, self.agents, strict=True)
        return total_usd(estimate_usd(run, agent.model or run.model) for run, agent in pairs)


@dataclass
class Plan:
    candidate: Candidate
    cases: list[PastCase] = field(default_factory=list)
    left_out: list[LeftOut] = field(default_factory=list)

    @property
    def estimate_usd(self) -> float | None:
        return total_usd(each.estimate_usd for each in self.cases)


def plan_replays(client: Client, since: str, model: str | None, catalog_file: Path | None, folder: Path) -> Plan:
    """Snapshots are downloaded into `folder`."""
    trying = Trying(client.get("catalog")["document"], model, catalog_file)
    # With only the runbooks in its catalog, a replay has no destination, MCP server or source.
    document = {"skills": trying.document.get("skills", [])}
    plan = Plan(Candidate(model, catalog_file, document, live_systems(trying.catalog)))
    for rated in rated_incidents(client, since):
        try:
            plan.cases.append(_past_case(client, rated, trying, folder / digest(rated.finding.run_id)))
        except UserError as error:
            plan.left_out.append(LeftOut(incident_id=rated.incident_id, run_id=rated.finding.run_id, reason=str(error)))
    for past in [each for each in plan.cases if any(_overrules(other, each) for other in plan.cases)]:
        plan.cases.remove(past)
        reason = f"A later rating of the same conclusion contradicts that of {past.rated.finding.agent}'s finding."
        plan.left_out.append(LeftOut(incident_id=past.rated.incident_id, run_id=past.case.name, reason=reason))
    return plan


def _overrules(later: PastCase, earlier: PastCase) -> bool:
    """Two agents drew one conclusion, and their ratings give different right answers. No replay could meet both."""
    one, other = later.rated, earlier.rated
    return (
        one.incident_id == other.incident_id
        and one.feedback.time > other.feedback.time
        and (later.blamed, one.finding.verdict) == (earlier.blamed, other.finding.verdict)
        and None not in (later.culprit, earlier.culprit)
        and later.culprit != earlier.culprit
    )


def _past_case(client: Client, rated: Rated, trying: Trying, path: Path) -> PastCase:
    if not (run := rated.run):
        raise UserError("Its run has expired.")
    runs = first, *later = chain_of(client, run)
    if any(each.question for each in runs):
        raise UserError("Its finding came from a person's question, which may give the answer.")
    spec = download_snapshot(client, first.id, path)
    agents = trying.agents_for(runs, [spec, *(spec_of(client, each.id) for each in later)])
    entities = entities_in(path)
    blamed = name_among(entities, rated.finding.entity, rated.finding.scope)
    culprit = blamed if rated.feedback.correct else _corrected_to(rated, blamed, entities, run)
    replay = partial(replay_snapshot, path, Firing(first.id, agents[0], "hand", first.entity, spec.focus), agents[1:])
    return PastCase(
        rated, Case(run.id, Answer(culprit=culprit or blamed), replay, entities), blamed, culprit, runs, agents
    )


def _corrected_to(rated: Rated, blamed: str, entities: Mapping[str, Entity], run: Run) -> str | None:
    """The entity that a person typed, as the snapshot names it. None if naming it would not show a better finding:
    it is the one that was blamed, so the mistake lay elsewhere, or it could be any of several."""
    if not (typed := rated.feedback.entity):
        return None
    meant = ([typed] if typed in entities else list(_names_for(typed, entities))) or [typed]
    if rated.finding.verdict not in NAMES_NO_CAUSE:
        meant = [name for name in meant if name.casefold() != blamed.casefold()]
    if len(meant) > 1:
        meant = [name for name in meant if entities[name].scope.agrees_with(run.scope or Scope())]
    return meant[0] if len(meant) == 1 else None


def _names_for(typed: str, entities: Mapping[str, Entity]) -> Iterator[str]:
    """People write `web`, `Web`, `web@prod` or, as the console does, `web (prod)`."""
    for name, entity in entities.items():
        spellings = (name, entity.name, with_scope(entity.name, entity.scope) or name)
        if typed.casefold() in map(str.casefold, spellings) or ("@" in typed and entity.is_named(typed)):
            yield name
