"""The mutes that muting an incident adds to the catalog. They belong to whoever is on call, not to a catalog's file."""

from roundsman.catalog.schema import Document, Mute, by_name
from roundsman.domain.values import now

PREFIX = "incident-"


def is_incident_mute(mute: Mute) -> bool:
    return mute.name.startswith(PREFIX) and bool(mute.until) and not mute.cron


def has_ended(mute: Mute) -> bool:
    return mute.until is not None and mute.until <= now()


def kept_on_replace(stored: Document, file: Document) -> Document:
    """Those still in force that the file does not define. Otherwise each deploy would wake whoever had muted one."""
    defined = by_name(file, "mutes")
    mutes = [
        (Mute.model_validate(entry), entry) for name, entry in by_name(stored, "mutes").items() if name not in defined
    ]
    return {"mutes": [entry for mute, entry in mutes if is_incident_mute(mute) and not has_ended(mute)]}
