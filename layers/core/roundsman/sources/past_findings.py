"""Earlier findings as evidence, and the retraction of those that a person marked wrong.

Events and snapshots are written once, so a wrong finding is left out wherever they are read. It is known by its text
and time, since the event does not name its run.
"""

from collections import defaultdict
from collections.abc import Sequence
from datetime import datetime, timedelta
from typing import TypeVar

from roundsman.domain.events import Event, PastFinding
from roundsman.domain.finding import Finding
from roundsman.domain.focus import Focus
from roundsman.domain.lines import Line, ShownLine
from roundsman.domain.values import digest, now
from roundsman.settings import settings
from roundsman.store import feedback as store
from roundsman.store.table import Write
from roundsman.telemetry import logger, safe_traceback

# Another run on the same incident may repeat a wrong finding word for word. It is no truer for that.
_REPEATS_WITHIN = timedelta(hours=6)
# Each rerun copies a snapshot and keeps it for the whole retention again. A retraction holds no text, so it can stay.
_KEPT_BEYOND_RETENTION = timedelta(days=365)

_Item = TypeVar("_Item", bound=Event | Line | ShownLine | str)


def past_finding(finding: Finding, focus: Focus) -> PastFinding:
    """It is dated just after its evidence window, so a rerun does not see it."""
    message = f"{finding.agent} found ({finding.verdict or 'no verdict'}): {finding.headline}"
    return PastFinding(focus.until + timedelta.resolution, finding.entity, message, scope=finding.scope)


def retraction(finding: Finding, focus: Focus) -> Write:
    """The write that retracts a wrong finding, or restores any other."""
    event = past_finding(finding, focus)
    if not finding.is_wrong:
        return store.delete_retraction(finding.run_id, event.time)
    retention = timedelta(days=max(settings().run_retention_days, settings().event_retention_days))
    expires_at = now() + retention + _KEPT_BEYOND_RETENTION
    return store.put_retraction(finding.run_id, event.time, digest(_quoted(event)), expires_at)


def without_wrong(items: Sequence[_Item]) -> list[_Item]:
    """Events or lines. If the retractions cannot be read, no earlier finding is vouched for."""
    claims = {position: claim for position, item in enumerate(items) if (claim := _claim(item))}
    if not claims:
        return list(items)
    times = [time for time, _ in claims.values()]
    retracted = defaultdict(list)
    try:
        for time, text_digest in store.retractions(min(times) - _REPEATS_WITHIN, max(times) + _REPEATS_WITHIN):
            retracted[text_digest].append(time)
    except Exception as error:
        logger.warning("Retractions could not be read, so earlier findings are left out.", cause=safe_traceback(error))
        wrong = set(claims)
    else:
        wrong = {
            position
            for position, (time, text) in claims.items()
            if any(abs(time - each) <= _REPEATS_WITHIN for each in retracted[digest(text)])
        }
    return [item for position, item in enumerate(items) if position not in wrong]


def with_wrong_labelled(lines: Sequence[ShownLine]) -> list[ShownLine]:
    """For the lines that a note cites, which must all stay."""
    standing = {line.id for line in without_wrong(lines)}
    return [
        line if line.id in standing else line.model_copy(update={"text": f"Marked wrong: {line.text}"})
        for line in lines
    ]


def _claim(item: object) -> tuple[datetime, str] | None:
    """An earlier finding's time and text."""
    if type(item) is PastFinding:
        return item.time, _quoted(item)
    if (type(item) is Line or type(item) is ShownLine) and item.kind == "finding" and item.time:
        return item.time, item.text
    return None


def _quoted(event: PastFinding) -> str:
    """As a brief shows it, so that an event and its line are known by the same text."""
    from roundsman.logs.quoting import quote  # Kept out of the cold start of the console, which has only lines.

    return quote(event.message)
