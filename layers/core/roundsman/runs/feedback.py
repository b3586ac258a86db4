"""A person rates a finding as right or wrong, and may say what the cause was and what fixed it."""

from collections.abc import Callable
from contextlib import suppress

from roundsman.domain.feedback import MAX_TEXT, Feedback
from roundsman.domain.values import now
from roundsman.errors import ConflictError, NotFoundError, UserError
from roundsman.incidents import records as incidents
from roundsman.incidents.ratings import with_rating
from roundsman.redaction.text import redact
from roundsman.runs import cards, memories, records
from roundsman.runs.checkpoint import Checkpoint
from roundsman.runs.run import Run
from roundsman.runs.transcript import read_transcript
from roundsman.sources.past_findings import retraction
from roundsman.store.table import retry_if_overtaken, transact


def rate(
    run_id: str,
    *,
    correct: bool,
    by: str,
    entity: str | None = None,
    note: str | None = None,
    fix: str | None = None,
) -> Run:
    """A text that is None stays as it was, so that a bare tap erases nothing. An empty one is cleared.

    Reversing a rating drops the cause that came with it, which would contradict it. The incident's history keeps that.
    """
    texts = {"entity": entity, "note": note, "fix": fix}
    given = {"correct": correct} | {name: _cleaned(name, text) for name, text in texts.items() if text is not None}

    def rated(before: Feedback | None) -> Feedback:
        if before and before.model_copy(update=given) == before:
            return before
        kept = dict(before) if before and before.correct == correct else {"fix": before and before.fix}
        return Feedback.model_validate(kept | given | {"by": by, "time": now()})

    return _change_rating(run_id, rated, by)


def take_back(run_id: str, *, by: str) -> Run:
    """Leave the finding unrated, and forget what was remembered of it."""
    return _change_rating(run_id, lambda _: None, by)


def _change_rating(run_id: str, change: Callable[[Feedback | None], Feedback | None], by: str) -> Run:
    """One transaction stores the run, its incident, its memory and its retraction, so they never disagree."""

    def attempt() -> Run:
        transcript = read_transcript(run_id)
        run = transcript.checkpoint.run
        if not run.finding:
            raise ConflictError(f"Run {run_id} has no finding to rate: it is {run.outcome or run.status}.")
        if (feedback := change(run.feedback)) == run.feedback:
            return run
        finding = run.finding.model_copy(update={"feedback": feedback})
        checkpoint = transcript.checkpoint.with_run(feedback=feedback, finding=finding)
        focus = checkpoint.state.spec.focus
        writes = [
            records.saved(checkpoint),
            retraction(finding, focus),
            memories.saved(finding, run.incident_id, focus, transcript.setup),
        ]
        if incident := incidents.find(run.incident_id) if run.incident_id else None:
            writes += incidents.saved(with_rating(incident, finding, by, now()), incident)[1]
        transact(*writes)
        return checkpoint.run

    run = retry_if_overtaken(attempt)
    memories.delete_oldest()
    _show_on_handoffs(run)
    return run


def _show_on_handoffs(run: Run) -> None:
    """A run that this one handed off to repeats its headline, in its `chain`."""

    def relinked(later: Checkpoint) -> Checkpoint:
        if not any(link.run_id == run.id for link in later.run.chain):
            return later
        finding = records.load(run.id).run.finding  # Another rating may have followed this one.
        words = {"headline": finding and finding.shown_headline}
        chain = (link.model_copy(update=words) if link.run_id == run.id else link for link in later.run.chain)
        return later.with_run(chain=tuple(chain))

    incident = incidents.find(run.incident_id) if run.incident_id else None
    for run_id in incident.run_ids[-cards.LATEST_RUNS :] if incident else ():
        if run_id != run.id:
            with suppress(NotFoundError):  # It has expired.
                records.update(records.load(run_id), relinked)


def _cleaned(name: str, text: str) -> str | None:
    """On one line, without secrets."""
    if len(text) > MAX_TEXT:
        raise UserError(f"The {name} has {len(text):,} characters. Keep it within {MAX_TEXT:,}.")
    visible = "".join(character for character in text if character.isprintable() or character.isspace())
    return " ".join(redact(visible).split()) or None
