"""Incidents, runs and findings, laid out for a terminal."""

from collections.abc import Sequence
from datetime import UTC, datetime

from rich.console import Group, RenderableType
from rich.panel import Panel
from rich.table import Table
from rich.text import Text

from roundsman.brief.parts import Suspect
from roundsman.domain.entities import Scope, with_scope
from roundsman.domain.finding import Finding
from roundsman.domain.lines import ShownLine
from roundsman.domain.money import dollars
from roundsman.incidents import wording
from roundsman.incidents.incident import Incident, IncidentDetail
from roundsman.runs.run import Run
from roundsman_cli.terminal import out, say, strip_controls, text

_STATUS_STYLES = {"concluded": "green", "running": "cyan", "exhausted": "yellow", "failed": "red"}
_WIDTH = 110
_ALARMS_NAMED = 5


def show_endings(runs: Sequence[Run]) -> None:
    """Runs that joined an incident share one line, since a storm has many."""
    for run in runs:
        if run.reason != "joined":
            out.print(_ending(run))
    if joined := [run.alarm or run.id for run in runs if run.reason == "joined"]:
        say(f"Joined an incident that already had its run, at no cost: {_first_of(joined, len(joined))}", "dim")


def show_uninvestigated(incidents: Sequence[Incident]) -> None:
    if waiting := [incident for incident in incidents if incident.waiting_for and not incident.run_ids]:
        say("\nNot investigated:", "bold yellow")
        out.print(incidents_list(waiting))


def _ending(run: Run) -> RenderableType:
    """The summary panel of a finished run."""
    title = Text.assemble(text(f"{run.agent}: "), _status(run))
    if finding := run.finding:
        title = text(" · ".join(filter(None, [finding.verdict, with_scope(finding.entity, finding.scope)])), "bold")
        parts = _finding(finding)
        if run.answer and (reply := run.answer.removesuffix(finding.note).strip()):
            parts.insert(0, _markdown(reply))
    elif run.answer:
        parts = [_markdown(run.answer), *_cited(run.answer_evidence)]
    elif run.question:
        parts = [_labelled("Partial note", run.partial_note)] if run.partial_note else []
        parts.append(text(run.why_unanswered or "", "yellow"))
    else:
        labelled = {
            "Error": run.error,
            "Partial note": run.partial_note,
            "Top suspects": _suspects(run.suspects) if run.status in ("failed", "exhausted") else None,
            "Advice": run.advice,
        }
        parts = [_labelled(label, value) for label, value in labelled.items() if value]
    if not parts:
        return title
    if run.question:
        parts.insert(0, _labelled("Question", run.question))
    footer = text(f"run {run.id} · {run.rounds}/{run.max_rounds} rounds · {_duration(run)} · {_cost(run)}", "dim")
    style = _STATUS_STYLES.get(run.status, "")
    return Panel(_spaced(parts), title=title, title_align="left", subtitle=footer, border_style=style, width=_WIDTH)


def runs_table(runs: Sequence[Run]) -> Table:
    table = _table("Started", "Run", "Agent", "Entity", "Status", "Rounds", "Cost")
    for run in runs:
        before = [time_text(run.started_at), run.id, run.agent, run.subject or "-"]
        table.add_row(*map(text, before), _status(run), f"{run.rounds}/{run.max_rounds}", _cost(run))
    return table


def findings_list(findings: Sequence[Finding]) -> Group:
    lines = []
    for finding in findings:
        about = [
            time_text(finding.time),
            finding.verdict,
            with_scope(finding.entity, finding.scope),
            finding.agent,
            f"run {finding.run_id}",
        ]
        lines += [Text(), text(finding.shown_headline, "bold"), text(" · ".join(filter(None, about)), "dim")]
        lines += _next_step(finding)
    return Group(*lines[1:])


def incidents_list(incidents: Sequence[Incident]) -> Group:
    lines = []
    for incident in incidents:
        lines += [Text(), *_incident_heading(incident)]
        if names := [alarm.name for alarm in incident.alarms]:
            lines.append(_labelled("Alarms", _first_of(names, incident.alarm_count)))
        if incident.finding:
            lines += _next_step(incident.finding)
        elif incident.result and incident.result.next_step:
            lines.append(_labelled("Next step", incident.result.next_step))
        if wording.shows_suspects(incident):
            lines.append(_labelled("Top suspects", ", ".join(map(wording.suspect_name, incident.suspects))))
    return Group(*lines[1:])


def incident_detail(incident: IncidentDetail) -> Group:
    parts: list[RenderableType] = [Group(*_incident_heading(incident))]
    if incident.finding:
        parts += _finding(incident.finding)[1:]  # The heading has its headline.
    elif incident.result and incident.result.next_step:
        parts.append(_labelled("Next step", incident.result.next_step))
    if wording.shows_suspects(incident):
        parts.append(_labelled("Top suspects", _suspects(incident.suspects)))
    if incident.alarms:
        table = _table("Alarm", "State", "Entity", "Account", "Region", "Fired")
        for alarm in sorted(incident.alarms, key=lambda alarm: alarm.state != "firing"):
            scope = alarm.scope or Scope()
            where = [with_scope(alarm.entity, scope), scope.account or "-", scope.region or "-"]
            table.add_row(*map(text, [alarm.name, alarm.state, *where, time_text(alarm.fired_at)]))
        parts.append(table)
    parts.append(Group(*(text(f"{time_text(entry.time)}  {entry.text}") for entry in incident.history)))
    if incident.run_ids:
        parts.append(_labelled("Runs", ", ".join(incident.run_ids)))
    return _spaced(parts)


def _incident_heading(incident: Incident) -> list[Text]:
    about = [
        time_text(incident.opened_at),
        incident.status,
        with_scope(incident.entity, incident.scope),
        wording.alarm_summary(incident),
        f"incident {incident.id}",
    ]
    lines = [text(wording.title(incident), "bold"), text(" · ".join(filter(None, about)), "dim")]
    until = f", until {time_text(incident.waiting_until)}" if incident.waiting_until else ""
    return [*lines, text(f"{progress}{until}.", "cyan")] if (progress := wording.progress(incident)) else lines


def _first_of(names: Sequence[str], total: int) -> str:
    rest = f" and {total - _ALARMS_NAMED:,} more" if total > _ALARMS_NAMED else ""
    return ", ".join(names[:_ALARMS_NAMED]) + rest


def _suspects(suspects: Sequence[Suspect]) -> str:
    return "\n".join(f"{wording.suspect_name(suspect)}: {suspect.why}" for suspect in suspects)


def _spaced(parts: Sequence[RenderableType]) -> Group:
    return Group(*[piece for part in parts for piece in (Text(), part)][1:])


def status_text(run: Run) -> str:
    detail = (run.finding and run.finding.verdict) or run.outcome or run.reason
    if run.finding and run.finding.is_wrong:
        detail = "marked wrong"
    return f"{run.status} ({detail})" if detail else run.status


def _finding(finding: Finding) -> list[RenderableType]:
    parts: list[RenderableType] = [text(finding.shown_headline, "bold")]
    parts += _next_step(finding)
    return [*parts, _markdown(finding.note), *_cited(finding.evidence)]


def _cited(lines: Sequence[ShownLine]) -> list[RenderableType]:
    cited = [Text.assemble((f"[{line.id}] ", "cyan"), text(f"{line.entity}: {line.text}", "dim")) for line in lines]
    return [Text("\n").join(cited)] if cited else []


def _next_step(finding: Finding) -> list[Text]:
    """With its rating. A wrong finding's advice is left out."""
    lines = [_labelled("Next step", finding.next_step)] if finding.next_step and not finding.is_wrong else []
    if rating := finding.feedback:
        lines.append(_labelled(f"Marked {'right' if rating.correct else 'wrong'}", f"by {rating.by}. {rating.details}"))
    return lines


def _markdown(note: str) -> RenderableType:
    # Imported here, since they would slow every command that only lists.
    from markdown_it import MarkdownIt
    from rich.markdown import Markdown

    rendered = Markdown("", hyperlinks=False)
    # rich's own parser would drop `List<String>` as HTML, and turn `&#27;` into an escape.
    rendered.parsed = (
        MarkdownIt("js-default").disable(["entity", "link", "image", "autolink"]).parse(strip_controls(note))
    )
    return rendered


def _labelled(label: str, value: str) -> Text:
    return Text.assemble((f"{label}: ", "bold yellow"), text(value))


def _table(*columns: str) -> Table:
    table = Table(box=None, pad_edge=False, header_style="dim")
    for column in columns:
        table.add_column(column, no_wrap=column == "Run", overflow="fold")
    return table


def _status(run: Run) -> Text:
    return text(status_text(run), _STATUS_STYLES.get(run.status, "dim"))


def time_text(time: datetime) -> str:
    """In UTC, like evidence, and in a form that `--since` and `--until` read back as the same time."""
    return f"{time.astimezone(UTC):%Y-%m-%d %H:%MZ}"


def _duration(run: Run) -> str:
    return f"{(run.duration_ms or 0) / 1000:.1f} s"


def _cost(run: Run) -> str:
    own = "cost unknown" if run.cost_usd is None else dollars(run.cost_usd)
    return f"{own} + {dollars(run.inherited_cost_usd)} earlier" if run.inherited_cost_usd else own
