"""The checks of `roundsman doctor`."""

from typing import Literal

from roundsman.domain.checks import Check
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
    subject: Literal["trial", "models", "evidence", "sources", "accounts", "schedules", "destinations"],
) -> Page[Check]:
    """Try one part of the stack. `models` calls each model once, and `destinations` sends each a test message."""
    if subject == "trial":
        return Page(items=[_QUIET_TRIAL] if settings().quiet_trial else [])
    if subject == "schedules":
        return Page(items=check_schedules())
    functions = {
        "models": settings().round_function,
        "evidence": settings().brief_function,
        "sources": settings().brief_function,
        "accounts": settings().brief_function,
        "destinations": settings().deliver_function,
    }
    try:
        result = invoke(functions[subject], {"check": subject})
    except FunctionError as error:
        return Page(items=[Check(name=subject, ok=False, detail=str(error))])
    return Page(items=[Check.model_validate(item) for item in result["checks"]])
