"""The stack's catalog: what was last applied, or the starter catalog until something is."""

import json
import random
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache

from roundsman import audit
from roundsman.catalog.changes import EntryChange, changes_between
from roundsman.catalog.document import Checked, check, without
from roundsman.catalog.patch import PatchLike
from roundsman.catalog.schema import Catalog, Document, Entry, by_name
from roundsman.domain.values import digest
from roundsman.errors import ConflictError
from roundsman.settings import settings
from roundsman.store import catalog as store

# Each lost attempt is someone else's success, so this many writers at once all get through.
_ATTEMPTS = 20

Seen = Mapping[tuple[str, str], str]
"""By section and name, the fingerprint that an entry had when its editor read it."""


@dataclass(frozen=True)
class Stored:
    document: Document
    revision: int
    """0 while nothing is stored."""
    catalog: Catalog

    def entry(self, section: str, name: str) -> Entry | None:
        """The keys that were given for an entry, without its preset or defaults."""
        return by_name(self.document, section).get(name)

    def fingerprint(self, section: str, name: str) -> str:
        """Changes when that entry does. Empty while there is no such entry."""
        entry = self.entry(section, name)
        return digest(json.dumps(entry, sort_keys=True)) if entry else ""


def load() -> Catalog:
    return _resolved(_read()[1])


def current() -> Stored:
    revision, text = _read()
    return Stored(json.loads(text), revision, _resolved(text))


def apply(
    patch: PatchLike,
    *,
    replace: bool = False,
    dry_run: bool = False,
    revision: int | None = None,
    seen: Seen | None = None,
) -> list[EntryChange]:
    """Raises `CatalogError`, or `ConflictError` if the catalog has left `revision`, or an entry is not as `seen`."""
    return apply_checked(patch, replace=replace, dry_run=dry_run, revision=revision, seen=seen).changes


def apply_checked(
    patch: PatchLike,
    *,
    replace: bool = False,
    dry_run: bool = False,
    revision: int | None = None,
    seen: Seen | None = None,
    dropping: Sequence[tuple[str, str]] = (),
) -> Checked:
    """As `apply`, but returns the resulting catalog. `dropping` has the section and name of entries to remove first."""
    attempts: list[Checked] = []

    def edited(document: Document) -> Document:
        for section, name in dropping:
            if name in by_name(document, section):
                document = without(document, section, name)
        attempts.append(check(patch, document, replace))
        return attempts[-1].document

    _edit(edited, revision, seen or {}, dry_run=dry_run)
    return attempts[-1]


def remove(section: str, name: str, revision: int | None = None, *, seen: Seen | None = None) -> list[EntryChange]:
    return _edit(lambda document: without(document, section, name), revision, seen or {}, dry_run=False)


def export() -> str:
    from roundsman.catalog.yaml_file import to_yaml  # Kept out of the cold start of functions that only load.

    return to_yaml(current().document)


def _edit(
    edited: Callable[[Document], Document], revision: int | None, seen: Seen, *, dry_run: bool
) -> list[EntryChange]:
    for attempt in range(_ATTEMPTS):
        stored = current()
        if revision not in (None, stored.revision):
            raise ConflictError("The catalog has changed since you read it. Look at it again, then repeat your change.")
        for (section, name), fingerprint in seen.items():
            if stored.fingerprint(section, name) != fingerprint:
                raise ConflictError(
                    f"Someone else changed {name} after you opened it. Look at it again, then repeat your change."
                    if fingerprint
                    else f"There is already a {name} in {section}. Choose another name, or edit that one."
                )
        document = edited(stored.document)
        if dry_run or document == stored.document or store.write(document, stored.revision):
            changes = changes_between(stored.document, document)
            if not dry_run:
                audit.note_change(*map(_without_values, changes))
            return changes
        time.sleep(random.uniform(0, 0.02 * attempt))
    raise ConflictError("Others keep changing the catalog, so nothing was applied. Try again.")


def _without_values(change: EntryChange) -> str:
    keys = "" if change.action == "removed" else ", ".join(each.key for each in change.keys)
    return f"{change.action} {change.section}.{change.name}" + (f" ({keys})" if keys else "")


def _read() -> tuple[int, str]:
    if found := store.read():
        return found
    path = settings().starter_catalog
    return 0, _starter(path.read_bytes(), path.name)


@lru_cache(maxsize=1)
def _starter(data: bytes, filename: str) -> str:
    from roundsman.catalog.yaml_file import read_yaml  # Not needed once a catalog is stored.

    return json.dumps(check(read_yaml(data, filename), {}).document)


@lru_cache(maxsize=1)
def _resolved(text: str) -> Catalog:
    return Catalog.model_validate(json.loads(text))
