"""Commands that rate a finding, and that list and delete memories."""

from enum import StrEnum
from typing import Annotated

import typer

from roundsman.errors import UserError
from roundsman_cli.discovery import connect
from roundsman_cli.options import AsJson, Stack, Url
from roundsman_cli.terminal import print_json, say

app = typer.Typer()


class Rating(StrEnum):
    right = "right"
    wrong = "wrong"
    undo = "undo"


@app.command()
def rate(
    run_id: str,
    rating: Annotated[Rating, typer.Argument(help="`undo` takes the rating back.")],
    entity: Annotated[str | None, typer.Option(help="The entity that was really at fault.")] = None,
    note: Annotated[str | None, typer.Option(help="What the cause was.")] = None,
    fix: Annotated[str | None, typer.Option(help="What fixed it.")] = None,
    as_json: AsJson = False,
    url: Url = None,
    stack: Stack = None,
) -> None:
    """Mark a run's finding right or wrong. A text that you leave out stays as it was, and an empty one is cleared."""
    texts = {"entity": entity, "note": note, "fix": fix}
    if rating is not Rating.undo:
        run = connect(url, stack).post("runs", run_id, "feedback", body={"correct": rating is Rating.right, **texts})
    elif any(text is not None for text in texts.values()):
        raise UserError("`undo` takes back the whole rating, so it takes no --entity, --note or --fix.")
    else:
        run = connect(url, stack).delete("runs", run_id, "feedback")
    if as_json:
        return print_json(run)
    from roundsman.domain.feedback import Feedback

    if not run["feedback"]:
        return say(f"The finding of run {run_id} is now unrated.")
    return say(
        f"Marked the finding of run {run_id} {rating}. {Feedback.model_validate(run['feedback']).details}".strip()
    )


@app.command()
def memories(
    entity: Annotated[str | None, typer.Option(help="Only those of entities with this in their name.")] = None,
    as_json: AsJson = False,
    url: Url = None,
    stack: Stack = None,
) -> None:
    """List what later briefs are told of rated incidents, newest first."""
    items = connect(url, stack).get_all("memories", entity=entity)
    if as_json:
        return print_json({"items": items, "next": None})
    from roundsman.domain.entities import with_scope
    from roundsman.domain.memory import Memory
    from roundsman_cli.display import time_text

    if not items:
        say("No memories. Rate a finding with `roundsman rate` to leave one.")
    for memory in map(Memory.model_validate, items):
        entities = ", ".join(with_scope(each.name, each.scope) or "" for each in memory.entities)
        say(memory.account, "bold")
        say(f"{time_text(memory.time)} · {entities} · {memory.by} · memory {memory.id}\n", "dim")
    return None


@app.command()
def forget(memory_id: str, url: Url = None, stack: Stack = None) -> None:
    """Delete a memory. Its finding keeps its rating."""
    connect(url, stack).delete("memories", memory_id)
    say(f"Deleted memory {memory_id}.")
