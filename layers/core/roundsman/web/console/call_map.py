"""Layout of an incident's map: the alarmed entities at the top, and their calls leading down to the cause."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

from roundsman.incidents.incident import IncidentRecord

# In SVG units, which are about a pixel each on a phone.
WIDTH, NODE_HEIGHT = 360, 42
_ROW_HEIGHT, _GAP, _WIDEST_NODE, _CHAR_WIDTH = 76, 8, 220, 7.4
_NODES_PER_ROW = 3


@dataclass(frozen=True)
class Node:
    names: tuple[str, ...]
    """More than one if it stands for the rest of a row that is too long."""
    x: float
    """Of its centre."""
    y: int
    width: float
    alarms: int
    firing: int
    role: str

    @property
    def max_chars(self) -> int:
        return int(self.width / _CHAR_WIDTH)


@dataclass(frozen=True)
class CallMap:
    nodes: list[Node]
    edges: list[tuple[Node, Node]]
    height: int
    width: int = WIDTH
    node_height: int = NODE_HEIGHT


def plot_calls(incident: IncidentRecord) -> CallMap | None:
    """None if no call links an alarm to another entity."""
    if not incident.calls:
        return None
    states = defaultdict(list)
    for alarm in incident.alarms:
        states[alarm.entity].append(alarm.state)

    called = {callee for _, callee in incident.calls}
    nodes, rows, finding = [], _rows(incident.calls), incident.finding
    cause = finding and (finding.feedback.entity if finding.feedback and finding.is_wrong else finding.entity)
    for depth, row in enumerate(rows):
        row.sort(key=lambda name: (name != incident.entity, name not in called, "firing" not in states[name], name))
        groups: list[tuple[str, ...]] = [(name,) for name in row[: _NODES_PER_ROW - 1]]
        groups += [rest] if (rest := tuple(row[_NODES_PER_ROW - 1 :])) else []
        slot = WIDTH / len(groups)
        for column, names in enumerate(groups):
            alarms = [state for name in names for state in states[name]]
            x, y, width = slot * (column + 0.5), depth * _ROW_HEIGHT, min(slot - _GAP, _WIDEST_NODE)
            # The calls end at the ranking's suspect, with which a finding may disagree.
            is_found = names == (cause,)
            role = "Cause" if is_found else "Suspect" if row is rows[-1] else ""
            nodes.append(Node(names, x, y, width, len(alarms), alarms.count("firing"), role))

    place = {name: index for index, node in enumerate(nodes) for name in node.names}
    links = dict.fromkeys((place[start], place[end]) for start, end in incident.calls if {start, end} <= place.keys())
    edges = [(nodes[start], nodes[end]) for start, end in links if nodes[start].y < nodes[end].y]
    return CallMap(nodes, edges, (len(rows) - 1) * _ROW_HEIGHT + NODE_HEIGHT)


def _rows(calls: Sequence[tuple[str, str]]) -> list[list[str]]:
    """Entities by their distance from where the calls end, the furthest first."""
    callers = defaultdict(set)
    for caller, callee in calls:
        callers[callee].add(caller)
    # Merged incidents' calls can form a cycle, which has no end.
    row = callers.keys() - {caller for caller, _ in calls} or {calls[-1][1]}
    rows, placed = [], set[str]()
    while row:
        rows.append(list(row))
        placed |= row
        row = {caller for name in row for caller in callers[name]} - placed
    return rows[::-1]
