"""`roundsman catalog`: check, apply and export."""

from collections.abc import Iterable
from pathlib import Path
from typing import Annotated

import typer

from roundsman_cli.discovery import connect
from roundsman_cli.options import Stack, Url, read_file
from roundsman_cli.terminal import say

app = typer.Typer(help="Check, apply and export agents and their triggers.", no_args_is_help=True)

Replace = Annotated[
    bool, typer.Option("--replace", help="Make the catalog equal to the file, but for incidents' mutes.")
]


@app.command()
def check(file: Path, replace: Replace = False) -> None:
    """Check a file against the starter catalog. Needs no stack."""
    from roundsman.catalog import document
    from roundsman.catalog.yaml_file import read_yaml
    from roundsman.runs.catalog_warnings import catalog_warnings
    from roundsman_cli.files import STARTER_CATALOG

    starter = document.check(read_yaml(STARTER_CATALOG.read_bytes(), STARTER_CATALOG.name), {}).document
    checked = document.check(read_yaml(read_file(file), str(file)), starter, replace)
    say(f"{file} is valid.", "green")
    show_changes("Applied to the starter catalog, it would make these changes:", map(str, checked.changes))
    _show_warnings(map(str, catalog_warnings(checked)))


@app.command()
def apply(
    file: Path,
    replace: Replace = False,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Only show what would change.")] = False,
    url: Url = None,
    stack: Stack = None,
) -> None:
    """Change the keys that a file gives, all or nothing."""
    body = read_file(file)
    answer = connect(url, stack).post("catalog", body=body, filename=str(file), replace=replace, dry_run=dry_run)
    if not answer["changes"]:
        say("Nothing to change.")
    show_changes("It would change:" if dry_run else "Applied:", (change["text"] for change in answer["changes"]))
    _show_warnings(warning["text"] for warning in answer.get("warnings", ()))


@app.command()
def export(url: Url = None, stack: Stack = None) -> None:
    """Print the stored catalog as YAML."""
    typer.echo(connect(url, stack).get("catalog")["yaml"].encode(), nl=False)


def show_changes(heading: str, changes: Iterable[str]) -> None:
    if lines := "\n".join(changes):
        say(f"{heading}\n{lines}")


def _show_warnings(warnings: Iterable[str]) -> None:
    for warning in warnings:
        say(f"Warning: {warning}", "yellow")
