"""The moment that divides "before" from "since" in a brief, and the rate of log lines on each side of it."""

from bisect import bisect_left
from dataclasses import dataclass

from roundsman.ranking.dataset import Dataset
from roundsman.ranking.signal import amount, clock
from roundsman.ranking.suspects import Ranking

# A shorter stretch of logs than this gives no rate.
_MIN_STRETCH_S = 30


@dataclass(frozen=True, slots=True)
class Breach:
    time: float
    marker: str | None
    """Its row in a timeline. None if neither an alarm nor the ranking dates the trouble."""
    first_log: float
    until: float

    def rates(self, times: list[float], baseline_end: float | None = None) -> tuple[float | None, float]:
        """Lines a minute before and since. The first is None if too little was read from before."""
        end = min(self.time, baseline_end or self.time)
        stretch = end - self.first_log
        before = _rate(times, 0, bisect_left(times, end), stretch) if stretch >= _MIN_STRETCH_S else None
        since = max(self.until - self.time, _MIN_STRETCH_S)
        return before, _rate(times, bisect_left(times, self.time), len(times), since)


def _rate(times: list[float], start: int, end: int, stretch: float) -> float:
    """Lines a minute. Those that fill the stretch go by their mean gap, since its edges may catch one more or fewer."""
    count = end - start
    gap = (times[end - 1] - times[start]) / (count - 1) if count > 1 else 0
    return 60 / gap if abs(count * gap - stretch) <= gap else count * 60 / stretch


def find_breach(dataset: Dataset, ranking: Ranking) -> Breach:
    if dataset.focus.alarms and dataset.since:
        time, event = dataset.since, "the breach began"
    elif ranking.onset:
        time, event = ranking.onset, "first sign in the top suspect"
    else:
        time, event = dataset.breach or dataset.since or dataset.start, None
    first_log = min((own.times[0] for patterns in dataset.patterns.values() for own in patterns), default=time)
    return Breach(time, event and f"--- {clock(time)} {event} ---", first_log, dataset.until)


def compared_rates(before: float | None, since: float) -> str:
    if before is None:
        return f"{amount(round(since, 1))} a minute, with no baseline"
    earlier = f"{amount(float(f'{before:.2g}'))} before" if before else "none before"
    return f"{amount(float(f'{since:.2g}'))} a minute, against {earlier}"
