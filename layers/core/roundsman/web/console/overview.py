"""The Overview: a card for each of a project's incidents, those that need action first."""

from roundsman.catalog import stored
from roundsman.incidents import records as incidents
from roundsman.incidents.incident import Section
from roundsman.runs import records
from roundsman.runs.migration.progress import migrate
from roundsman.web import lookups
from roundsman.web.console.pages import Html, page
from roundsman.web.routing import route

_CARDS = 20
_RUNNING = 20
_FLAGGING_INCIDENTS = 1000
_OPEN_SECTIONS: tuple[Section, ...] = ("needs_action", "for_information", "muted")


@route("GET", "/", scope="read")
def overview(project: str = "", shelf: Section | None = None, cursor: str | None = None, handled: str = "") -> Html:
    """`handled` is the incident that was just marked so. The index may take a moment to drop its card."""
    migrate()
    marked = incidents.find(handled) if handled else None
    handled = marked.id if marked and marked.status == "handled" else ""  # It may have been reopened since.
    catalog = stored.load()
    projects = lookups.projects(catalog)
    waiting = _needing_action(projects) if len(projects) > 1 else []
    project = project or (waiting or projects)[0]

    # A sole project also shows the incidents of projects that are gone, since no tab leads to those.
    only = None if projects == [project] else project
    pages = {
        section: incidents.list_incidents(section=section, project=only, limit=_CARDS, cursor=cursor)
        for section in ((shelf,) if shelf else _OPEN_SECTIONS)
    }
    cards = {section: [each for each in found.items if each.id != handled] for section, found in pages.items()}
    shown = [incident for section in cards.values() for incident in section]
    running = records.list_runs(status="running", limit=_RUNNING).items
    on_cards = {run_id for incident in shown if incident.running for run_id in incident.run_ids}
    return page(
        "overview",
        project=project,
        projects=projects,
        waiting=waiting,
        shelf=shelf,
        cards=cards,
        runs=records.find_each(incident.result.run_id for incident in shown if incident.result),
        older={section: found.next for section, found in pages.items()},
        handled=handled,
        running=[run for run in running if run.project == project and run.id not in on_cards],
        retrying={run.incident_id: run for run in running if run.model_error and run.id in on_cards},
        is_changing=bool(running) or any(each.running or each.waiting_for == "grouping" for each in shown),
        today=lookups.today(agent for agent in catalog.agents if agent.project == project),
        is_new=not shown and not records.list_runs(limit=1).items,
    )


def _needing_action(projects: list[str]) -> list[str]:
    urgent = incidents.list_incidents(section="needs_action", limit=_FLAGGING_INCIDENTS).items
    named = {project for incident in urgent for project in incident.projects}
    return [project for project in projects if project in named]
