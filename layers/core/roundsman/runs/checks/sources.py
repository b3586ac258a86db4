"""Whether each of the catalog's sources answers, with the Brief function's network and credentials."""

import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor

from roundsman.catalog import stored
from roundsman.catalog.schema import DEFAULT_WINDOW
from roundsman.domain.checks import Check
from roundsman.domain.focus import Focus
from roundsman.domain.values import now
from roundsman.redaction.text import redact
from roundsman.sources.configured import ConfiguredSource, configured_sources
from roundsman.sources.reading import THREADS, Job, Reading
from roundsman.sources.source import Query

_SECONDS = 10


def check_sources(name: str | None = None) -> list[Check]:
    focus = Focus(entities=(), until=now(), window=DEFAULT_WINDOW)
    sources = [each for each in configured_sources(Query(focus, stored.load())) if isinstance(each, ConfiguredSource)]
    with ThreadPoolExecutor(THREADS) as pool:
        return list(pool.map(_check, (each for each in sources if name in (None, each.entry.name))))


def _check(source: ConfiguredSource) -> Check:
    reading = Reading(source.query.focus, deadline=time.monotonic() + _SECONDS)
    reading.run_concurrently([Job(source.title, _probe(source, reading.nested()))])
    detail = redact(" ".join(reading.gaps)) or "It accepted a query."
    return Check(name=f"source {source.entry.name}", ok=not reading.gaps, detail=detail)


def _probe(source: ConfiguredSource, reading: Reading) -> Iterator[None]:
    source.probe(reading)
    yield None
