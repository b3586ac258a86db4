"""Scores trials against their answers."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any

from roundsman.brief.parts import Suspect
from roundsman.domain.entities import Entity, Scope
from roundsman.domain.values import Value
from roundsman.runs.run import Run
from roundsman_cli.evaluation.candidates import Candidate
from roundsman_cli.evaluation.cases import Case
from roundsman_cli.evaluation.trial import Trial

# A finding always has an entity, by default the one that alarmed. With these verdicts it is not offered as the cause.
NAMES_NO_CAUSE = ("inconclusive", "resolved")


class Result(Value):
    case: str
    culprit: str
    fault: str | None
    entity: str | None
    """The cause that the finding names."""
    correct: bool
    status: str
    """The run's, or `no_run`, or `unreadable`."""
    verdict: str | None
    headline: str | None
    error: str | None
    suspects: tuple[Suspect, ...]
    """The top of the ranking, before any model saw it."""
    rounds: int
    cost_usd: float | None

    @property
    def is_top_suspect_right(self) -> bool:
        return bool(self.suspects) and self.suspects[0].entity == self.culprit


def score(case: Case, trial: Trial) -> Result:
    runs = [run for run in trial.runs if run.status != "skipped"]
    # The last finding of a chain of handoffs stands. Among agents that were woken together, the first by name.
    run = min(runs, key=lambda run: (not run.finding, -len(run.chain), run.agent), default=None)
    finding = run.finding if run else None
    cause = finding if finding and finding.verdict not in NAMES_NO_CAUSE else None
    entity = name_among(case.entities, cause.entity, cause.scope) if cause else None
    return Result(
        case=case.name,
        culprit=case.answer.culprit,
        fault=case.answer.fault,
        entity=entity,
        correct=entity == case.answer.culprit,
        status=run.status if run else "unreadable" if trial.error else "no_run",
        verdict=finding.verdict if finding else None,
        headline=finding.headline if finding else None,
        error=run.error if run else trial.error,
        suspects=runs[0].suspects if runs else (),
        rounds=sum(run.rounds for run in runs),
        cost_usd=_cost_of(trial.runs),
    )


def name_among(entities: Mapping[str, Entity], name: str, scope: Scope | None) -> str:
    """An entity's name in a snapshot, which is `web@prod` if the snapshot has another `web`."""
    meant = [key for key, each in entities.items() if each.name == name and each.scope.agrees_with(scope or Scope())]
    return meant[0] if len(meant) == 1 else name


def _cost_of(runs: Iterable[Run]) -> float | None:
    return total_usd(run.cost_usd for run in runs)


def total_usd(amounts: Iterable[float | None]) -> float | None:
    """One unknown price makes the total unknown."""
    costs = list(amounts)
    return None if None in costs else round(sum(filter(None, costs), 0.0), 8)


@dataclass
class Scorecard:
    """One candidate's results so far."""

    candidate: Candidate
    by_case: dict[str, Result] = field(default_factory=dict)
    runs: list[Run] = field(default_factory=list)

    def add(self, case: Case, trial: Trial) -> None:
        self.runs += trial.runs
        if trial.is_finished:
            self.by_case[case.name] = score(case, trial)

    @property
    def results(self) -> list[Result]:
        return [result for _, result in sorted(self.by_case.items())]

    @property
    def cost_usd(self) -> float | None:
        """With that of unfinished cases. None where a model's price is not known."""
        return _cost_of(self.runs)

    def as_json(self) -> dict[str, Any]:
        results = self.results
        return {
            "models": self.candidate.models,
            "catalog": self.candidate.catalog_file and str(self.candidate.catalog_file),
            "cases": len(results),
            "correct": sum(result.correct for result in results),
            "rounds": sum(result.rounds for result in results),
            "cost_usd": self.cost_usd,
            "results": [result.model_dump(mode="json") for result in results],
        }
