"""Whether evidence and MCP servers can be read."""

from roundsman.catalog import stored
from roundsman.catalog.schema import DEFAULT_WINDOW, McpServer
from roundsman.domain.checks import Check
from roundsman.domain.focus import Focus
from roundsman.domain.values import now, shorten
from roundsman.redaction.text import redact
from roundsman.sources.aws.alarms import some_alarms
from roundsman.sources.collector import collect, unlocated_gap
from roundsman.sources.source import Query
from roundsman.tools.mcp import discover

_ENTITIES_TRIED = 5
_MAX_LISTED = 300


def check_evidence() -> list[Check]:
    """Reads what a brief would, for a few of the account's alarms and the catalog's entities."""
    catalog = stored.load()
    alarms = some_alarms(_ENTITIES_TRIED, catalog.entities)
    names = (*(alarm.entity for alarm in alarms), *(entity.name for entity in catalog.entities[:_ENTITIES_TRIED]))
    focus = Focus(entities=tuple(dict.fromkeys(names)), alarms=tuple(alarms), until=now(), window=DEFAULT_WINDOW)
    # The catalog's sources have a check of their own, with other remedies.
    snapshot = collect(Query(focus, catalog.model_copy(update={"sources": ()})))
    elsewhere = snapshot.unlocated if catalog.sources else []
    gaps = [gap for gap in snapshot.gaps if gap not in map(unlocated_gap, elsewhere)]
    remedy = (
        "Where access was denied, add the log group to the stack's parameters; else correct the catalog's entities."
    )
    checks = [Check(name="evidence", ok=False, detail=f"{redact(gap)} {remedy}") for gap in gaps]
    tried = f"Read for {', '.join(focus.entities)}." if names else "No alarm or entity to try it on yet."
    return [*(checks or [Check(name="evidence", ok=True, detail=tried)]), *check_mcp_servers()]


def check_mcp_servers(name: str | None = None) -> list[Check]:
    return [_check_server(server) for server in stored.load().mcp_servers if name in (None, server.name)]


def _check_server(server: McpServer) -> Check:
    tools, problems = discover([server])
    offered = f"Agents are offered: {shorten(', '.join(tool.name for tool in tools), _MAX_LISTED)}."
    return Check(name=f"MCP {server.name}", ok=not problems, detail=" ".join(problems) or offered)
