"""The `roundsman` command."""

import os
import sys
from typing import Annotated

import typer

from roundsman.errors import UserError
from roundsman_cli.commands import auth, catalog, doctor, evaluate, feedback, incident, postmortem, report, runs, serve
from roundsman_cli.terminal import complain

app = typer.Typer(
    help="An AI SRE in your own AWS account. To see it work, run `roundsman demo`.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)
for commands in (serve, incident, evaluate, runs, feedback, report, postmortem, doctor, auth):
    app.add_typer(commands.app)
app.add_typer(catalog.app, name="catalog")


def _print_version(asked: bool) -> None:
    if asked:
        from importlib.metadata import version

        print(f"roundsman {version('roundsman')}")
        raise typer.Exit


@app.callback()
def _options(
    _: Annotated[bool, typer.Option("--version", callback=_print_version, help="Print the version.")] = False,
) -> None:
    pass


def main() -> None:
    try:
        app()
    except UserError as error:
        complain(str(error))
        sys.exit(1)
    except Exception as error:
        if os.environ.get("ROUNDSMAN_DEBUG"):
            raise
        complain(f"{type(error).__name__}: {error}\nSet ROUNDSMAN_DEBUG=1 to see where this happened.")
        sys.exit(1)
