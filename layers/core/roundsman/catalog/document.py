"""What a catalog becomes when a patch is applied to it. Nothing here needs a stack."""

from itertools import islice
from typing import NamedTuple

from roundsman.catalog.changes import EntryChange, changes_between
from roundsman.catalog.entries import Entries
from roundsman.catalog.incident_mutes import kept_on_replace
from roundsman.catalog.patch import PatchLike, as_patch
from roundsman.catalog.problems import MAX_PROBLEMS, CatalogError, Problem, suggest
from roundsman.catalog.renaming import with_renames
from roundsman.catalog.rules import problems_in, references
from roundsman.catalog.schema import SECTIONS, Catalog, Document, by_name
from roundsman.errors import NotFoundError
from roundsman.store.catalog import MAX_BYTES, MAX_PACKED_BYTES, fits


class Checked(NamedTuple):
    document: Document
    catalog: Catalog
    changes: list[EntryChange]
    entries: Entries
    """What the patch gave, and where in its file."""


def check(patch: PatchLike, base_document: Document, replace: bool = False) -> Checked:
    """Raises `CatalogError`, with every problem that it finds."""
    entries = Entries(as_patch(patch))
    kept = (
        kept_on_replace(base_document, entries.document) if replace else with_renames(base_document, entries.document)
    )
    document = _validated(_merged(kept, entries.document), entries)
    return Checked(document, Catalog.model_validate(document), changes_between(base_document, document), entries)


def stand_in(patch: PatchLike, starter_document: Document) -> Document:
    """The patch as a whole catalog, with whatever it refers to but does not define borrowed from the starter."""
    entries = Entries(as_patch(patch))
    document = _merged({}, entries.document)
    defined = {(section, name) for section in document for name in by_name(document, section)}
    in_starter = {section: by_name(starter_document, section) for section in SECTIONS}
    for agent in document.get("agents", []):  # The list grows, so a borrowed agent borrows in its turn.
        for _, section, name in references(agent):
            if (section, name) not in defined and name in in_starter[section]:
                defined.add((section, name))
                document.setdefault(section, []).append(in_starter[section][name])
    return _validated(_merged({}, document), entries)


def without(document: Document, section: str, name: str) -> Document:
    """Raises `NotFoundError`, or `CatalogError` if an agent still refers to the entry."""
    if section not in SECTIONS:
        raise NotFoundError(f"The catalog has no section {section}. {suggest(section, SECTIONS)}")
    if name not in (entries := by_name(document, section)):
        raise NotFoundError(f"There is no {name} in {section}. {suggest(name, entries)}")
    del entries[name]
    rest = _merged({}, {**document, section: list(entries.values())})
    if problems := [
        Problem(path=("agents", agent["name"], *path), message=f"This still refers to {name}. Change it first.")
        for agent in rest.get("agents", [])
        for path, *target in references(agent)
        if target == [section, name]
    ]:
        raise CatalogError(problems)
    return rest


def _merged(base: Document, patch: Document) -> Document:
    """Sections and keys come out in the schema's order, and without those that are empty or reset."""
    document = {}
    for section, model in SECTIONS.items():
        entries = by_name(base, section)
        for name, given in by_name(patch, section).items():
            keys = entries.get(name, {}) | given
            entries[name] = {key: keys[key] for key in model.model_fields if keys.get(key) is not None}
        if entries:
            document[section] = list(entries.values())
    return document


def _validated(document: Document, entries: Entries) -> Document:
    problems = list(islice(problems_in(document), MAX_PROBLEMS))
    if not fits(document):
        limits = f"{MAX_BYTES:,} bytes, or {MAX_PACKED_BYTES:,} compressed"
        problems.append(Problem(message=f"The catalog would pass {limits}. Shorten its longest prompts and skills."))
    if problems or entries.problems:
        raise entries.error(problems)
    return document
