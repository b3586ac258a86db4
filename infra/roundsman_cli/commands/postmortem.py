"""`roundsman postmortem`: an incident's post-mortem draft."""

import sys

import typer

from roundsman_cli.discovery import connect
from roundsman_cli.options import Stack, Url

app = typer.Typer()


@app.command()
def postmortem(incident_id: str, url: Url = None, stack: Stack = None) -> None:
    """Print a post-mortem draft of an incident, as Markdown. No model is called."""
    markdown = connect(url, stack).get("incidents", incident_id, "postmortem")["markdown"]
    sys.stdout.buffer.write(markdown.encode())  # A Markdown file is UTF-8, whatever the locale.
