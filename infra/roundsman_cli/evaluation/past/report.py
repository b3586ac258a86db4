"""The plan and the comparison, in the terminal."""

from collections import Counter
from collections.abc import Sequence
from typing import get_args

from roundsman.domain.money import dollars, dollars_in_all
from roundsman.runs.admission.budget import ESTIMATE_USD
from roundsman_cli.evaluation.past.comparison import Change, Compared, Comparison, Side
from roundsman_cli.evaluation.past.plan import LeftOut, Plan
from roundsman_cli.evaluation.report import format_share, show_table
from roundsman_cli.terminal import err, say


def show_plan(plan: Plan, limit_usd: float) -> None:
    """On standard error, so that the output stays the results alone."""
    _show_left_out("Left out", plan.left_out)
    for (agent, model), count in Counter((each.agent, each.model) for each in plan.cases).items():
        say(f"To replay: {count} incident{'s' * (count != 1)} with {agent} on {model}.", console=err)
    if not plan.cases:
        return
    priced = [each.estimate_usd for each in plan.cases if each.estimate_usd is not None]
    unpriced = len(plan.cases) - len(priced)
    parts = [dollars(sum(priced))] if priced else []
    if unpriced:
        parts.append(f"unknown for {unpriced} with no known price, whose runs count as {dollars(ESTIMATE_USD)} each")
    say(f"Estimated cost: {', and '.join(parts)}. It stops at {dollars(limit_usd)}.", "bold", err)
    if sum(priced) + unpriced * ESTIMATE_USD > limit_usd:
        say("That may not cover them all. The newest go first; --max-cost raises the limit.", "yellow", err)


def show_comparison(comparison: Comparison) -> None:
    in_order = sorted(comparison.results, key=lambda each: get_args(Change).index(each.change))
    scored = [each for each in in_order if each.after.correct is not None]
    unscored = [each for each in in_order if each.after.correct is None]
    show_table(
        "Scored against the ratings",
        ("Incident", "Agent", "Result", "Before", "After", "Right answer"),
        [(*_row(each), each.culprit or "(false alarm)") for each in scored],
    )
    show_table(
        "Marked wrong with no other entity named, so not scored",
        ("Incident", "Agent", "Mistake", "Before", "After"),
        [_row(each) for each in unscored],
    )
    _show_left_out("Could not be replayed", comparison.failed)
    if in_order:
        before = _totals([each.before for each in in_order], len(scored))
        after = _totals([each.after for each in in_order], len(scored))
        show_table("Totals", ("", "Before", "After"), [(name, before[name], after[name]) for name in before])
        counts = comparison.counts
        same = counts["still_right"] + counts["still_wrong"]
        mistakes = f" Of {len(unscored)} not scored, {counts['repeated']} repeated the mistake." if unscored else ""
        say(f"{counts['fixed']} fixed, {counts['regressed']} regressed, {same} the same.{mistakes}", "bold")


def _row(compared: Compared) -> tuple[str, ...]:
    change = compared.change.replace("_", " ")
    return compared.incident_id, compared.before.agent, change, _answer(compared.before), _answer(compared.after)


def _answer(side: Side) -> str:
    return side.entity or f"({side.verdict or ('no finding' if side.status == 'concluded' else side.status)})"


def _totals(sides: Sequence[Side], scored: int) -> dict[str, str]:
    return {
        "Correct": format_share(sum(bool(side.correct) for side in sides), scored) if scored else "-",
        "Rounds a case": f"{sum(side.rounds for side in sides) / len(sides):.1f}",
        "Cost": dollars_in_all([side.cost_usd for side in sides]),
    }


def _show_left_out(title: str, incidents: Sequence[LeftOut]) -> None:
    for each in incidents:
        say(f"{title}: incident {each.incident_id}. {each.reason}", "yellow", err)
