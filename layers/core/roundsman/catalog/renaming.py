"""Renaming an entry. A form, the API and a file all do it with a patch that has the old name in `previous_names`."""

from copy import deepcopy
from functools import reduce
from operator import getitem

from roundsman.catalog.rules import references
from roundsman.catalog.schema import Document, Entry, by_name


def renaming(entry: Entry, new_name: object) -> Entry:
    """The keys of a patch that rename a stored entry."""
    return {"name": new_name, "previous_names": list(dict.fromkeys([*entry.get("previous_names", ()), entry["name"]]))}


def current_entry(document: Document, section: str, name: str) -> Entry | None:
    """The entry that has this name, or had it."""
    entries = document.get(section, [])
    return next((each for each in entries if name in (each["name"], *each.get("previous_names", ()))), None)


def with_renames(base: Document, patch: Document) -> Document:
    """`base`, with the new name of each entry that the patch renames, in that entry and in every reference to it."""
    new_names = {}
    for section, entries in patch.items():
        stored = by_name(base, section)
        for entry in entries:
            old_names = [name for name in entry.get("previous_names") or () if name in stored]
            if old_names and entry["name"] not in stored:
                new_names[section, old_names[-1]] = entry["name"]
    if not new_names:
        return base

    document = deepcopy(base)
    for section, entries in document.items():
        for entry in entries:
            entry["name"] = new_names.get((section, entry["name"]), entry["name"])
    for agent in document.get("agents", []):
        for (*within, key), section, name in list(references(agent)):
            reduce(getitem, within, agent)[key] = new_names.get((section, name), name)  # type: ignore[arg-type, index]
    return document
