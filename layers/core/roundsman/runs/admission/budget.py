"""An agent's daily cap and budget."""

from datetime import date
from typing import Literal

from roundsman.catalog import stored
from roundsman.catalog.schema import Agent
from roundsman.domain.values import now
from roundsman.runs.run import Run
from roundsman.settings import settings
from roundsman.store import limits
from roundsman.store.table import Write

ESTIMATE_USD = 0.10
_LEAST_USD = 0.000001


def daily_cap(agent: Agent) -> int:
    return settings().agent_daily_cap if agent.daily_cap is None else agent.daily_cap


def read_today(agent: Agent) -> limits.Day:
    return limits.read_day(now().date(), agent.id)


def reserve(agent: Agent, day: date, *, spare_last_fifth: bool) -> Write:
    cap, max_usd = _usable_cap(agent, spare_last_fifth), _max_committed_usd(agent, spare_last_fifth)
    return limits.reserve(day, agent.id, ESTIMATE_USD, cap=cap, max_committed_usd=max_usd)


def limit_reached(agent: Agent, today: limits.Day, *, spare_last_fifth: bool) -> Literal["daily_cap", "budget"] | None:
    """The limit on which `reserve` would fail."""
    if today.runs >= _usable_cap(agent, spare_last_fifth):
        return "daily_cap"
    return "budget" if today.committed_usd > _max_committed_usd(agent, spare_last_fifth) else None


def is_capped(agent_name: str) -> bool:
    """Whether a new alarm would be refused now."""
    agent = stored.load().find_agent(agent_name)
    return bool(agent and limit_reached(agent, read_today(agent), spare_last_fifth=False))


def settle(run: Run) -> None:
    """Swap the estimate for what the run cost, on the day that admitted it. One that joined another run's incident
    gives back its place under the cap too. Any other skipped run reserved nothing."""
    if run.status != "skipped" or run.reason == "joined":
        day, has_joined = run.started_at.date(), run.reason == "joined"
        limits.settle(run.id, day, run.agent_id, ESTIMATE_USD, run.cost_usd, uncount=has_joined)


def _usable_cap(agent: Agent, spare_last_fifth: bool) -> int:
    cap = daily_cap(agent)
    return cap - max(cap // 5, 1) if spare_last_fifth else cap


def _max_committed_usd(agent: Agent, spare_last_fifth: bool) -> float:
    """A run needs room for its whole estimate. A budget smaller than that is spent one run at a time."""
    budget = agent.daily_budget_usd
    most = round(budget - (ESTIMATE_USD if budget >= ESTIMATE_USD else _LEAST_USD), 6)
    if not spare_last_fifth:
        return most
    # At least one run's estimate is spared, if the budget has room for two.
    return round(most - (max(budget / 5, ESTIMATE_USD) if most >= ESTIMATE_USD else most / 5), 6)
