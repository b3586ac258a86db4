"""The report, as the API returns it."""

from datetime import datetime

from roundsman.domain.entities import Scope
from roundsman.domain.values import Duration, Value


class TimeToFinding(Value):
    """From an incident's first alarm to its first finding."""

    incidents: int
    """Those that had an alarm, and then a finding."""
    median_seconds: float | None
    p90_seconds: float | None
    """The nearest rank: nine in ten took at most this long."""


class RunFigures(Value):
    investigations: int
    """Runs, apart from those that were skipped, continue another or answer a question."""
    exhausted: int
    """Investigations that ran out of rounds, whether or not they were then continued."""
    questions: int
    findings: int
    rated: int
    rated_right: int
    share_right: float | None
    """Of the findings that are rated, from 0 to 1."""
    cost_usd: float | None
    """Of all runs whose price is known. None if nothing else was spent and some have no known price."""
    unpriced_runs: int


class Figures(RunFigures):
    incidents: int
    """By when they opened. Incidents that were merged are one."""
    time_to_finding: TimeToFinding
    firings: int
    """Of alarms that reached an incident, including those that were held, joined an incident or were muted."""


class AgentFigures(RunFigures):
    agent: str


class Interval(Figures):
    since: datetime
    until: datetime


class NoisyAlarm(Value):
    name: str
    entity: str
    scope: Scope | None
    firings: int
    investigations: int
    """Those that it started."""
    incident_id: str | None
    """That of its latest firing."""


class Report(Figures):
    since: datetime
    until: datetime
    project: str | None
    notes: list[str]
    """Whatever qualifies the figures, such as a period that the retention cut short."""
    agents: list[AgentFigures]
    """The costliest first."""
    alarms: int
    """How many different alarms fired."""
    noisiest_alarms: list[NoisyAlarm]
    interval: Duration
    series: list[Interval]
    """Oldest first, on UTC's hours, days or weeks. The first and last may be shorter than `interval`."""
