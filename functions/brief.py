"""The Brief and Group states, a schedule's check for changes, and the same work for the API and the doctor."""

from typing import Any

from roundsman.startup import loading

with loading():
    from aws_lambda_powertools.utilities.typing import LambdaContext

    from roundsman.catalog import stored
    from roundsman.domain.checks import as_answer
    from roundsman.domain.focus import Focus
    from roundsman.runs.checks.accounts import check_accounts
    from roundsman.runs.checks.evidence import check_evidence, check_mcp_servers
    from roundsman.runs.checks.sources import check_sources
    from roundsman.runs.incidents.waiting import group_and_start
    from roundsman.runs.loop.briefing import brief_run, check_quiet
    from roundsman.runs.previews import PREVIEWS
    from roundsman.telemetry import logged


def handler(event: dict[str, Any], context: LambdaContext) -> dict[str, Any]:
    if event.get("check") == "accounts":
        return as_answer(check_accounts())
    if event.get("check") == "sources":
        return as_answer(check_sources(event.get("name")))
    if event.get("check") == "mcp_servers":
        return as_answer(check_mcp_servers(event.get("name")))
    if event.get("check"):
        return as_answer(check_evidence())
    if "preview" in event:
        preview, focus = PREVIEWS[event["preview"]], Focus.model_validate(event["focus"])
        return preview(focus, stored.load(), **event["options"]).model_dump(mode="json")
    if "lease" in event:
        group_and_start(event["lease"])
        return event
    if "if_changed" in event:
        return {"quiet": check_quiet(event["run_id"], Focus.model_validate(event["if_changed"]))}
    return logged("Briefed", brief_run(event["run_id"]).progress())
