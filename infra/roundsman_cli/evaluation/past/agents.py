"""Which agent replays an incident: the one that made its finding, with one thing changed."""

from pathlib import Path

from roundsman.catalog.document import check
from roundsman.catalog.schema import Agent, Catalog, Document, by_name
from roundsman.catalog.yaml_file import read_yaml
from roundsman.errors import UserError
from roundsman.incidents.routing import woken_by
from roundsman.runs.checkpoint import RunSpec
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

    def agent_for(self, spec: RunSpec, model_then: str) -> Agent:
        """Raises `UserError` if the file has agents, but none for this run."""
        agent = self._from_file(spec) if self._in_file else spec.agent
        return agent.model_copy(update={"model": self._model or agent.model or model_then})

    def _from_file(self, spec: RunSpec) -> Agent:
        """The file's agent of the same name, or else a new one that would take its place."""
        listed = {agent.name: agent for agent in self.catalog.agents if agent.name in self._in_file}
        if (own := listed.get(spec.agent.name)) and own.enabled:
            return own
        alarms = () if spec.handed else spec.focus.alarms[:1]
        woken = {agent.name for alarm in alarms for agent, _ in woken_by(alarm, self.catalog)}
        new = (agent for name, agent in listed.items() if name not in self._on_stack)
        if chosen := next(
            (agent for agent in new if agent.name in woken or (len(listed) == 1 and not agent.trigger)), own
        ):
            return chosen
        raise UserError(
            f"{self._catalog_file} has neither {spec.agent.name} nor a new agent that its alarm would wake."
        )
