"""The report's figures in words, for the console and the CLI alike."""

from roundsman.domain.entities import Scope
from roundsman.runs.report.schema import NoisyAlarm, RunFigures

_NONE = "\N{EN DASH}"


def wait(seconds: float | None) -> str:
    if seconds is None:
        return _NONE
    if seconds < 9.95:
        return f"{seconds:.1f} s"
    if round(seconds) < 120:
        return f"{seconds:.0f} s"
    return f"{seconds / 60:.1f} min" if seconds < 7200 else f"{seconds / 3600:,.1f} h"


def share_right(figures: RunFigures) -> str:
    """Never rounded to all or none."""
    if figures.share_right is None:
        return _NONE
    is_mixed = 0 < figures.rated_right < figures.rated
    return f"{min(max(figures.share_right, 0.01), 0.99) if is_mixed else figures.share_right:.0%}"


def location(alarm: NoisyAlarm) -> str:
    """With the account and Region, which may be all that tells two alarms apart."""
    return " · ".join([alarm.entity, *filter(None, (alarm.scope or Scope()).values())])
