"""An evaluation in the terminal: the misses, where two candidates differ, and the totals."""

from collections.abc import Iterable, Sequence

from rich.table import Column, Table

from roundsman.domain.money import dollars_in_all
from roundsman_cli.evaluation.results import Result, Scorecard
from roundsman_cli.terminal import out, say, text


def show_report(scorecards: Sequence[Scorecard]) -> None:
    for scorecard in scorecards:
        misses = [
            (miss.case, miss.fault or "", miss.culprit, _answer(miss), _rank(miss))
            for miss in scorecard.results
            if not miss.correct
        ]
        show_table(
            f"Missed by {scorecard.candidate.label}", ("Case", "Fault", "Culprit", "Answer", "Culprit's rank"), misses
        )
    shared = sorted(set.intersection(*(set(scorecard.by_case) for scorecard in scorecards)))
    labels = [scorecard.candidate.label for scorecard in scorecards]
    rows = ([scorecard.by_case[case] for scorecard in scorecards] for case in shared)
    differences = [
        (results[0].case, results[0].culprit, *map(_answer, results))
        for results in rows
        if len({result.correct for result in results}) > 1
    ]
    show_table("Where they differ", ("Case", "Culprit", *labels), differences)
    totals = [_totals(scorecard, [scorecard.by_case[case] for case in shared]) for scorecard in scorecards]
    show_table("Totals", ("", *labels), [(name, *(each[name] for each in totals)) for name in totals[0]])


def _totals(scorecard: Scorecard, results: Sequence[Result]) -> dict[str, str]:
    def share(count: int) -> str:
        return format_share(count, len(results)) if results else "no case finished"

    return {
        "Correct": share(sum(result.correct for result in results)),
        "Top suspect right": share(sum(result.is_top_suspect_right for result in results)),
        "Rounds a case": f"{sum(result.rounds for result in results) / max(1, len(results)):.1f}",
        "Cost": dollars_in_all([run.cost_usd for run in scorecard.runs]),
    }


def format_share(count: int, total: int) -> str:
    return f"{count} of {total} ({count / total:.0%})"


def _answer(result: Result) -> str:
    if result.entity:
        return result.entity
    ending = "no finding" if result.status == "concluded" else result.status.replace("_", " ")
    return f"({result.verdict or ending}) {result.error or ''}".strip()


def _rank(result: Result) -> str:
    ranked = [suspect.entity for suspect in result.suspects]
    return str(ranked.index(result.culprit) + 1) if result.culprit in ranked else "-"


def show_table(title: str, headers: Iterable[str], rows: Sequence[Sequence[str]]) -> None:
    if not rows:
        return
    table = Table(*(Column(text(header), overflow="fold") for header in headers), box=None, pad_edge=False)
    for row in rows:
        table.add_row(*map(text, row))
    say(title, "bold")
    out.print(table, "")
