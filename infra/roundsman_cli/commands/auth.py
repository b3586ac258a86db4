"""`roundsman sign-in`, `tokens`, `users` and `audit`: who has access, and what they changed."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Annotated, Literal

import typer

from roundsman.errors import NotFoundError, UserError
from roundsman_cli.client import Client
from roundsman_cli.discovery import connect
from roundsman_cli.options import AsJson, DeployedStack, Stack, Url
from roundsman_cli.terminal import err, print_json, say

app = typer.Typer()
tokens = typer.Typer(help="Tokens for machines.", no_args_is_help=True)
users = typer.Typer(help="People in a deployed stack's own user pool.", no_args_is_help=True)
app.add_typer(tokens, name="tokens")
app.add_typer(users, name="users")

Role = Literal["viewer", "responder", "admin"]
RoleOption = Annotated[Role, typer.Option(help="A viewer reads. A responder also handles, mutes, asks and rates.")]


@app.command("sign-in")
def sign_in(role: RoleOption = "admin", url: Url = None, stack: Stack = None) -> None:
    """Print a link that signs you in to the console."""
    say(connect(url, stack).post("sign-in-links", body={"role": role})["url"])


@app.command()
def audit(
    limit: Annotated[int, typer.Option(help="How many entries, up to 200.")] = 50,
    cursor: Annotated[str | None, typer.Option(help="Continue an earlier list.")] = None,
    as_json: AsJson = False,
    url: Url = None,
    stack: Stack = None,
) -> None:
    """List who changed what, newest first."""
    page = connect(url, stack).get("audit", limit=limit, cursor=cursor)
    if as_json:
        print_json(page)
        return
    for entry in page["items"]:
        heading = f"{entry['time'][:19]}Z  {entry['actor']}  {entry['action']}  {entry['target']}"
        say("\n    ".join([heading.rstrip(), *entry["details"]]))
    if not page["items"]:
        say("Nothing has been changed.")
    if page["next"]:
        say(f"For older entries, add --cursor {page['next']}", "dim", err)


@tokens.command("create")
def create_token(
    name: str,
    scope: Annotated[list[str], typer.Option(help="read, ingest, respond or admin. May be given more than once.")],
    lifetime: Annotated[str | None, typer.Option(help="As in 90d. By default, until it is revoked.")] = None,
    url: Url = None,
    stack: Stack = None,
) -> None:
    """Print a new token."""
    say(connect(url, stack).post("tokens", body={"name": name, "scopes": scope, "lifetime": lifetime})["token"])
    say("Save it now: it cannot be shown again.", "dim", err)


@tokens.command("list")
def list_tokens(as_json: AsJson = False, url: Url = None, stack: Stack = None) -> None:
    """List tokens, without their secrets."""
    page = connect(url, stack).get("tokens")
    if as_json:
        print_json(page)
    else:
        for token in page["items"]:
            expiry = f"until {token['expires_at'][:10]}" if token["expires_at"] else "until revoked"
            use = f"last used {token['last_used_at'][:16]}Z" if token.get("last_used_at") else "no use recorded"
            say(f"{token['id']}  {token['name']}  {','.join(token['scopes'])}  {expiry}  {use}")


@tokens.command("revoke")
def revoke_token(name_or_id: str, url: Url = None, stack: Stack = None) -> None:
    """Revoke a token by its id, or all tokens with a name."""
    connect(url, stack).delete("tokens", name_or_id)
    say(f"Revoked {name_or_id}.")


@users.command("add")
def add_user(email: str, stack: DeployedStack, role: RoleOption = "admin") -> None:
    """Invite someone. They are emailed a temporary password."""
    from roundsman_cli import user_pool

    with _recorded(stack, "add user", email, f"as {role}"):
        user_pool.add(stack, email, role)
    say(f"Invited {email} as {role}.")


@users.command("role")
def set_role(email: str, role: Role, stack: DeployedStack) -> None:
    """Change someone's role, and end their sessions so that it applies at once."""
    from roundsman.settings import settings
    from roundsman_cli import user_pool

    with _recorded(stack, "set role", email, f"as {role}") as client:
        if email.lower() == settings().owner.lower() and role != "admin":
            raise UserError(f"{email} is the stack's Email, and is always an admin. Change that parameter first.")
        user_pool.set_role(stack, email, role)
    _end_sessions(client, email)
    say(f"{email} now has the {role} role.")


@users.command("list")
def list_users(stack: DeployedStack, as_json: AsJson = False) -> None:
    """List the users who may sign in."""
    from roundsman_cli import user_pool

    found = user_pool.members(stack)
    if as_json:
        print_json({"items": found, "next": None})
    else:
        say("\n".join(f"{user['email']}  {user['status']}  {user['role']}" for user in found) or "No users.")


@users.command("remove")
def remove_user(email: str, stack: DeployedStack) -> None:
    """Remove someone, and end their sessions."""
    from roundsman_cli import user_pool

    with _recorded(stack, "remove user", email) as client:
        user_pool.remove(stack, email)
    _end_sessions(client, email)
    say(f"Removed {email}.")


@contextmanager
def _recorded(stack: str, action: str, email: str, *details: str) -> Iterator[Client]:
    """These changes go to Cognito and not through the API, so they are added to the audit log from here."""
    from roundsman.audit import recording
    from roundsman_cli.deployed import caller_name, on_aws

    client = connect(None, stack)
    with on_aws(action), recording(caller_name(), action, email) as entry:
        entry.details += details
        yield client


def _end_sessions(client: Client, email: str) -> None:
    with suppress(NotFoundError):
        client.delete("sessions", email.lower())
