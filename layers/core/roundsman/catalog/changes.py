"""How one catalog differs from another."""

import json
from typing import Any, Literal

from roundsman.catalog.schema import SECTIONS, Document, by_name
from roundsman.domain.values import Value, shorten

_SHOWN_CHARACTERS = 80


class KeyChange(Value):
    """None is a key that is not given, and so has its default."""

    key: str
    before: Any = None
    after: Any = None

    def __str__(self) -> str:
        before, after = _shown(self.before), _shown(self.after)
        # Two long texts that differ near their ends would look the same once cut.
        differences = (at for at, (old, new) in enumerate(zip(before, after, strict=False)) if old != new)
        alike = next(differences, 0) if max(len(before), len(after)) > _SHOWN_CHARACTERS else 0
        skip = before.rfind(" ", 0, max(0, alike - _SHOWN_CHARACTERS // 4)) + 1
        before, after = (shorten("…" * bool(skip) + text[skip:], _SHOWN_CHARACTERS) for text in (before, after))
        return f"{self.key}: {before} → {after}"


class EntryChange(Value):
    section: str
    name: str
    action: Literal["added", "changed", "removed"]
    keys: tuple[KeyChange, ...]

    def __str__(self) -> str:
        details = self.keys if self.action == "changed" else ()
        return "\n  ".join([f"{self.action} {self.section}.{self.name}", *map(str, details)])


def changes_between(before: Document, after: Document) -> list[EntryChange]:
    changes = []
    for section, model in SECTIONS.items():
        olds, news = by_name(before, section), by_name(after, section)
        for name, entry in news.items():  # A renamed entry is one change, not a removal and an addition.
            if name not in olds and (was := [each for each in entry.get("previous_names", ()) if each in olds]):
                olds[name] = olds.pop(was[-1])
        for name in olds | news:
            old, new = olds.get(name, {}), news.get(name, {})
            if old != new:
                keys = tuple(
                    KeyChange(key=key, before=old.get(key), after=new.get(key))
                    for key in model.model_fields
                    if (key != "name" or (old and new)) and old.get(key) != new.get(key)
                )
                action: Any = "changed" if old and new else "added" if new else "removed"
                changes.append(EntryChange(section=section, name=name, action=action, keys=keys))
    return changes


def _shown(value: object) -> str:
    return "(default)" if value is None else json.dumps(value, ensure_ascii=False)
