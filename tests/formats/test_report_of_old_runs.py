"""The report counts what the release stored."""

from tests.formats.test_migration import MIGRATED, model, upgraded
from tests.support.system import alarm

__all__ = ["model", "upgraded"]


def test_the_releases_runs_and_firings_count_beside_new_ones(upgraded):
    old_runs = upgraded.old_runs.values()
    firings = sum(1 + run["held"] for run in old_runs if run["started_by"] == "alarm")

    report = upgraded.api.get("report")

    assert report["incidents"] == len(MIGRATED)
    assert report["findings"] == sum(run["finding"] is not None for run in old_runs)
    assert report["cost_usd"] == round(sum(run["cost_usd"] for run in old_runs), 6) > 0
    assert report["time_to_finding"]["incidents"] == sum(each[2] == "finding" for each in MIGRATED.values())
    assert report["firings"] == firings
    assert "earlier version" in report["notes"][0]

    upgraded.send(alarm("ledger", "shop-new"))
    upgraded.runs()

    assert upgraded.api.get("report")["firings"] == firings + 1
