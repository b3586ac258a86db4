"""What is known of an incident: its runs, what people said of their findings, and which cause stands."""

import math
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime
from functools import cached_property

from roundsman.domain.entities import Entity, Scope
from roundsman.domain.feedback import Feedback
from roundsman.domain.finding import Finding
from roundsman.domain.lines import ShownLine
from roundsman.errors import NotFoundError
from roundsman.incidents import records as incidents
from roundsman.incidents.incident import IncidentRecord
from roundsman.runs import questions
from roundsman.runs.loop.notes import citations
from roundsman.runs.run import Run
from roundsman.runs.transcript import Transcript, read_transcript
from roundsman.sources.past_findings import without_wrong


@dataclass(frozen=True)
class Rating:
    finding: Finding
    feedback: Feedback


@dataclass(frozen=True)
class Facts:
    incident: IncidentRecord
    runs: list[Run]
    """Those that have not expired, oldest first."""
    questions: list[Run]

    @cached_property
    def findings(self) -> list[Finding]:
        """The incident keeps its latest finding, with the rating, after that run has expired."""
        found = (self.incident.finding, *(run.finding for run in self.runs))
        return list({finding.run_id: finding for finding in found if finding}.values())

    @cached_property
    def ratings(self) -> list[Rating]:
        """Oldest first."""
        rated = (Rating(finding, finding.feedback) for finding in self.findings if finding.feedback)
        return sorted(rated, key=lambda rating: rating.feedback.time)

    @cached_property
    def confirmed(self) -> Rating | None:
        """The latest rating that says what the cause was. What a person says outranks a finding that nobody rated."""
        return next(filter(self._gives_cause, reversed(self.ratings)), None)

    @cached_property
    def finding(self) -> Finding | None:
        """The one whose evidence is shown. It may be wrong."""
        latest = self.incident.finding
        if not self.confirmed:
            return latest
        if latest and not self.is_wrong(latest) and _fits_correction(latest, self.confirmed.feedback):
            return latest
        return self.confirmed.finding

    @cached_property
    def transcript(self) -> Transcript | None:
        """Of the finding's run, or else of the latest run that had a brief."""
        briefed = [*(run.id for run in self.runs if run.suspects), *([self.finding.run_id] if self.finding else [])]
        with suppress(NotFoundError):  # An incident can outlast its runs.
            return read_transcript(briefed[-1]) if briefed else None
        return None

    @cached_property
    def evidence(self) -> list[ShownLine]:
        if not (finding := self.finding):
            return []
        shown = (self.transcript.lines if self.transcript else {}) | {line.id: line for line in finding.evidence}
        ids = dict.fromkeys(
            [*(line.id for line in finding.evidence), *citations(f"{finding.note} {finding.next_step}")]
        )
        lines = without_wrong([shown[each] for each in ids if each in shown])
        return sorted(lines, key=lambda line: line.time.timestamp() if line.time else math.inf)

    @property
    def expired_runs(self) -> int:
        return len(set(self.incident.run_ids) - {run.id for run in self.runs})

    @property
    def first_alarm_at(self) -> datetime | None:
        """An alarm keeps only its latest firing, so the incident's opening and its runs may know of an earlier one."""
        incident = self.incident
        fired = [*(alarm.fired_at for alarm in incident.alarms), *(run.alarm_at for run in self.runs if run.alarm_at)]
        return min(incident.opened_at, *fired) if incident.alarms else None

    @property
    def first_finding_at(self) -> datetime | None:
        return min((finding.time for finding in self.findings), default=None)

    @property
    def first_sign_at(self) -> datetime | None:
        setup = self.transcript and self.transcript.setup
        return next((mark.time for mark in setup.brief.chart.marks if mark.kind == "onset"), None) if setup else None

    def is_wrong(self, finding: Finding) -> bool:
        """A finding that repeats one that was marked wrong is wrong too, unless a person has since agreed with it."""
        alike = [rating.feedback for rating in self.ratings if _says_the_same(rating.finding, finding)]
        return finding.is_wrong or (bool(alike) and not alike[-1].correct)

    def finding_behind(self, question: Run) -> Finding | None:
        """The latest one in its conversation, which may be its own."""
        findings = {finding.run_id: finding for finding in self.findings}
        parents = {run.id: run.parent_id for run in self.questions}
        run_id: str | None = question.id
        while run_id and run_id not in findings:
            run_id = parents.get(run_id)
        return findings[run_id] if run_id else None

    def _gives_cause(self, rating: Rating) -> bool:
        if rating.feedback.correct:
            return not self.is_wrong(rating.finding)
        return bool(rating.feedback.real_entity or rating.feedback.note)


def read_facts(incident_id: str) -> Facts:
    incident = incidents.load(incident_id)
    return Facts(incident, questions.load_each(incident.run_ids), questions.of_incident(incident))


def _fits_correction(finding: Finding, feedback: Feedback) -> bool:
    if feedback.correct:
        return False
    named = feedback.real_entity
    return not named or Entity(finding.entity, finding.scope or Scope()).is_named(named)


def _says_the_same(one: Finding, other: Finding) -> bool:
    is_same_entity = one.entity == other.entity and (one.scope or Scope()).agrees_with(other.scope or Scope())
    return is_same_entity and one.verdict == other.verdict
