"""A post-mortem draft of an incident, written from what is stored and with no model call."""

from roundsman.domain.values import Value


class Postmortem(Value):
    incident_id: str
    """Of the incident that it describes, which is another if the one asked for was merged."""
    markdown: str


def draft_postmortem(incident_id: str) -> Postmortem:
    # Imported here, so that no other route or page pays for them in its cold start.
    from roundsman.runs.postmortem.draft import write_draft
    from roundsman.runs.postmortem.facts import read_facts

    facts = read_facts(incident_id)
    return Postmortem(incident_id=facts.incident.id, markdown=write_draft(facts))
