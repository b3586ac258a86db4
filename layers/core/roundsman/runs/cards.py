"""Copies an incident's status to its runs, whose `handled`, `recovered_at` and `superseded` the API also shows."""

from contextlib import suppress
from functools import partial

from roundsman import audit
from roundsman.domain.values import now
from roundsman.errors import NotFoundError
from roundsman.incidents import ratings, rules
from roundsman.incidents import records as incidents
from roundsman.incidents.incident import IncidentRecord
from roundsman.runs import records
from roundsman.runs.checkpoint import Checkpoint

# More runs than a day of flapping makes.
LATEST_RUNS = 25


def mark_handled(incident_id: str, handled: bool) -> IncidentRecord:
    by = audit.current_actor()
    incident = incidents.update(incident_id, lambda latest: rules.with_handled(latest, handled, now(), by))
    show_on_runs(incident)
    return incident


def show_on_runs(incident: IncidentRecord) -> dict[str, Checkpoint]:
    """The runs as they then stand, by id."""
    shown = {}
    for run_id in incident.run_ids[-LATEST_RUNS:]:
        with suppress(NotFoundError):  # It has expired.
            shown[run_id] = records.update(records.load(run_id), lambda latest: _showing(latest, incident))
            run = shown[run_id].run
            if incident.finding and incident.finding.run_id == run_id and incident.finding.feedback != run.feedback:
                incidents.update(incident.id, partial(_with_latest_rating, run_id))
    return shown


def _with_latest_rating(run_id: str, incident: IncidentRecord) -> IncidentRecord:
    """For a finding that was rated in the moment between its run's end and its arrival on the incident."""
    finding = records.load(run_id).run.finding
    return ratings.showing(incident, finding, now()) if finding else incident


def _showing(checkpoint: Checkpoint, incident: IncidentRecord) -> Checkpoint:
    run = checkpoint.run
    # A run that is under way is left alone until it ends, so that its steps meet no conflict.
    if run.status == "running" or checkpoint.state.incident_version > incident.version:
        return checkpoint
    shown = checkpoint.with_run(
        incident_id=incident.id,
        handled=incident.status == "handled",
        recovered_at=incident.recovered_at,
        finding=run.finding and run.finding.model_copy(update={"recovered_at": incident.recovered_at}),
        superseded=run.is_news and incident.result is not None and incident.result.run_id != run.id,
    )
    return checkpoint if shown == checkpoint else shown.with_state(incident_version=incident.version)
