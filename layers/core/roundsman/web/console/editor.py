"""The forms that add, change and delete one entry of the catalog."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from urllib.parse import quote

from pydantic import TypeAdapter, ValidationError

from roundsman.catalog import stored
from roundsman.catalog.presets import PRESETS
from roundsman.catalog.problems import CatalogError, Problem
from roundsman.catalog.renaming import current_entry, renaming
from roundsman.catalog.schema import DEFAULT_ROUNDS, DEFAULT_ROUNDS_WITH_MCP, SECTIONS, Handoff
from roundsman.errors import ConflictError, NotFoundError, UserError
from roundsman.settings import settings
from roundsman.web.console.forms import ALL, FORMS, Form, Values, changed_keys, labelled, with_preset_chosen
from roundsman.web.console.pages import Html, page, url
from roundsman.web.request import current_request
from roundsman.web.responses import redirect
from roundsman.web.routing import route

_VALUES = TypeAdapter(Values)
_ONE_A_LINE = (
    "Write one a line, with no commas, quotes or list brackets. If a name itself has such a character, write ? for it."
)


@dataclass
class Draft:
    """The state of a form in someone's browser."""

    form: Form
    name: str
    """Empty for a new entry."""
    values: Values
    opened: Values
    """The values that it was opened with."""
    seen: str
    """The entry's fingerprint at that time."""
    errors: dict[str, str] = field(default_factory=dict)
    """By field, such as `verdicts.1.when`."""
    alerts: list[str] = field(default_factory=list)


@route("GET", "/setup/<section>/new", scope="read")
def open_new(section: str) -> Html:
    return _show(_opened(section, ""))


@route("GET", "/setup/<section>/<name>/edit", scope="read")
def open_entry(section: str, name: str) -> Html:
    if section == "agents" and not stored.current().entry(section, name):  # A run links here, and outlives its agent.
        return redirect(f"/agents/{quote(name, safe='')}")
    return _show(_opened(section, name))


@route("POST", "/setup/<section>/new", scope="admin", edits_catalog=True)
def add_entry(section: str) -> Html:
    return _submit(_posted(section, ""))


@route("POST", "/setup/<section>/<name>/edit", scope="admin", edits_catalog=True)
def change_entry(section: str, name: str) -> Html:
    return _submit(_posted(section, name))


@route("POST", "/setup/<section>/<name>/delete", scope="admin", edits_catalog=True)
def delete_entry(section: str, name: str) -> Html:
    draft = _posted(section, name)
    try:
        stored.remove(section, name, seen={(section, name): draft.seen})
    except CatalogError as error:
        draft.alerts = list(map(_elsewhere, error.problems))
        return _show(draft, error.http_status)
    except ConflictError as error:
        return _show(_rebased(draft), error.http_status)
    return redirect(url("/setup", done="deleted"))


def _form(section: str) -> Form:
    if section not in FORMS:
        raise NotFoundError("That part of the catalog has no form. Change it by importing a file.")
    return FORMS[section]


def _opened(section: str, name: str) -> Draft:
    form, current = _form(section), stored.current()
    entry = current.entry(section, name)
    if name and entry is None:
        raise NotFoundError(f"There is no {form.noun} named {name}. Setup lists the existing ones.")
    values = form.to_form(entry or {})
    return Draft(form, name, values, values, current.fingerprint(section, name))


def _posted(section: str, name: str) -> Draft:
    form, posted = _form(section), current_request().form
    try:
        opened = _VALUES.validate_json(posted.get("opened", ""))
    except ValidationError:
        raise UserError("This form is incomplete. Reload its page, and send it again.") from None
    values = form.parse({key: posted.getlist(key) for key in posted})
    return Draft(form, name, values, opened, posted.get("seen", ""))


def _submit(draft: Draft) -> Html:
    posted = current_request().form
    if "choose_preset" in posted and draft.form.section == "agents":
        draft.values = with_preset_chosen(draft.values, posted["choose_preset"])
        return _show(draft)
    if "add_row" in posted:  # Every rendering of the form has a spare row.
        return _show(draft)

    for key, control in draft.form.fields.items():
        if control.has_list_on_one_line(draft.values[key], draft.opened.get(key)):
            draft.errors[key] = _ONE_A_LINE
    if isinstance(notify := draft.values.get("notify"), list) and ALL in notify and len(notify) > 1:
        draft.errors["notify"] = "Tick either All or some destinations, not both."

    section, name = draft.form.section, str(draft.values["name"])
    entry = draft.form.patch(draft.values, draft.opened)
    if draft.name and name != draft.name:
        entry |= renaming({"name": draft.name, "previous_names": str(draft.values["previous_names"]).split()}, name)
    try:
        seen = {(section, draft.name): draft.seen} if draft.name else {}
        stored.apply({section: [entry]}, seen={(section, name): ""} | seen, dry_run=bool(draft.errors))
    except CatalogError as error:
        return _show(_with_problems(draft, error.problems), error.http_status)
    except ConflictError as error:
        if draft.name and stored.current().fingerprint(section, draft.name) != draft.seen:
            return _show(_rebased(draft), error.http_status)
        draft.errors["name"] = str(error)
        return _show(draft, error.http_status)
    if draft.errors:
        return _show(draft, 400)
    return redirect(url(f"/agents/{name}" if section == "agents" else "/setup", done="saved"))


def _with_problems(draft: Draft, problems: Iterable[Problem]) -> Draft:
    for problem in problems:
        key = draft.form.field_of(problem.field)
        is_ours = problem.path[:2] in ((draft.form.section, draft.values["name"]), (draft.form.section, 0))
        if is_ours and key:
            control = draft.form.fields[key]
            draft.errors.setdefault(problem.field if control.columns else key, control.reworded(problem.message))
            if "{secret: NAME}" in problem.message:  # What was typed may be a credential, so it is not sent back.
                draft.values[key] = draft.opened.get(key, "")
        else:
            draft.alerts.append(_elsewhere(problem))
    return draft


def _elsewhere(problem: Problem) -> str:
    """A problem with something that this form does not show."""
    if len(problem.path) < 2 or not (form := FORMS.get(str(problem.path[0]))):
        return str(problem)
    return f"In the {form.noun} {problem.path[1]}, {labelled(form.section, problem.path[2:], problem.message)}"


def _rebased(draft: Draft) -> Draft:
    """This editor's changes, applied on top of those that someone else has saved, for review."""
    if not (entry := current_entry(stored.current().document, draft.form.section, draft.name)):
        blank = _opened(draft.form.section, "").values
        alert = f"Someone else deleted {draft.name} after you opened it. Save to add it again."
        return Draft(draft.form, "", draft.values, blank, "", alerts=[alert])

    fresh = _opened(draft.form.section, entry["name"])
    theirs, mine = changed_keys(fresh.opened, draft.opened), changed_keys(draft.values, draft.opened)
    fresh.values = fresh.opened | {key: draft.values[key] for key in mine}
    for key in changed_keys(fresh.values, fresh.opened):
        if key in theirs:
            saved = draft.form.fields[key].describe(fresh.opened[key])
            fresh.errors[key] = f"They changed this too. Saving replaces what they gave: {saved}"
    labels = ", ".join(draft.form.fields[key].label for key in theirs)
    fresh.alerts = [
        f"Someone else changed {draft.name} after you opened it{f' ({labels})' if labels else ''}. "
        "The form now has their changes with yours on top. Review it, then try again."
    ]
    return fresh


def _show(draft: Draft, status: int = 200) -> Html:
    section = draft.form.section
    return page(
        f"forms/{section}",
        status,
        **vars(draft),
        invalid_fields={draft.form.field_of(path) for path in draft.errors},
        opened_json=_VALUES.dump_json(draft.opened).decode(),
        defaults={key: each.default for key, each in SECTIONS[section].model_fields.items()},
        default_rounds=DEFAULT_ROUNDS_WITH_MCP if draft.values.get("mcp_servers") else DEFAULT_ROUNDS,
        handoff_cooldown=Handoff.model_fields["cooldown"].default,
        catalog=stored.load(),
        presets=PRESETS,
        stack_model=settings().model,
        stack_cap=settings().agent_daily_cap,
    )
