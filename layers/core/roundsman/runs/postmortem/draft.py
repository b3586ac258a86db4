"""Writes the draft. Whatever came from a log, a person or a model passes through `escaping`."""

from collections.abc import Iterator, Sequence
from datetime import UTC, datetime

from roundsman.domain.entities import Scope, with_scope
from roundsman.domain.feedback import Feedback
from roundsman.domain.finding import Finding
from roundsman.domain.lines import ShownLine
from roundsman.domain.values import format_duration, shorten
from roundsman.incidents import wording
from roundsman.runs.postmortem.escaping import code_block, quotation, table, text
from roundsman.runs.postmortem.facts import Facts
from roundsman.runs.postmortem.timeline import timeline
from roundsman.settings import settings
from roundsman.sources.past_findings import with_wrong_labelled

# These keep the largest draft within one response.
_MAX_LINE = 1500
_MAX_QUESTIONS = 25

_FOR_PEOPLE = {
    "Impact": "Who was affected, how badly, and for how long?",
    "Contributing factors": "What let this happen, or made it worse?",
    "What went well, and what did not": "Consider detection, diagnosis and the fix.",
    "Action items": "What will change, who owns it, and by when?",
}


def write_draft(facts: Facts, base_url: str) -> str:
    sections = {
        "Summary": _summary(facts, base_url),
        "Cause": _cause(facts),
        "Timeline": _timeline(facts),
        "Evidence": _evidence(facts),
        "Questions": _questions(facts),
        "Corrections": _corrections(facts),
        **{heading: iter([f"_To add: {prompt}_"]) for heading, prompt in _FOR_PEOPLE.items()},
        "Alarms": _alarms(facts),
    }
    blocks = [f"# Post-mortem: {text(_title(facts))}", "A draft from Roundsman's records. Times are in UTC."]
    for heading, section in sections.items():
        if content := list(section):
            blocks += [f"## {heading}", *content]
    return "\n\n".join(blocks) + "\n"


def _title(facts: Facts) -> str:
    """A finding's headline only if a person agreed with it, since a title is read as a fact."""
    if facts.confirmed and facts.confirmed.feedback.correct:
        return facts.confirmed.finding.headline
    if facts.incident.alarms:
        return wording.title(facts.incident.but(result=None))
    return f"Incident of {facts.incident.opened_at:%Y-%m-%d}"


def _summary(facts: Facts, base_url: str) -> Iterator[str]:
    incident, alarmed = facts.incident, facts.first_alarm_at

    def stamped(time: datetime | None) -> str:
        if not (time and alarmed and abs(time - alarmed).total_seconds() >= 1):
            return _stamp(time)
        side = "after" if time > alarmed else "before"
        return f"{_stamp(time)} ({format_duration(abs(time - alarmed))} {side} the first alarm)"

    expired = f", of which {facts.expired_runs} expired" if facts.expired_runs else ""
    rows = {
        "Incident": f"[{incident.id}]({base_url}/incidents/{incident.id})",
        "Status": incident.status.capitalize(),
        "Investigation": text(wording.progress(incident)) if incident.running or not incident.finding else "",
        "Muted by": text(incident.muted_by or ""),
        "Alarms": wording.alarm_summary(incident),
        "First sign": stamped(facts.first_sign_at),
        "First alarm" if alarmed else "Opened": _stamp(alarmed or incident.opened_at),
        "First finding": stamped(facts.first_finding_at),
        "Handled": stamped(incident.handled_at),
        "Recovered": stamped(incident.recovered_at) or ("Not yet" if incident.alarms else ""),
        "Runs": f"{len(facts.runs) + facts.expired_runs}{expired}",
    }
    yield table(("Item", "Detail"), (row for row in rows.items() if row[1]))


def _cause(facts: Facts) -> Iterator[str]:
    finding, feedback = facts.finding, facts.confirmed.feedback if facts.confirmed else None
    if feedback and not feedback.correct:
        yield f"As given by {text(feedback.by)}, who marked the agent's finding wrong:"
        yield from _persons_account(feedback)
        if finding and not facts.is_wrong(finding):
            yield "Another finding stands:"
            yield from _agents_account(finding, confirmation=finding.feedback)
    elif not finding:
        yield "Not established: no run made a finding."
        if suspects := facts.incident.suspects:
            yield "The ranking's leads, which no model or person has confirmed:"
            yield table(("Suspect", "Why"), ((text(wording.suspect_name(each)), text(each.why)) for each in suspects))
        yield "_To add: What was the cause?_"
    elif facts.is_wrong(finding):
        which = "was marked wrong" if finding.is_wrong else "blames the same entity as one that was marked wrong"
        yield f"Not established: the finding {which}, and no other cause was given."
        yield "_To add: What was the cause?_"
    else:
        yield from _agents_account(finding, confirmation=feedback)


def _agents_account(finding: Finding, confirmation: Feedback | None) -> Iterator[str]:
    standing = f"Confirmed by {text(confirmation.by)}" if confirmation else "Nobody has confirmed this"
    verdict = f", with the verdict {text(finding.verdict)}" if finding.verdict else ""
    yield text(finding.headline)
    yield f"Reported by {_about(finding)}{verdict}. {standing}."
    yield quotation(finding.note)
    if finding.next_step:
        yield "The next step that it advised:"
        yield quotation(finding.next_step)
    if confirmation:
        yield from _persons_account(confirmation)


def _about(finding: Finding) -> str:
    return text(f"{finding.agent}, on {with_scope(finding.entity, finding.scope)}")


def _persons_account(feedback: Feedback) -> Iterator[str]:
    given = {"At fault": feedback.real_entity, "Cause": feedback.note, "Fix": feedback.fix}
    if items := [f"- **{label}:** {text(value)}" for label, value in given.items() if value]:
        yield "\n".join(items)


def _timeline(facts: Facts) -> Iterator[str]:
    if moments := timeline(facts):
        yield table(("Time", "Event", "Detail"), ((_stamp(each.time), each.kind, text(each.text)) for each in moments))


def _evidence(facts: Facts) -> Iterator[str]:
    if facts.evidence and facts.finding and facts.is_wrong(facts.finding):
        yield "These lines were cited by a finding that does not stand."
    yield from _lines(facts.evidence)
    if (setup := facts.transcript and facts.transcript.setup) and setup.brief.gaps:
        yield "What could not be read:"
        yield "\n".join(f"- {text(gap)}" for gap in setup.brief.gaps)


def _lines(lines: Sequence[ShownLine]) -> Iterator[str]:
    for line in lines:
        yield f"**{text(line.id)}** · " + " · ".join(
            filter(None, map(text, (_stamp(line.time), line.entity, line.kind)))
        )
        yield code_block(shorten(line.text, _MAX_LINE))


def _questions(facts: Facts) -> Iterator[str]:
    """Each answer has its own lines, since two questions can give one id to different lines."""
    questions = facts.questions
    if len(questions) > _MAX_QUESTIONS:
        yield f"The latest {_MAX_QUESTIONS} of {len(questions)}."
    for number, run in list(enumerate(questions, 1))[-_MAX_QUESTIONS:]:
        yield f"### Question {number}"
        yield f"At {_stamp(run.started_at)}, {text(run.requested_by or 'someone')} asked: {text(run.question or '')}"
        if not run.answer:
            yield text(run.why_unanswered or "Not answered yet.")
            continue
        behind = facts.finding_behind(run)
        caveat = ", about a finding that was marked wrong" if behind and behind.is_wrong else ""
        yield f"Answer of {text(run.agent)}{caveat}:"
        yield quotation(run.answer)
        yield from _lines(with_wrong_labelled(run.answer_evidence))


def _corrections(facts: Facts) -> Iterator[str]:
    for rating in facts.ratings:
        finding, feedback = rating.finding, rating.feedback
        if not feedback.correct:
            yield f"At {_stamp(feedback.time)}, {text(feedback.by)} marked as wrong this finding of {_about(finding)}:"
            yield f"> {text(finding.headline)}"
            yield from _persons_account(feedback)


def _alarms(facts: Facts) -> Iterator[str]:
    own = Scope(account=settings().account_id, region=settings().region)
    rows = []
    for alarm in sorted(facts.incident.alarms, key=lambda alarm: alarm.fired_at):
        scope = (alarm.scope or own).filled_from(own)
        names = alarm.name, with_scope(alarm.entity, alarm.scope) or "", scope.account, scope.region
        rows.append((*map(text, names), _stamp(alarm.fired_at), _stamp(alarm.recovered_at) or "Not yet"))
    if rows:
        yield table(("Alarm", "Entity", "Account", "Region", "Last fired", "Recovered"), rows)


def _stamp(time: datetime | None) -> str:
    return f"{time.astimezone(UTC):%Y-%m-%d %H:%M:%S}" if time else ""
