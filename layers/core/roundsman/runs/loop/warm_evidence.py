"""Keeps recent runs' evidence in a warm function, so that their next rounds load nothing."""

import threading
from datetime import datetime
from functools import partial

from roundsman.catalog import stored
from roundsman.domain.focus import Focus
from roundsman.runs.run import Run
from roundsman.sources import snapshot as snapshots
from roundsman.tools.run_evidence import RunEvidence

# In a storm, a function serves many runs in turn. Beside the current run's, it keeps about 50 MB of their evidence.
_MAX_RUNS = 256
_MAX_BYTES = 50_000_000

_kept: dict[tuple[str, datetime], RunEvidence] = {}
"""The least recently used first."""
_keeping = threading.Lock()


def evidence_of(run: Run, focus: Focus) -> RunEvidence:
    """The catalog is kept with it: a run needs no entity or runbook that is newer than itself."""
    key = run.id, run.started_at  # One alarm has the same id in each local stack that a process starts.
    evidence = _kept.get(key) or RunEvidence(focus, stored.load(), partial(snapshots.load, run.id))
    with _keeping:
        _kept.pop(key, None)
        size = sum(each.approximate_bytes for each in _kept.values())
        while _kept and (size > _MAX_BYTES or len(_kept) >= _MAX_RUNS):
            size -= _kept.pop(next(iter(_kept))).approximate_bytes
        _kept[key] = evidence
    return evidence
