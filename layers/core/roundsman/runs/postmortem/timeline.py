"""An incident's timeline: changes and first symptoms from the evidence, then its alarms, runs and people."""

from collections.abc import Iterator, Sequence
from datetime import UTC, datetime
from typing import NamedTuple

from roundsman.domain.entities import with_scope
from roundsman.domain.lines import ShownLine
from roundsman.domain.values import shorten
from roundsman.runs.postmortem.facts import Facts

_MAX_OF_A_KIND = 10
_MAX_TEXT = 240
_SYMPTOMS = ("log", "metric", "span", "state")
_ALARM_KINDS = {"fired": "Alarm", "recovered": "Recovery"}
_HISTORY_KINDS = {
    "run_started": "Run",
    "run_ended": "Run",
    "waiting": "Wait",
    "handled": "Status",
    "reopened": "Status",
    "rated": "Rating",
}


class Moment(NamedTuple):
    time: datetime
    kind: str
    text: str
    """Plain text."""


def timeline(facts: Facts) -> list[Moment]:
    moments = [*_from_evidence(facts), *_alarms(facts), *_history(facts), *_questions(facts)]
    return sorted(moments, key=lambda moment: moment.time)


def _from_evidence(facts: Facts) -> Iterator[Moment]:
    lines, cited = list(facts.evidence), {line.id for line in facts.evidence}
    if setup := facts.transcript and facts.transcript.setup:
        # The brief also lists the changes of the day before, which belong here only if they were cited.
        recent = (line for line in setup.brief.lines if line.time and line.time >= setup.focus.short_baseline_start)
        top = {each for suspect in setup.brief.suspects[:1] for each in suspect.evidence}
        lines += [line for line in recent if line.id not in cited and (line.kind == "change" or line.id in top)]

    def moment(line: ShownLine, time: datetime, kind: str) -> Moment:
        citation = f" [{line.id}]" if line.id in cited else ""
        return Moment(time, kind, f"{line.entity}: {shorten(line.text, _MAX_TEXT)}{citation}")

    dated = sorted(((line, line.time) for line in lines if line.time), key=lambda pair: pair[1])
    yield from _thinned([moment(line, time, "Change") for line, time in dated if line.kind == "change"])
    first = {line.entity: (line, time) for line, time in reversed(dated) if line.kind in _SYMPTOMS}
    yield from _thinned(sorted(moment(line, time, "First symptom") for line, time in first.values()))


def _alarms(facts: Facts) -> Iterator[Moment]:
    """An alarm has the time that its sender gave, but only of its latest firing. The history has each one's arrival."""
    alarms, history = facts.incident.alarms, facts.incident.history
    if sum(entry.kind == "fired" for entry in history) > len(alarms):
        moments = [
            Moment(each.time, _ALARM_KINDS[each.kind], each.text) for each in history if each.kind in _ALARM_KINDS
        ]
    else:
        moments = [
            Moment(time, _ALARM_KINDS[verb], f"{alarm.name} {verb} on {with_scope(alarm.entity, alarm.scope)}.")
            for alarm in alarms
            for verb, time in (("fired", alarm.fired_at), ("recovered", alarm.recovered_at))
            if time
        ]
    for kind in _ALARM_KINDS.values():
        yield from _thinned(sorted(moment for moment in moments if moment.kind == kind))


def _history(facts: Facts) -> Iterator[Moment]:
    """The history itself says which findings were marked wrong."""
    repeats = {finding.run_id for finding in facts.findings if facts.is_wrong(finding) and not finding.is_wrong}
    findings, questions = {each.run_id: each for each in facts.findings}, {run.id for run in facts.questions}
    for entry in facts.incident.history:
        if entry.kind not in _HISTORY_KINDS or (entry.kind == "run_started" and entry.run_id in questions):
            continue
        words = entry.text
        if entry.kind == "run_ended" and entry.run_id in repeats:
            words = f"Repeats a finding that was marked wrong. {words}"
        elif entry.kind == "rated" and len(findings) > 1 and (rated := findings.get(entry.run_id or "")):
            words = f"On {rated.agent}'s finding of {rated.time.astimezone(UTC):%H:%M:%S}: {words}"
        yield Moment(entry.time, _HISTORY_KINDS[entry.kind], words)


def _questions(facts: Facts) -> Iterator[Moment]:
    for run in facts.questions:
        asked = f"{run.requested_by or 'Someone'} asked: {shorten(run.question or '', _MAX_TEXT)}"
        yield Moment(run.started_at, "Question", asked)


def _thinned(moments: Sequence[Moment]) -> Sequence[Moment]:
    """A storm keeps how it began and how it ended."""
    if len(moments) <= _MAX_OF_A_KIND:
        return moments
    *first, following = moments[: _MAX_OF_A_KIND - 1]
    between = Moment(following.time, following.kind, f"{len(moments) - len(first) - 1:,} more, from this time on.")
    return [*first, between, moments[-1]]
