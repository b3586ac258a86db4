"""The brief: what a model is handed in its first prompt."""

from bisect import bisect_left
from collections.abc import Iterator, Sequence
from itertools import chain

from roundsman.brief.breach import Breach, compared_rates, find_breach
from roundsman.brief.chart import draw_chart
from roundsman.brief.citations import Citations
from roundsman.brief.error_patterns import error_patterns
from roundsman.brief.facts import CharBudget, alarm_line, event_line, in_time_order
from roundsman.brief.operations import operation_lines
from roundsman.brief.parts import Brief, Suspect
from roundsman.brief.rare_lines import choose_rare_lines
from roundsman.brief.reasons import gap_remarks, is_strong, listed, why
from roundsman.brief.roster import roster
from roundsman.domain.focus import Evidence, Focus
from roundsman.domain.lines import EvidenceText, Line
from roundsman.domain.values import shorten
from roundsman.logs.levels import Severity
from roundsman.logs.quoting import quote
from roundsman.ranking.changes import likeliest_first
from roundsman.ranking.dataset import Dataset, build_dataset
from roundsman.ranking.detectors.reported import firing
from roundsman.ranking.signal import STANDS_OUT, Signal, SignalKind, clock, moment
from roundsman.ranking.suspects import Ranked, Ranking, rank
from roundsman.redaction.text import redact

BRIEF_LIMIT = 8000

# The most characters that each part may take, so that no flood of one kind can crowd out the others.
_ALARMS_BUDGET = 900
_GAPS_BUDGET = 1800
_TOP_SUSPECT_BUDGET = 2400
_RUNNER_UP_BUDGET = 450
_STATES_BUDGET = 1200
_CHANGES_BUDGET = 1200
_OTHER_ALARMS_BUDGET = 450
_FINDINGS_BUDGET = 500
_MEMORIES_BUDGET = 1400
_STEADY_ERRORS_BUDGET = 500
_OTHER_SIGNALS_BUDGET, _BESIDE_A_SUSPECT_BUDGET = 1500, 500
_ROSTER_BUDGET = 1200
_OPERATIONS_BUDGET = 700
_HEADINGS_BUDGET = 660
_MAX_TOP_WHY, _MAX_OTHER_WHY = 600, 220
_MAX_CITED = 5
_MAX_STEADY_QUOTE = 180
_SIGNALS_PER_ENTITY = 3
_MEMORIES = "From memory, which is no evidence about this incident and played no part in the ranking"


def build_brief(
    evidence: Evidence, focus: Focus, citations: Citations | None = None, memories: Sequence[Line] = ()
) -> Brief:
    """Rank the events in the focus's time range. Their order matters only among the lines of a stack trace."""
    dataset = build_dataset(evidence.events, focus)
    return write_brief(dataset, rank(dataset), evidence, citations or Citations(until=focus.until), memories)


def summarise_suspects(ranking: Ranking) -> tuple[Suspect, ...]:
    """Without citations, which only a brief's lines can give."""
    return tuple(_suspect(ranked, ranking, ()) for ranked in ranking.suspects)


def write_brief(
    dataset: Dataset, ranking: Ranking, evidence: Evidence, citations: Citations, memories: Sequence[Line] = ()
) -> Brief:
    known = len(citations.added)
    gaps = gap_remarks(dataset, evidence, _GAPS_BUDGET)

    opening = citations.show(_opening(dataset, citations), BRIEF_LIMIT // 5)
    missing = citations.show(["\nMissing evidence (unknown, not healthy):", *gaps] if gaps else [], BRIEF_LIMIT // 3)
    # The suspects come first on the page but are written last, since they cite ids that the lines have yet to get.
    uncited = list(summarise_suspects(ranking))
    summary_budget = (
        sum(map(citations.cost, _suspects_summary(dataset, ranking, uncited))) + len(uncited) * _MAX_CITED * 7
    )
    left = BRIEF_LIMIT - len(opening) - len(missing) - summary_budget - 3
    headings = _HEADINGS_BUDGET + (len(_MEMORIES) + 3 if memories else 0)
    body = citations.show(_body(dataset, ranking, memories, CharBudget(citations, left - headings)), left)
    suspects = [_suspect(ranked, ranking, _cited(ranked, ranking, citations)) for ranked in ranking.suspects]
    summary = citations.show(_suspects_summary(dataset, ranking, suspects), summary_budget)
    return Brief(
        text="\n".join(filter(None, [opening, summary, missing, body])),
        suspects=tuple(suspects),
        lines=tuple(citations.added[known:]),
        gaps=tuple(map(redact, evidence.gaps)),
        chart=draw_chart(dataset, ranking),
        error_patterns=error_patterns(ranking),
    )


def _opening(dataset: Dataset, citations: Citations) -> EvidenceText:
    focus = dataset.focus
    triggering = [alarm for alarm in dataset.alarms if alarm in focus.alarms]
    shown = CharBudget(citations, _ALARMS_BUDGET).take(map(alarm_line, triggering))
    unshown = (
        [alarm.entity for alarm in triggering if alarm_line(alarm) not in shown] if len(shown) < len(triggering) else []
    )
    first_day, last_day = (clock(time, "%Y-%m-%d") for time in (dataset.start, dataset.until))
    start = clock(dataset.start) + ("" if first_day == last_day else f" on {first_day}")
    return [
        f"Brief on {listed(dataset.subjects)}, from {start} to {clock(dataset.until)} UTC on {last_day}.",
        *shown,
        *([f"{len(unshown)} more alarms fired, on {listed(sorted(set(unshown)))}."] if unshown else []),
    ]


def _suspects_summary(dataset: Dataset, ranking: Ranking, suspects: list[Suspect]) -> EvidenceText:
    if not suspects:
        lines = sum(len(pattern.logs) for own in dataset.patterns.values() for pattern in own)
        metrics = sum(map(len, dataset.series.values()))
        return [
            f"\nNothing stands out. Log lines read: {lines:,}, metrics: {metrics:,}, spans: {len(dataset.spans):,}."
        ]
    page = [f"\n{_suspects_heading(ranking)}, likeliest first:"]
    for position, (suspect, ranked) in enumerate(zip(suspects, ranking.suspects, strict=True), 1):
        call_path = (
            f" Calls: {shorten(' > '.join(ranked.path), 250)}." if position == 1 and len(ranked.path) > 1 else ""
        )
        cited = f" See {', '.join(suspect.evidence)}." if suspect.evidence else ""
        name = shorten(suspect.entity, 200)
        page.append(f"{position}. {name} (confidence {suspect.confidence}). {suspect.why}{call_path}{cited}")
    return page


def _suspects_heading(ranking: Ranking) -> str:
    if ranking.stands_out:
        return "Suspects"
    is_unlinked = ranking.trouble >= STANDS_OUT and not ranking.suspects[0].path
    return "Trouble that nothing links to the alarm" if is_unlinked else "Nothing stands out. Weak leads"


def _suspect(ranked: Ranked, ranking: Ranking, evidence: tuple[str, ...]) -> Suspect:
    is_top = ranked is ranking.suspects[0]
    reasons = why(ranked, ranking, *((2, _MAX_TOP_WHY) if is_top else (1, _MAX_OTHER_WHY)))
    score = round(ranked.score, 2)
    return Suspect(
        entity=ranked.entity,
        score=score,
        confidence=ranked.confidence,
        why=reasons,
        evidence=evidence,
        is_linked=bool(ranked.path),
    )


def _supporting_lines(suspect: Ranked, ranking: Ranking) -> list[Line]:
    """The signals that it was ranked on, and then any other strong ones from its logs."""
    strong = (
        signal
        for signal, weight in ranking.weights.items()
        if signal.entity == suspect.entity and signal.source is SignalKind.LOG and weight >= STANDS_OUT
    )
    signals = [
        signal for signal in dict.fromkeys(chain(suspect.signals, strong)) if signal.source is not SignalKind.ALARM
    ]
    nearby = [suspect.callee_change] if suspect.callee_change else []
    return [signal.line for signal in [*signals[: _MAX_CITED - len(nearby)], *nearby]]


def _cited(suspect: Ranked, ranking: Ranking, citations: Citations) -> tuple[str, ...]:
    return tuple(dict.fromkeys(filter(None, map(citations.id_of, _supporting_lines(suspect, ranking)))))


def _body(dataset: Dataset, ranking: Ranking, memories: Sequence[Line], budget: CharBudget) -> EvidenceText:
    """The budget goes to the sections in order of priority. Each section is then sorted by time."""
    supporting = [_supporting_lines(suspect, ranking) for suspect in ranking.suspects]
    cited = budget.take(chain.from_iterable(supporting[:1]), _TOP_SUSPECT_BUDGET)
    for lines in supporting[1:]:
        most = 1 if all(line.kind == "metric" for line in lines[:2]) else 2
        cited += budget.take(lines[:most], _RUNNER_UP_BUDGET) or budget.take(lines[:1], budget.left // 3)

    states = [state for state in dataset.states if ranking.relevance[state.entity]]
    states.sort(key=lambda state: (state.role == "context", -ranking.relevance[state.entity]))
    found = [line for line in cited if line.kind == "state"] + budget.take(map(event_line, states), _STATES_BUDGET)
    changes = likeliest_first(dataset, ranking)
    changed = [line for line in cited if line.kind == "change"] + budget.take(map(event_line, changes), _CHANGES_BUDGET)
    alarms = [alarm for alarm in reversed(firing(dataset)) if not _triggered_run(dataset, alarm.entity, alarm.name)]
    alarms.sort(key=lambda alarm: -ranking.relevance[alarm.entity])
    also_firing = budget.take(map(alarm_line, alarms), _OTHER_ALARMS_BUDGET)
    remembered = budget.take(memories, _MEMORIES_BUDGET)
    findings = sorted(dataset.findings, key=lambda past: (ranking.relevance[past.entity], past.time), reverse=True)
    found_before = budget.take(map(event_line, findings), _FINDINGS_BUDGET)

    breach = find_breach(dataset, ranking)
    health = budget.take(roster(dataset, ranking, breach), min(_ROSTER_BUDGET, budget.left // 3))
    operations = budget.take(operation_lines(dataset, ranking, breach), min(_OPERATIONS_BUDGET, budget.left // 4))
    signals = [signal for signal in ranking.detected if signal.source is not SignalKind.STATE]
    moved = [line for line in cited if line.kind not in ("change", "state")]
    # With a suspect to examine, a shift in a metric is only a distraction if it was small, or over before the breach.
    current = [
        signal
        for signal in signals
        if not (ranking.suspects and signal.metric) or (is_strong(signal) and signal.last_seen >= breach.time)
    ]
    room = min(_BESIDE_A_SUSPECT_BUDGET if ranking.suspects else _OTHER_SIGNALS_BUDGET, budget.left // 3)
    moved += budget.take((signal.line for signal in _varied(current)), room)
    steady = budget.take(_steady_errors(dataset, ranking, breach), min(_STEADY_ERRORS_BUDGET, budget.left // 8))
    rare, rare_total = choose_rare_lines(dataset, ranking, budget)
    return [
        *(["\nHealth:", *health] if health else []),
        *_section("Operations", operations, 0),
        *_section("Current state", found, len(states)),
        *(_section("What changed", changed, len(changes), breach) or ["\nNo change was found in what was read."]),
        *_section("Other alarms firing", also_firing, len(alarms)),
        *_section("Earlier findings, which played no part in the ranking", found_before, len(findings)),
        *_section("Timeline of what differs from before", moved, len(signals), breach),
        *_section("Errors that were there before", steady, 0),
        *_section("Rare lines, of which most are harmless and one may be the cause", rare, rare_total if rare else 0),
        *_section(_MEMORIES, remembered, 0),
    ]


def _triggered_run(dataset: Dataset, entity: str, name: str) -> bool:
    return any(alarm.entity == entity and alarm.name == name for alarm in dataset.focus.alarms)


def _varied(signals: list[Signal]) -> Iterator[Signal]:
    """A few signals for each entity, with at most one metric for each effect."""
    seen: dict[str, set[object]] = {}
    for signal in signals:
        kinds = seen.setdefault(signal.entity, set())
        kind = signal.effect if signal.metric else signal
        if kind not in kinds and len(kinds) < _SIGNALS_PER_ENTITY:
            kinds.add(kind)
            yield signal


def _steady_errors(dataset: Dataset, ranking: Ranking, breach: Breach) -> Iterator[Line]:
    """The most frequent background errors, which a reader might otherwise mistake for the cause."""
    reported = {signal.pattern for signal in ranking.detected}
    old = [
        pattern
        for entity in dict.fromkeys([*dataset.subjects, *(suspect.entity for suspect in ranking.suspects[:1])])
        for pattern in dataset.patterns.get(entity, ())
        if len(pattern.logs) > 3 and pattern not in reported and pattern.severity >= Severity.ERROR
        if pattern.times[0] < breach.time <= pattern.times[-1]
    ]
    for pattern in sorted(old, key=lambda pattern: -len(pattern.logs))[:2]:
        log = pattern.logs[bisect_left(pattern.times, breach.time)]
        rates = compared_rates(*breach.rates(pattern.times))
        yield Line(log.time, log.entity, "log", f"logs this {rates}: {quote(log.message, _MAX_STEADY_QUOTE)}")


def _section(heading: str, lines: list[Line], total: int, breach: Breach | None = None) -> EvidenceText:
    if not lines and not total:
        return []
    of = f" ({len(lines)} of {total:,})" if total > len(lines) else ""
    rows: list[str | Line] = [*in_time_order(lines)]
    if lines and breach and breach.marker:
        rows.insert(sum(1 for line in lines if line.time and line.time < moment(breach.time)), breach.marker)
    return [f"\n{heading}{of}:", *rows]
