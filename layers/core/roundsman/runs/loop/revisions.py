"""Whether a question's conclusion becomes a finding, which notifies people, or stays an answer.

A model that has concluded once in a conversation tends to conclude again, whatever it was asked.
"""

from collections.abc import Iterable

from roundsman.domain.entities import Entity, Scope
from roundsman.domain.finding import Finding
from roundsman.incidents import records as incidents
from roundsman.incidents.incident import IncidentRecord
from roundsman.incidents.keys import cause_key
from roundsman.incidents.merging import open_incident_with
from roundsman.runs import records
from roundsman.runs.checkpoint import Checkpoint
from roundsman.runs.run import Run


def is_new_finding(proposed: Finding, question: Checkpoint, entities: Iterable[Entity]) -> bool:
    """A name without a scope may mean any of the brief's `entities` of that name."""
    scopes = {each.scope for each in entities if each.name == proposed.entity and each.scope and not proposed.scope}
    readings = [proposed, *(proposed.model_copy(update={"scope": scope}) for scope in scopes)]
    return all(_is_new(each, question) for each in readings)


def _is_new(proposed: Finding, question: Checkpoint) -> bool:
    """It is compared with the conversation's latest finding, and with that of the incident that it would go to."""
    run, earlier = question.run, question.state.spec.earlier_finding
    own = incidents.find(run.incident_id) if run.incident_id else None
    if own and _is_outdated(proposed, own, run):
        return False
    joined = None if own and own.alarms else open_incident_with(_cause(proposed))
    rated = records.find(earlier.run_id) if earlier else None  # Only its own run knows of a later rating.
    known = [rated.finding if rated else earlier, *(each.finding for each in (own, joined) if each)]
    return not any(_repeats(proposed, each) for each in known if each)


def _is_outdated(proposed: Finding, incident: IncidentRecord, question: Run) -> bool:
    """The conversation's evidence cannot explain a later relapse, nor show that a later alarm needs no action."""
    first = records.find(question.root_id) if question.root_id else question
    dismisses_alarms = incident.firing and not proposed.next_step
    fired_at = incident.last_fired_at if dismisses_alarms else incident.fired_at
    return not first or (fired_at is not None and first.started_at < fired_at)


def _repeats(proposed: Finding, known: Finding) -> bool:
    """A wrong finding may have had the right entity and verdict. Another cause there would rest on other evidence."""
    if (_cause(proposed), proposed.verdict) != (_cause(known), known.verdict):
        return False
    cited = {line.text for line in known.evidence}
    return not known.is_wrong or all(line.text in cited for line in proposed.evidence)


def _cause(finding: Finding) -> str:
    return cause_key(Entity(finding.entity, finding.scope or Scope()))
