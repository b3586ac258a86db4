"""`roundsman doctor` and `roundsman replay`: diagnose a stack, and resend failed alarm events."""

from typing import Annotated

import typer

from roundsman.errors import UserError
from roundsman_cli.discovery import connect
from roundsman_cli.options import AsJson, DeployedStack, Stack, Url
from roundsman_cli.terminal import print_json, say

app = typer.Typer()


@app.command()
def doctor(
    send: Annotated[bool, typer.Option(help="Send a test message to each destination.")] = True,
    as_json: AsJson = False,
    url: Url = None,
    stack: Stack = None,
) -> None:
    """Check a stack, and say how to fix what is wrong."""
    from roundsman.domain.checks import Check

    client, checks = connect(url, stack), []
    subjects = ["trial", "models", "evidence", "sources", "accounts", "schedules"]
    for subject in [*subjects, "destinations"] if send else subjects:
        try:
            checks += [Check.model_validate(item) for item in client.post("checks", subject)["items"]]
        except UserError as error:
            checks.append(Check(name=subject, ok=False, detail=str(error)))
    if stack:
        from roundsman_cli.deployed import outputs_of
        from roundsman_cli.stack_checks import check_stack

        checks += check_stack(outputs_of(stack))

    if as_json:
        print_json({"items": [check.model_dump() for check in checks]})
    else:
        for check in checks:
            say(f"{'ok  ' if check.ok else 'FAIL'}  {check.name}: {check.detail}", "" if check.ok else "red")
    raise typer.Exit(0 if all(check.ok for check in checks) else 1)


@app.command()
def replay(stack: DeployedStack) -> None:
    """Send the alarm events in the dead-letter queue again."""
    from roundsman_cli import dead_letters
    from roundsman_cli.deployed import client_of, on_aws, outputs_of

    with on_aws("replay the dead letters"):
        results = list(dead_letters.replay(outputs_of(stack)["DeadLetterQueueUrl"], client_of(stack)))
    refused = [result for result in results if result.error]
    say(f"Replayed {len(results) - len(refused)} of {len(results)}.")
    if refused:
        raise UserError("\n".join(f"{result.message_id} stays in the queue: {result.error}" for result in refused))
