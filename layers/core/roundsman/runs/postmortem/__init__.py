"""A post-mortem draft of an incident, written from what is stored and with no model call."""

from roundsman.domain.values import Value
from roundsman.settings import settings


class Postmortem(Value):
    incident_id: str
    """Of the incident that it describes, which is another if the one asked for was merged."""
    markdown: str


def draft_postmortem(incident_id: str, *, relative_link: bool = False) -> Postmortem:
    """It links to the incident's page, and to nothing else."""
    # Imported here, so that no other route or page pays for them in its cold start.
    from roundsman.runs.postmortem.draft import write_draft
    from roundsman.runs.postmortem.facts import read_facts

    facts = read_facts(incident_id)
    base_url = "" if relative_link else settings().public_url.rstrip("/")
    return Postmortem(incident_id=facts.incident.id, markdown=write_draft(facts, base_url))
