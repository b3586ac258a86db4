"""The read-only tools with which a model looks past its brief."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from datetime import timedelta
from difflib import get_close_matches

from roundsman.brief.timeline import timeline
from roundsman.catalog.schema import Skill
from roundsman.domain.entities import matches_any
from roundsman.domain.events import Log
from roundsman.domain.lines import EvidenceText, Line
from roundsman.domain.values import shorten
from roundsman.sources.past_findings import without_wrong
from roundsman.sources.source import Query
from roundsman.store import events as stored_events
from roundsman.tools import arguments
from roundsman.tools.arguments import read_only_tool
from roundsman.tools.pages import changes_page, lookup_page, metrics_page
from roundsman.tools.promql import promql_tools
from roundsman.tools.run_evidence import RunEvidence, View
from roundsman.tools.search import context_page, first_match, matches, matches_page
from roundsman.tools.tool import Tool, ToolError

_CONTEXT_REACH = timedelta(minutes=1)
_MOST_NAMES = 15
_RUNBOOK_SUMMARY = 120


def evidence_tools(evidence: RunEvidence) -> list[Tool]:
    """Building them reads nothing. Their specs depend on the catalog alone, so that runs share a prompt cache."""
    reader, skills = _Reader(evidence), evidence.catalog.skills
    tools = [
        read_only_tool(
            "timeline",
            "One entity's log patterns, metric shifts, changes and alarms, in time order. In every tool, `entity` may "
            "be any resource's name, ARN or log group, and `window` (e.g. 1h) is how far before the breach to look.",
            arguments.Timeline,
            reader.timeline,
        ),
        read_only_tool(
            "search_logs",
            "Log lines that contain `text` (literal, any case) or have it as their trace id, grouped by pattern, "
            "with `context` lines around the first.",
            arguments.Search,
            reader.search_logs,
        ),
        read_only_tool(
            "metrics",
            "An entity's metrics over time, beside their usual values. `name` keeps those that contain it.",
            arguments.Metrics,
            reader.metrics,
        ),
        read_only_tool("changes", "The last day's deploys and config changes.", arguments.Target, reader.changes),
        read_only_tool("find", "Resources and log groups, by name or tag (key=value).", arguments.Find, reader.find),
        read_only_tool(
            "describe",
            "Current settings and health of a resource, security group, role, certificate, key, parameter, "
            "secret or Kubernetes object (name or kind/name).",
            arguments.Describe,
            reader.describe,
        ),
        *promql_tools(evidence.focus, evidence.catalog),
    ]
    return [*tools, _runbook_tool(skills)] if skills else tools


def _runbook_tool(skills: Sequence[Skill]) -> Tool:
    in_order = sorted(skills, key=lambda skill: skill.name)

    def load(given: arguments.Runbook) -> EvidenceText:
        for skill in in_order:
            if skill.name.casefold() == given.name.casefold():
                return [Line(None, "", "runbook", f"Runbook {skill.name}:\n{skill.body}")]
        raise ToolError(f"There is no such runbook. The runbooks are: {', '.join(skill.name for skill in in_order)}.")

    listed = (
        f"- {skill.name}: {shorten(skill.description, _RUNBOOK_SUMMARY)}".removesuffix(": ") for skill in in_order
    )
    return read_only_tool("runbook", "\n".join(["Load one of the team's runbooks:", *listed]), arguments.Runbook, load)


@dataclass(frozen=True)
class _Reader:
    evidence: RunEvidence

    def timeline(self, given: arguments.Timeline) -> EvidenceText:
        with self.evidence.view(given.entity, given.window) as view:
            if not view.events():
                return [*view.caveats(), self._nothing("events", view)]
            focus = view.focus.model_copy(update={"entities": tuple(view.names)})
            # A finding may have been marked wrong since the snapshot was made.
            return without_wrong(timeline(view.snapshot, focus, view.snapshot.logs))

    def metrics(self, given: arguments.Metrics) -> EvidenceText:
        with self.evidence.view(given.entity, given.window, {"metric"}) as view:
            page = metrics_page(view.events(), view.focus, given.name)
            return [*view.caveats(), *(page or [self._nothing("metrics", view)])]

    def changes(self, given: arguments.Target) -> EvidenceText:
        with self.evidence.view(given.entity, given.window, {"change"}) as view:
            return [*view.caveats(), *(changes_page(view.events()) or [self._nothing("changes", view)])]

    def search_logs(self, given: arguments.Search) -> EvidenceText:
        with self.evidence.view(given.entity, given.window, {"log"}, given.text or None) as view:
            found = matches(view, given.text)
            if not found:
                return [*view.caveats(), self._nothing("matching log lines", view)]
            caveats = view.caveats()
            page = [*caveats, *matches_page(found, given.text)]
            if not given.context:
                return page
            first = first_match(view, found)
            if "log" not in view.snapshot.incomplete:
                return [*page, *context_page(first, view.snapshot.by_entity[first.entity], given.context)]
        del view, found  # Eight calls may wait for their second read, and must not each hold the first meanwhile.
        return [*page, *(item for item in self._read_context(first, given.context) if item not in caveats)]

    def find(self, given: arguments.Find) -> EvidenceText:
        from roundsman.sources import lookups  # Most rounds need no source, and should not load them.

        found = lookups.find(Query(self.evidence.focus, self.evidence.catalog), given.text)
        untagged = "A resource without tags may be found only by its whole name."
        return [*found.gaps, *(lookup_page(found.items) or ["Nothing was found."]), untagged]

    def describe(self, given: arguments.Describe) -> EvidenceText:
        from roundsman.sources import lookups

        found = lookups.describe(self.evidence.query_about(given.entity), given.entity)
        nothing = "No configuration was found under that name. `find` searches by part of a name."
        return [*found.gaps, *(lookup_page(found.items) or [nothing])]

    def _read_context(self, match: Log, count: int) -> EvidenceText:
        """A source that searches a busy log returns the matches alone, so their neighbours take a second read."""
        focus = self.evidence.focus
        moment = {"since": match.time, "until": min(match.time + _CONTEXT_REACH, focus.until)}
        around = focus.model_copy(update={**moment, "window": _CONTEXT_REACH / 2})
        with self.evidence.read(around, match.entity, {"log"}) as view:
            return [*view.caveats(), *context_page(match, view.events(), count)]

    def _nothing(self, what: str, view: View) -> str:
        """A remark, never a line: a name that the model made up must not become one that it was shown."""
        if view.entity and not view.names and not view.was_looked_up:
            known = {
                *self.evidence.snapshot.entities,
                *(entry.name for entry in self.evidence.catalog.entities),
                *self.evidence.focus.entities,
                *stored_events.entities(),
            }
            if not any(matches_any(name, [view.entity]) for name in known):
                nearest = _nearest(view.entity, known)
                return f"No {what} were found for an entity of that name. Known names: {nearest}. Try `find`."
        if view.snapshot.gaps and not view.events():
            return f"No {what} were found in what could be read."
        return f"No {what} were found in what was read. A longer `window` looks further back."


def _nearest(entity: str, known: Collection[str]) -> str:
    containing = [name for name in sorted(known) if entity.casefold() in name.casefold()]
    near = dict.fromkeys([*containing, *get_close_matches(entity, known, _MOST_NAMES, cutoff=0)])
    return ", ".join(list(near)[:_MOST_NAMES]) or "none"
