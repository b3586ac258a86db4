"""What is being measured: a model and a catalog, cut off from everything outside the incident."""

from dataclasses import dataclass
from pathlib import Path

from roundsman.catalog.document import check, stand_in
from roundsman.catalog.schema import Catalog, Document
from roundsman.catalog.yaml_file import read_yaml
from roundsman.domain.model_names import check_model_name
from roundsman.errors import UserError
from roundsman_cli.files import STARTER_CATALOG
from roundsman_cli.options import read_file

# Any other section delivers, reads live systems, or depends on the time of day.
_KEPT_SECTIONS = ("triggers", "agents", "entities", "skills")


@dataclass(frozen=True)
class Candidate:
    model: str | None
    """For every agent. With none, each has its own, or else the built-in analyst."""
    catalog_file: Path | None
    document: Document
    unused: tuple[str, ...]
    """The live systems that the catalog would read from on a stack."""

    @property
    def models(self) -> list[str]:
        agents = Catalog.model_validate(self.document).agents
        own = (agent.model or "builtin" for agent in agents if agent.enabled)
        return [self.model] if self.model else list(dict.fromkeys(own))

    @property
    def label(self) -> str:
        return f"{', '.join(self.models)} with {self.catalog_file or 'the starter catalog'}"


def checked_model(model: str | None) -> str | None:
    try:
        return None if model is None else check_model_name(model)
    except ValueError as error:
        raise UserError(f"--model: {error}") from None


def live_systems(catalog: Catalog) -> tuple[str, ...]:
    return *(server.name for server in catalog.mcp_servers), *(source.name for source in catalog.sources)


def load_candidate(model: str | None = None, catalog_file: Path | None = None) -> Candidate:
    model = checked_model(model)
    document = check(read_yaml(read_file(STARTER_CATALOG), STARTER_CATALOG.name), {}).document
    if catalog_file:
        document = stand_in(read_yaml(read_file(catalog_file), str(catalog_file)), document)
    catalog = Catalog.model_validate(document)
    woken = (agent for agent in catalog.agents if agent.enabled and agent.trigger)
    if all(catalog.trigger(agent.trigger or "").is_schedule for agent in woken):
        raise UserError(f"{catalog_file} has no enabled agent that an alarm would wake.")

    isolated = {section: document[section] for section in _KEPT_SECTIONS if section in document}
    isolated["agents"] = [
        # The default number of rounds depends on the MCP servers, which are dropped.
        entry | {"notify": None, "mcp_servers": None, "max_rounds": agent.max_rounds, "model": model or agent.model}
        for entry, agent in zip(document["agents"], catalog.agents, strict=True)
    ]
    return Candidate(model, catalog_file, check(isolated, {}).document, live_systems(catalog))
