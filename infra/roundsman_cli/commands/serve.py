"""`roundsman up` and `roundsman demo`: the local stack, with its console."""

import threading
from contextlib import suppress
from pathlib import Path
from typing import Annotated

import typer

from roundsman_cli.client import Client
from roundsman_cli.discovery import announced, home
from roundsman_cli.options import CatalogFile, KubeContext, Model, cluster_of
from roundsman_cli.terminal import say

app = typer.Typer()


@app.command()
def demo(
    exit_: Annotated[bool, typer.Option("--exit", help="Stop after the finding, and serve no console.")] = False,
    port: Annotated[int, typer.Option(min=0, max=65535, help="By default, any that is free.")] = 0,
    model: Model = "builtin",
) -> None:
    """Replay a crash loop on a throw-away local stack, print the finding, and serve the console."""
    from roundsman_cli.demo.tour import run_tour
    from roundsman_cli.launch import REPLAY_PACE, local_stack

    with local_stack(model=model, port=port, ticking=not exit_, pace=REPLAY_PACE) as client:
        run_tour(client)
        if not exit_:
            _serve(client)


@app.command()
def up(
    port: Annotated[int, typer.Option(min=0, max=65535, help="0 takes any that is free.")] = 8424,
    data: Annotated[Path | None, typer.Option(help="Where to keep its data. By default, in your home folder.")] = None,
    catalog: CatalogFile = None,
    model: Model = "builtin",
    kube_context: KubeContext = None,
    quiet_trial: Annotated[bool, typer.Option("--quiet-trial", help="Send nobody anything.")] = False,
) -> None:
    """Run the local stack on loopback. ROUNDSMAN_TOKEN, if set, is its admin token."""
    from roundsman_cli.launch import local_stack

    data = data or home() / "data"
    stack = local_stack(model=model, catalog=catalog, data=data, port=port, ticking=True, quiet_trial=quiet_trial)
    # Ctrl+C can come before `_serve` is reached.
    with suppress(KeyboardInterrupt), cluster_of(kube_context), stack as client:
        say(f"Roundsman is up at {client.url}, with the model {model} and its data in {data}")
        _serve(client)


def _serve(client: Client) -> None:
    from roundsman.web.sign_in import sign_in_link

    with announced(client), suppress(KeyboardInterrupt):
        say(f"\nSign in to the console: {sign_in_link()}", "bold")
        say("Press Ctrl+C to stop.", "dim")
        threading.Event().wait()
