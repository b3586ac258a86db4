"""Labelled incidents, and reading them from folders."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Annotated

from pydantic import BaseModel, StringConstraints, TypeAdapter, ValidationError

from roundsman.domain.entities import Entity
from roundsman.errors import UserError
from roundsman.sources.files.incident import ExportHeader, IncidentFile
from roundsman_cli.incidents import focus_of, read_incident, replay_file
from roundsman_cli.local.stack import LocalStack
from roundsman_cli.options import read_file

ANSWERS = "answers.json"
_EXAMPLE = '{"outage.jsonl": {"culprit": "payments"}}'

Replay = Callable[[LocalStack], None]
"""Gives an empty stack an incident's evidence and fires its alarm. It is pickled, to run in another process."""


class Answer(BaseModel, frozen=True):
    culprit: Annotated[str, StringConstraints(strip_whitespace=True, min_length=1)]
    fault: str | None = None


@dataclass(frozen=True)
class Case:
    name: str
    answer: Answer
    """It stays in the process that scores, which runs no stack."""
    replay: Replay
    entities: Mapping[str, Entity] = field(default_factory=dict)
    """By the names that the answer uses, where those tell scopes apart."""


def read_cases(folders: Sequence[Path]) -> list[Case]:
    distinct = {folder.resolve(): folder for folder in folders}.values()
    return [
        Case(str(path), answer, partial(replay_path, path)) for folder in distinct for path, answer in labelled(folder)
    ]


def labelled(folder: Path) -> Iterator[tuple[Path, Answer]]:
    """The files that a folder's answers name, in order."""
    for name, answer in sorted(_read_answers(folder).items()):
        path = folder / name
        if not path.is_file() or path.samefile(folder / ANSWERS):
            raise UserError(f"{folder / ANSWERS} names {name!r}, but {folder} has no such incident file.")
        yield path, answer


def _read_answers(folder: Path) -> dict[str, Answer]:
    path = folder / ANSWERS
    if not folder.is_dir():
        raise UserError(f"{folder} is not a folder. Give a folder of incident files and their {ANSWERS}.")
    if not path.exists():
        inner = ", ".join(str(each.parent) for each in sorted(folder.glob(f"*/{ANSWERS}")))
        advice = f"These folders have one: {inner}." if inner else f"Add one, such as {_EXAMPLE}."
        raise UserError(f"{folder} has no {ANSWERS}. {advice}")
    try:
        answers = TypeAdapter(dict[str, Answer]).validate_json(read_file(path).decode("utf-8-sig"))
    except UnicodeDecodeError:
        raise UserError(f"{path} is not UTF-8 text. Save it as UTF-8.") from None
    except ValidationError as error:
        first = error.errors()[0]
        where = "".join(f"{part}: " for part in first["loc"])
        raise UserError(f"{path}: {where}{first['msg']}. Write it as in {_EXAMPLE}.") from None
    if not answers:
        raise UserError(f"{path} names no incident. Write it as in {_EXAMPLE}.")
    return answers


def replay_path(path: Path, stack: LocalStack) -> None:
    replay_incident(read_incident([path]))


def replay_incident(file: IncidentFile) -> None:
    """Only the closing alarm wakes an agent. An export's earlier findings are left out, as they may give the answer."""
    focus = focus_of(file)
    has_header = file.header or focus.alarms
    replay_file(IncidentFile(file.events, ExportHeader(focus=focus) if has_header else None))
