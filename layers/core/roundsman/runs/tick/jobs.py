"""What is done once a minute."""

from concurrent.futures import ThreadPoolExecutor
from datetime import datetime

from roundsman.catalog import stored
from roundsman.catalog.schema import Catalog
from roundsman.incidents.mutes import apply_new_mutes
from roundsman.incidents.trial import release_withheld
from roundsman.runs import executions, records
from roundsman.runs.incidents.queue import due_ids
from roundsman.runs.migration.progress import migrate_on_tick
from roundsman.runs.tick import schedules
from roundsman.runs.tick.sweep import sweep_run
from roundsman.store import incidents as store

_CONCURRENT_JOBS = 4


def tick(at: datetime) -> None:
    """A job that fails holds up no other, and the next tick finds it still to do."""
    with ThreadPoolExecutor(_CONCURRENT_JOBS) as pool:
        jobs = [pool.submit(sweep_run, run.id) for run in records.list_unsettled()]
        catalog = stored.load()
        jobs.append(pool.submit(_attend_to_incidents, catalog))
        jobs.append(pool.submit(apply_new_mutes, catalog))
        jobs += [pool.submit(schedules.fire, due) for due in schedules.schedules_due(catalog, at)]
    for job in jobs:
        job.result()


def _attend_to_incidents(catalog: Catalog) -> None:
    try:
        release_withheld()
        migrate_on_tick()
    finally:
        if due_ids(catalog) or store.deferred_recoveries():
            executions.start_grouping(after_a_pause=False)
