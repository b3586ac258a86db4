from datetime import timedelta
from types import SimpleNamespace

from roundsman.catalog import stored
from roundsman.catalog.schema import Catalog
from roundsman.domain.focus import Focus
from roundsman.domain.values import now
from roundsman.runs.loop.warm_evidence import evidence_of


def test_runs_that_take_turns_keep_their_evidence_unless_it_is_large(monkeypatch):
    monkeypatch.setattr(stored, "load", Catalog)
    focus = Focus(entities=("web",), until=now(), window=timedelta(minutes=15))
    first, second = (SimpleNamespace(id=name, started_at=now()) for name in "ab")
    small, large = evidence_of(first, focus), evidence_of(second, focus)
    large.approximate_bytes = 10**9

    assert evidence_of(second, focus) is large
    assert evidence_of(first, focus) is small
    assert evidence_of(second, focus) is not large
