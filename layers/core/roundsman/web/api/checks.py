"""The checks of `roundsman doctor`."""

from typing import Literal

from roundsman.catalog import stored
from roundsman.catalog.schema import SECTIONS
from roundsman.domain.checks import Check
from roundsman.errors import NotFoundError, UserError
from roundsman.runs.checks.schedules import check_schedules
from roundsman.settings import settings
from roundsman.web.api.schemas import Page
from roundsman.web.functions import FunctionError, invoke
from roundsman.web.routing import route

_QUIET_TRIAL = Check(
    name="trial",
    ok=True,
    detail="This is a quiet trial: nobody is sent anything. To end it, set QuietTrial to false or drop --quiet-trial.",
)


@route("POST", "/api/checks/<subject>", scope="admin")
def run_check(
    subject: Literal["trial", "models", "evidence", "sources", "accounts", "schedules", "destinations", "mcp_servers"],
    name: str | None = None,
) -> Page[Check]:
    """Try one part of the stack. `models` calls each model once, and `destinations` sends each a test message.

    `name` narrows `destinations`, `sources` or `mcp_servers` to one entry.
    """
    if name and subject not in SECTIONS:
        raise UserError(f"{subject} is checked as a whole. Leave out name.")
    if name and not stored.current().entry(subject, name):
        raise NotFoundError(f"There is no {name} in {subject}. The catalog lists those that can be tested.")
    if subject == "trial":
        return Page(items=[_QUIET_TRIAL] if settings().quiet_trial else [])
    if subject == "schedules":
        return Page(items=check_schedules())
    functions = {
        "models": settings().round_function,
        "evidence": settings().brief_function,
        "sources": settings().brief_function,
        "accounts": settings().brief_function,
        "mcp_servers": settings().brief_function,
        "destinations": settings().deliver_function,
    }
    try:
        result = invoke(functions[subject], {"check": subject, "name": name})
    except FunctionError as error:
        return Page(items=[Check(name=subject, ok=False, detail=str(error))])
    return Page(items=[Check.model_validate(item) for item in result["checks"]])
