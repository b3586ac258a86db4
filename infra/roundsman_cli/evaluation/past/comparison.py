"""Each replay beside the finding that was rated."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Literal, get_args

from roundsman.domain.values import Value
from roundsman_cli.evaluation.past.plan import LeftOut, PastCase, Plan
from roundsman_cli.evaluation.results import NAMES_NO_CAUSE, Result, Scorecard, total_usd

Change = Literal["regressed", "fixed", "still_wrong", "still_right", "repeated", "not_repeated"]
"""The last two are for findings that were marked wrong without a culprit, which cannot be scored."""


class Side(Value):
    agent: str
    model: str
    entity: str | None
    """The cause that it named."""
    verdict: str | None
    headline: str | None
    status: str
    correct: bool | None
    rounds: int
    cost_usd: float | None


class Compared(Value):
    incident_id: str
    run_id: str
    culprit: str | None
    change: Change
    before: Side
    after: Side


@dataclass(frozen=True)
class Comparison:
    results: list[Compared]
    failed: list[LeftOut]
    """A replay that could not run, or whose model failed, says nothing of the prompt or the model's judgement."""

    @property
    def scored(self) -> list[Compared]:
        return [each for each in self.results if each.after.correct is not None]

    @property
    def counts(self) -> Mapping[Change, int]:
        counted = Counter(each.change for each in self.results)
        return {change: counted[change] for change in get_args(Change)}

    def as_json(self) -> dict[str, Any]:
        return {
            "cases": len(self.scored),
            "correct_before": sum(bool(each.before.correct) for each in self.scored),
            "correct": sum(bool(each.after.correct) for each in self.scored),
            "changes": self.counts,
            "rounds": sum(each.after.rounds for each in self.results),
            "results": [each.model_dump(mode="json") for each in self.results],
            "failed": [each.model_dump() for each in self.failed],
        }


def compare(plan: Plan, scorecard: Scorecard) -> Comparison:
    comparison = Comparison([], [])
    for past in plan.cases:
        if not (result := scorecard.by_case.get(past.case.name)):
            continue
        if result.status in ("concluded", "exhausted"):
            comparison.results.append(_compared(past, result))
        else:
            reason = result.error or f"The replay ended as {result.status}."
            comparison.failed.append(LeftOut(incident_id=past.rated.incident_id, run_id=past.case.name, reason=reason))
    return comparison


def _compared(past: PastCase, result: Result) -> Compared:
    finding, run, was_right = past.rated.finding, past.runs[-1], past.rated.feedback.correct
    named = None if finding.verdict in NAMES_NO_CAUSE else past.blamed
    # A run that concludes that there is nothing to report says what `resolved` says.
    verdict = "resolved" if result.status == "concluded" and not result.headline else result.verdict
    says_the_same = result.entity == named if named else verdict == finding.verdict
    is_false_alarm = was_right and finding.verdict == "resolved"
    is_right: bool | None = None
    change: Change
    if past.culprit is None:
        change = "repeated" if says_the_same else "not_repeated"
    elif was_right:
        is_right = says_the_same or (result.correct and not is_false_alarm)
        change = "still_right" if is_right else "regressed"
    else:
        is_right = result.correct
        change = "fixed" if is_right else "still_wrong"
    said = {"entity": named, "verdict": finding.verdict, "headline": finding.headline}
    spent = {
        "rounds": sum(each.rounds for each in past.runs),
        "cost_usd": total_usd(each.cost_usd for each in past.runs),
    }
    return Compared(
        incident_id=past.rated.incident_id,
        run_id=run.id,
        culprit=None if is_false_alarm else past.culprit,
        change=change,
        before=Side.model_validate(dict(run) | said | spent | {"correct": was_right}),
        after=Side.model_validate(dict(result) | {"agent": past.agent, "model": past.model, "correct": is_right}),
    )
