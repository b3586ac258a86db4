"""Arguments and options that several commands share."""

import sys
from contextlib import AbstractContextManager, nullcontext
from pathlib import Path
from typing import Annotated

import typer

from roundsman.errors import TooLargeError, UserError

# Each reader has its own, lower limit. This one only keeps a wrong path, such as a disk image, out of memory.
_MAX_FILE_BYTES = 512 * 2**20  # Room for the largest export.

AsJson = Annotated[bool, typer.Option("--json", help="Print JSON.")]
Model = Annotated[
    str,
    typer.Option(help="As in bedrock:us.anthropic.claude-sonnet-5-6 or anthropic:claude-sonnet-5-6, or builtin."),
]
Since = Annotated[str | None, typer.Option(help="From this time, date (UTC) or duration ago, such as 30d.")]
Until = Annotated[str | None, typer.Option(help="Up to this time or duration ago, or to the end of this date.")]
CatalogFile = Annotated[Path | None, typer.Option("--catalog", help="A catalog to use in place of the starter.")]
KubeContext = Annotated[str | None, typer.Option(help="Also read the cluster of this context of your kubeconfig.")]
Url = Annotated[
    str | None,
    typer.Option(envvar="ROUNDSMAN_URL", help="The stack's address, with its token in ROUNDSMAN_TOKEN."),
]
_STACK = typer.Option(envvar="ROUNDSMAN_STACK", help="The name of a deployed stack, reached with your AWS profile.")
Stack = Annotated[str | None, _STACK]
DeployedStack = Annotated[str, _STACK]


def cluster_of(kube_context: str | None) -> AbstractContextManager[None]:
    """Without the option, no kubeconfig is opened and nothing of Kubernetes is imported."""
    if kube_context is None:
        return nullcontext()
    from roundsman_cli.kubeconfig import reading_cluster

    return reading_cluster(kube_context)


def read_file(path: Path) -> bytes:
    """`-` is standard input."""
    try:
        with sys.stdin.buffer if str(path) == "-" else path.open("rb") as file:
            data = file.read(_MAX_FILE_BYTES + 1)
    except OSError as error:
        raise UserError(f"Cannot read {path}: {error.strerror}. Check the path.") from None
    if len(data) > _MAX_FILE_BYTES:
        raise TooLargeError(
            f"{path} is larger than {_MAX_FILE_BYTES // 2**20} MB. Check the path, or cut the file down."
        )
    return data
