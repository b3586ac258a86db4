"""Setup: the catalog at a glance, and as a file."""

from collections.abc import Callable
from typing import Any, Literal

from aws_lambda_powertools.event_handler import Response

from roundsman.catalog import stored
from roundsman.catalog.document import Checked
from roundsman.catalog.patch import MAX_BYTES
from roundsman.catalog.problems import CatalogError
from roundsman.catalog.schema import Catalog
from roundsman.domain.checks import Check
from roundsman.domain.values import digest
from roundsman.errors import ConflictError
from roundsman.sources.aws.accounts import locations
from roundsman.web.console.forms import labelled
from roundsman.web.console.pages import Html, page, url
from roundsman.web.console.repeats import is_repeated_form
from roundsman.web.request import current_request
from roundsman.web.responses import redirect
from roundsman.web.routing import route


@route("GET", "/setup", scope="read")
def show_setup() -> Html:
    return _setup_page()


@route("POST", "/setup/<section>/<name>/test", scope="admin")
def test_entry(section: Literal["destinations", "sources", "mcp_servers"], name: str) -> Html:
    """It changes nothing in the catalog, so it also works while the forms are locked."""
    from roundsman.web.api.checks import run_check  # Kept out of the other pages' cold start.

    if is_repeated_form():  # A reload would send another test message.
        return redirect("/setup")
    return _setup_page({(section, name): run_check(section, name).items})


def warnings_of(catalog: Catalog) -> Callable[[str, str], list[str]]:
    """Gives an entry's warnings in the terms of its form, by its section and name."""
    from roundsman.runs.catalog_warnings import warnings_by_entry  # Kept out of the other pages' cold start.

    found = warnings_by_entry(catalog, locations())
    return lambda section, name: [labelled(section, *each) for each in found.get(section, {}).get(name, ())]


def _setup_page(tested: dict[tuple[str, str], list[Check]] | None = None) -> Html:
    catalog = stored.load()
    return page("setup", catalog=catalog, warnings_of=warnings_of(catalog), tested=tested or {})


@route("GET", "/setup/export", scope="read")
def export_catalog() -> Response[Any]:
    saved_as = {"Content-Disposition": 'attachment; filename="catalog.yaml"'}
    return Response(200, "text/yaml; charset=utf-8", stored.export(), saved_as)


@route("GET", "/setup/import", scope="read")
def open_import() -> Html:
    return _import_page()


@route("POST", "/setup/import", scope="admin", edits_catalog=True, max_body=MAX_BYTES)
def import_catalog() -> Html:
    """Only what was previewed is applied: a change to the text, or to the stored catalog, brings a new preview."""
    from roundsman.catalog.yaml_file import read_yaml  # Kept out of the other pages' cold start.

    form = current_request().form
    text, replace, revision = form.get("yaml", ""), "replace" in form, stored.current().revision
    preview = digest(text, str(replace), str(revision))
    is_previewed = form.get("apply") == preview
    try:
        patch = read_yaml(text.encode(), "Catalog")
        checked = stored.apply_checked(patch, replace=replace, dry_run=not is_previewed, revision=revision)
    except (CatalogError, ConflictError) as error:
        return _import_page(error.http_status, error=str(error))
    if is_previewed:
        return redirect(url("/setup", done="imported"))
    return _import_page(checked=checked, preview=preview)


def _import_page(status: int = 200, *, error: str = "", checked: Checked | None = None, preview: str = "") -> Html:
    from roundsman.runs.catalog_warnings import catalog_warnings  # Kept out of the other pages' cold start.

    form = current_request().form
    values = {"yaml": form.get("yaml", ""), "replace": "replace" in form}
    changes = checked.changes if checked else None
    warnings = catalog_warnings(checked, locations()) if checked else []
    context = {"values": values, "errors": {"yaml": error}, "changes": changes, "preview": preview}
    return page("import", status, is_outdated="apply" in form, warnings=warnings, **context)
