"""The catalog, whole and entry by entry."""

from typing import Literal

from roundsman.catalog import stored
from roundsman.catalog.changes import EntryChange
from roundsman.catalog.document import Checked
from roundsman.catalog.patch import MAX_BYTES
from roundsman.catalog.presets import PRESETS, Preset
from roundsman.catalog.problems import Problem, suggest
from roundsman.catalog.renaming import renaming
from roundsman.catalog.schema import Document, Entry
from roundsman.domain.values import Value
from roundsman.errors import NotFoundError, UserError
from roundsman.runs.catalog_warnings import catalog_warnings
from roundsman.sources.aws.accounts import locations
from roundsman.web.api.schemas import Page
from roundsman.web.request import current_request
from roundsman.web.routing import route

Section = Literal["triggers", "agents", "entities", "mcp_servers", "skills", "destinations", "mutes", "sources"]


class Export(Value):
    revision: int
    document: Document
    """Only the keys that were set explicitly."""
    yaml: str


class StoredEntry(Value):
    name: str
    given: Entry | None
    """The keys that were set explicitly."""
    resolved: Entry
    """All its keys, with its preset and the defaults filled in."""
    fingerprint: str


class ReadableChange(EntryChange):
    text: str


class ReadableWarning(Problem):
    text: str


class Changes(Value):
    changes: list[ReadableChange]
    warnings: list[ReadableWarning] = []
    """Keys that were accepted but have no effect."""


@route("GET", "/api/catalog", scope="read")
def export_catalog() -> Export:
    """Read the catalog, as JSON and as YAML."""
    from roundsman.catalog.yaml_file import to_yaml  # Kept out of the cold start of other routes.

    current = stored.current()
    return Export(revision=current.revision, document=current.document, yaml=to_yaml(current.document))


@route(
    "POST",
    "/api/catalog",
    scope="admin",
    edits_catalog=True,
    max_body=MAX_BYTES,
    raw_body=("application/yaml", "application/json"),
)
def apply_catalog(
    replace: bool = False, dry_run: bool = False, revision: int | None = None, filename: str = "catalog"
) -> Changes:
    """Apply a YAML or JSON file, all or nothing. With `revision`, only if the catalog is still at it."""
    from roundsman.catalog.yaml_file import read_yaml  # Kept out of the cold start of other routes.

    patch = read_yaml(current_request().body, filename)
    return _with_warnings(stored.apply_checked(patch, replace=replace, dry_run=dry_run, revision=revision))


@route("GET", "/api/catalog/<section>", scope="read")
def list_entries(section: Section) -> Page[StoredEntry]:
    """List the agents, the triggers, or the entries of another section."""
    current = stored.current()
    return Page(items=[_entry(current, section, each) for each in getattr(current.catalog, section)])


@route("GET", "/api/catalog/<section>/<name>", scope="read")
def get_entry(section: Section, name: str) -> StoredEntry:
    """Read one entry, with the fingerprint that an edit of it sends back."""
    current = stored.current()
    entries = {each.name: each for each in getattr(current.catalog, section)}
    if name not in entries:
        raise NotFoundError(f"There is no {name} in {section}. {suggest(name, entries)}")
    return _entry(current, section, entries[name])


@route("POST", "/api/catalog/<section>", scope="admin", edits_catalog=True)
def add_entry(section: Section, body: Entry, dry_run: bool = False) -> Changes:
    """Add an entry, unless its name is taken."""
    is_new: stored.Seen = {(section, str(body.get("name")).strip()): ""}
    return _with_warnings(stored.apply_checked({section: [body]}, dry_run=dry_run, seen=is_new))


@route("PATCH", "/api/catalog/<section>/<name>", scope="admin", edits_catalog=True)
def edit_entry(
    section: Section, name: str, body: Entry, fingerprint: str | None = None, dry_run: bool = False
) -> Changes:
    """Change the keys that are given, `name` included; null resets one. With `fingerprint`, only if it is as read."""
    existing = get_entry(section, name)
    entry = {"name": name, **body}
    seen: dict[tuple[str, str], str] = {(section, name): fingerprint or existing.fingerprint}
    if (new_name := str(entry["name"]).strip()) != name:
        if section == "entities":
            raise UserError(f"An entity is named as its events name it. Add one with the new name, then delete {name}.")
        entry |= renaming(existing.resolved, entry["name"])
        seen[section, new_name] = ""
    return _with_warnings(stored.apply_checked({section: [entry]}, dry_run=dry_run, seen=seen))


@route("DELETE", "/api/catalog/<section>/<name>", scope="admin", edits_catalog=True)
def delete_entry(section: Section, name: str, fingerprint: str | None = None) -> Changes:
    """Delete an entry that nothing refers to. With `fingerprint`, only if nobody else has changed it."""
    return _readable(stored.remove(section, name, seen={(section, name): fingerprint} if fingerprint else None))


@route("GET", "/api/presets", scope="read")
def list_presets() -> dict[str, Preset]:
    """List the ready-made agents, by the id that an agent gives as `preset`."""
    return PRESETS


def _entry(current: stored.Stored, section: str, resolved: Value) -> StoredEntry:
    keys = resolved.model_dump(mode="json")
    name = keys["name"]
    return StoredEntry(
        name=name, given=current.entry(section, name), resolved=keys, fingerprint=current.fingerprint(section, name)
    )


def _with_warnings(checked: Checked) -> Changes:
    found = catalog_warnings(checked, locations())
    warnings = [ReadableWarning(**warning.model_dump(), text=str(warning)) for warning in found]
    return Changes(changes=_readable(checked.changes).changes, warnings=warnings)


def _readable(changes: list[EntryChange]) -> Changes:
    return Changes(changes=[ReadableChange(**change.model_dump(), text=str(change)) for change in changes])
