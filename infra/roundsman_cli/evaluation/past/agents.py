"""Which agent replays an incident: the one that made its finding, with one thing changed."""

from collections.abc import Sequence
from pathlib import Path

from roundsman.catalog.document import check
from roundsman.catalog.schema import Agent, Catalog, Document, by_name
from roundsman.catalog.yaml_file import read_yaml
from roundsman.errors import UserError
from roundsman.incidents.routing import woken_by
from roundsman.runs.checkpoint import RunSpec
from roundsman.runs.run import Run
from roundsman_cli.options import read_file


class Trying:
    """A model, a catalog file, both or neither. The file is read as `catalog apply` would read it."""

    def __init__(self, on_stack: Document, model: str | None, catalog_file: Path | None) -> None:
        self._model, self._catalog_file, self._on_stack = model, catalog_file, by_name(on_stack, "agents")
        self.document, self._in_file = on_stack, set[str]()
        if catalog_file:
            checked = check(read_yaml(read_file(catalog_file), str(catalog_file)), on_stack)
            self.document, self._in_file = checked.document, set(by_name(checked.entries.document, "agents"))
            if not (self._in_file or checked.entries.document.get("skills")):
                raise UserError(f"{catalog_file} has no agents and no skills, so it would change no replay.")
        self.catalog = Catalog.model_validate(self.document)

    def agents_for(self, runs: Sequence[Run], specs: Sequence[RunSpec]) -> list[Agent]:
        """For a chain of handoffs, or one run. Raises `UserError` if the file has agents, but none of theirs."""
        changed = [self._from_file(spec) for spec in specs]
        if self._in_file and not any(changed):
            names = ", ".join(dict.fromkeys(run.agent for run in runs))
            raise UserError(f"{self._catalog_file} has neither {names} nor a new agent that its alarm would wake.")
        agents = (agent or self._renamed(spec.agent) for agent, spec in zip(changed, specs, strict=True))
        return [
            agent.model_copy(update={"model": self._model or agent.model or run.model})
            for agent, run in zip(agents, runs, strict=True)
        ]

    def _renamed(self, agent: Agent) -> Agent:
        """An agent as it was, but with today's names, so that a chain's handoffs reach the file's agents and back."""

        def today(name: str) -> str:
            return found.name if (found := self.catalog.find_agent(name)) else name

        handoffs = tuple(each.model_copy(update={"agent": today(each.agent)}) for each in agent.handoffs)
        return agent.model_copy(update={"name": today(agent.name), "previous_names": (), "handoffs": handoffs})

    def _from_file(self, spec: RunSpec) -> Agent | None:
        """The file's agent of the same name, now or before a rename, or else a new one that would take its place."""
        listed = {agent.name: agent for agent in self.catalog.agents if agent.name in self._in_file}
        own = next((agent for agent in listed.values() if spec.agent.name in agent.names), None)
        if spec.handed or (own and own.enabled):
            return own
        woken = {agent.name for alarm in spec.focus.alarms[:1] for agent, _ in woken_by(alarm, self.catalog)}
        new = (agent for agent in listed.values() if agent.names.isdisjoint(self._on_stack))
        return next((agent for agent in new if agent.name in woken or (len(listed) == 1 and not agent.trigger)), own)
