"""One entity's story, in time order."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import islice

from roundsman.brief.bursts import burst_line, later_bursts
from roundsman.brief.citations import Citations
from roundsman.brief.facts import CharBudget, alarm_line, event_line, in_time_order, steady_lines
from roundsman.brief.reasons import gap_remarks, listed
from roundsman.domain.events import Alarm, Event, Log, PastFinding, Span
from roundsman.domain.focus import Evidence, Focus
from roundsman.domain.lines import EvidenceText, Line
from roundsman.logs.index import LogIndex
from roundsman.ranking.dataset import Dataset, build_dataset, subjects_among
from roundsman.ranking.rare import rare_lines
from roundsman.ranking.signal import SignalKind, clock
from roundsman.ranking.suspects import rank

TIMELINE_LIMIT = 6000
_LONG_LIMIT = 60_000  # Several hundred lines.

_GAPS_ROOM = 900
# No one kind of line may take more than this before the others have had their turn.
_SHARE = 1300
# Lines of one kind that would not fit even at this length are counted and not worded.
_SHORTEST_LINE = 45
_NARROW_IT = "Choose a shorter window, or search the logs."
_SEE_NEXT_PART = "They are in the next parts."


def timeline(evidence: Evidence, focus: Focus, logs: LogIndex | None = None) -> EvidenceText:
    """For a model. `logs` is an index of the evidence, if the caller keeps one."""
    dataset = _dataset(evidence.events, focus, logs or LogIndex(evidence.events))
    citations = Citations(until=focus.until)
    opening = [
        f"Timeline of {listed(dataset.subjects)} from {clock(dataset.start)} to {clock(dataset.until)} UTC, "
        "with its alarms, changes and findings of the last day.",
        *gap_remarks(dataset, evidence, _GAPS_ROOM),
    ]
    lines, left_out = _fitted(dataset, citations, TIMELINE_LIMIT - sum(map(citations.cost, opening)), _NARROW_IT)
    return [*opening, *lines, *filter(None, [left_out])]


def long_timeline(evidence: Evidence, focus: Focus, part: int = 1) -> tuple[list[Line], str | None]:
    """For a person, who can scroll: the lines of one part, and a sentence on any that are left for later parts."""
    dataset = _dataset(evidence.events, focus, LogIndex(evidence.events))
    return _fitted(dataset, Citations(), _LONG_LIMIT, _SEE_NEXT_PART, part)


def _fitted(
    dataset: Dataset, citations: Citations, limit: int, advice: str, part: int = 1
) -> tuple[list[Line], str | None]:
    """Each part has the most wanted lines that no earlier part took."""
    most = part * limit // _SHORTEST_LINE
    kinds = {name: (list(islice(lines, most)), total) for name, lines, total in _kinds(dataset)}
    size = limit - citations.cost(_left_out(dict.fromkeys(kinds, 10**6), advice))
    room = CharBudget(citations, size)
    for _ in range(part):
        room.left = size
        shown = [line for share in (_SHARE, None) for lines, _ in kinds.values() for line in room.take(lines, share)]
    unshown = {name: total - sum(line in room for line in lines) for name, (lines, total) in kinds.items()}
    return in_time_order(shown), _left_out(unshown, advice) if any(unshown.values()) else None


def _dataset(events: Sequence[Event], focus: Focus, logs: LogIndex) -> Dataset:
    """Ranking others' logs and alarms would be most of the work, so they are left out. Of their lines, the earliest
    stays, to show when logging began, and so does the first of each trace that is seen elsewhere."""
    # What an alarmed entity logs are the symptoms, by which rare lines are chosen.
    own = {*subjects_among({event.entity for event in events}, focus), *(alarm.entity for alarm in focus.alarms)}
    start = focus.short_baseline_start
    grouped = {entity: logs.between(entity, start, focus.until) for entity in own}
    rest = [event for event in events if event.entity not in own or not isinstance(event, Log)]
    traces = {event.trace_id for event in rest if isinstance(event, Span)}
    if any(isinstance(event, Log) and event.trace_id for event in rest):
        traces.update(filter(None, {log.trace_id for groups in grouped.values() for group in groups for log in group}))
    first: dict[str | None, Log] = {}
    kept: list[Event] = []
    for event in rest:
        if isinstance(event, Log):
            trace = event.trace_id if event.trace_id in traces else None
            if start <= event.time <= first.get(trace, event).time:
                first[trace] = event
        elif event.entity in own or not isinstance(event, Alarm | PastFinding):
            kept.append(event)
    return build_dataset([*kept, *first.values()], focus, grouped)


def _kinds(dataset: Dataset) -> Iterator[tuple[str, Iterator[Line], int]]:
    """Each kind of line, with the most wanted first, and how many there are."""
    ranking, own = rank(dataset), set(dataset.subjects)
    states = [state for state in dataset.states if state.entity in own]
    yield "states", map(event_line, states), len(states)
    signals = [s for s in ranking.detected if s.entity in own and s.source is not SignalKind.STATE]
    yield "shifts", (signal.line for signal in signals), len(signals)
    alarms = [alarm for alarm in reversed(dataset.alarms) if alarm.entity in own]
    yield "older alarms", map(alarm_line, alarms), len(alarms)
    changes = [change for change in reversed(dataset.changes) if change.entity in own]
    yield "older changes", map(event_line, changes), len(changes)
    findings = [finding for finding in reversed(dataset.findings) if finding.entity in own]
    yield "older findings", map(event_line, findings), len(findings)

    bursts = later_bursts(dataset)
    yield "older bursts", (burst_line(*burst) for burst in bursts), len(bursts)

    own_patterns = {entity: patterns for entity, patterns in dataset.patterns.items() if entity in own}
    rare = rare_lines(replace(dataset, patterns=own_patterns), ranking, dataset.focus.start)
    covered = {signal.pattern for signal in signals}
    once = {found.variant for found in rare if not found.old_value}
    steady = [
        pattern
        for entity in dataset.subjects
        for pattern in dataset.patterns.get(entity, ())
        if pattern not in covered and pattern.times[-1] >= dataset.start and not once.issuperset(pattern.variants)
    ]
    steady.sort(key=lambda pattern: (len(pattern.logs) == 1, -pattern.severity, -len(pattern.logs)))
    yield "log patterns", steady_lines(dataset, steady), len(steady)
    yield "rare lines", (found.line for found in rare), len(rare)


def _left_out(counts: dict[str, int], advice: str) -> str:
    parts = ", ".join(f"{count:,} {name}" for name, count in counts.items() if count)
    return f"Left out: {parts}. {advice}"
