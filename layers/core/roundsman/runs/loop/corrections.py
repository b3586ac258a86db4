"""Keeps a finding that was marked wrong from reaching a model as a fact, through a handoff or an old conversation."""

from roundsman.brief.recall import MEMORY, still_remembered
from roundsman.domain.finding import Finding
from roundsman.runs import records
from roundsman.runs.transcript import Transcript
from roundsman.sources.past_findings import without_wrong


def unless_wrong(handed: Finding | None) -> Finding | None:
    """A run keeps the finding as it was handed over. Only the run that made it knows of a later rating."""
    latest = handed and _finding_of(handed.run_id)
    return handed if latest and not latest.is_wrong else None


def corrections(parent: Transcript) -> list[str]:
    """For a conversation that goes on. Its earlier messages cannot change, so the next one sets them right."""
    run, handed = parent.checkpoint.run, parent.checkpoint.state.spec.handed
    lines = [line for line in parent.lines.values() if line.kind == "finding"]
    standing = without_wrong(lines)
    if handed and not unless_wrong(handed):
        standing = [line for line in standing if line.time != handed.time]
    notices = [f"Disregard [{line.id}]: that finding no longer stands." for line in lines if line not in standing]
    recalled = [line for line in parent.lines.values() if line.kind == MEMORY]
    kept = {line.text for line in still_remembered(recalled)}
    notices += [f"Disregard [{line.id}]: that memory no longer stands." for line in recalled if line.text not in kept]
    earlier = parent.checkpoint.state.spec.earlier_finding
    earlier_ids = dict.fromkeys(filter(None, [run.root_id, earlier.run_id if earlier else None]))
    for finding in (*map(_finding_of, earlier_ids), run.finding):
        if finding and finding.feedback:
            rating = "wrong" if finding.is_wrong else "right"
            notices.append(f'A person marked your finding {rating}: "{finding.headline}". {finding.feedback.details}')
    return [notice.strip() for notice in notices]


def _finding_of(run_id: str) -> Finding | None:
    return run.finding if (run := records.find(run_id)) else None
