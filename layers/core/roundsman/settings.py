"""The environment that `template.yaml` gives every function."""

import os
from datetime import timedelta
from functools import lru_cache
from pathlib import Path
from typing import Literal

from pydantic import AliasChoices, ConfigDict, Field, PositiveInt, ValidationError

from roundsman.domain.values import Value
from roundsman.errors import UserError

_DAILY_CAP_ALIAS = "TARES_AGENT_DAILY_CAP"


def _variable(field: str) -> str:
    return f"ROUNDSMAN_{field.upper()}"


class Settings(Value):
    model_config = ConfigDict(alias_generator=_variable)

    stack_name: str
    account_id: str
    region: str
    catalog_table: str
    runs_table: str
    limits_table: str
    events_table: str
    snapshot_bucket: str
    state_machine_arn: str
    topic_arn: str
    public_url: str
    secret_prefix: str
    starter_catalog: Path
    model: str
    agent_daily_cap: PositiveInt = Field(
        50, validation_alias=AliasChoices("ROUNDSMAN_AGENT_DAILY_CAP", _DAILY_CAP_ALIAS)
    )
    run_retention_days: PositiveInt = 90
    event_retention_days: PositiveInt = 14
    quiet_trial: bool = False
    other_accounts: str = ""
    stack_id: str = ""
    brief_function: str = ""
    round_function: str = ""
    deliver_function: str = ""
    oidc_issuer: str = ""
    oidc_client_id: str = ""
    oidc_secret_name: str = ""
    oidc_allow: str = ""
    oidc_responders: str = ""
    oidc_viewers: str = ""
    owner: str = ""
    user_pool_id: str = ""
    lock_catalog: str = ""

    @property
    def run_retention(self) -> timedelta:
        return timedelta(days=self.run_retention_days)


_VARIABLES = (*map(_variable, Settings.model_fields), _DAILY_CAP_ALIAS)


def settings() -> Settings:
    """The environment as it is now, since one process may run several local stacks in turn."""
    return _validated(*map(os.environ.get, _VARIABLES))


def table_name(table: Literal["catalog", "runs", "limits", "events"]) -> str:
    """Every request to DynamoDB needs one, and `settings` would look up all the other variables too."""
    return os.environ[_variable(f"{table}_table")]


@lru_cache(maxsize=1)
def _validated(*values: str | None) -> Settings:
    given = {name: value for name, value in zip(_VARIABLES, values, strict=True) if value}
    try:
        return Settings.model_validate(given)
    except ValidationError as error:
        name = str(error.errors()[0]["loc"][0])
        if name not in given:  # A missing variable is a bug in the template, not a user error.
            raise
        # Only switches and counts can be wrong: all else is text.
        valid = "true or false" if error.errors()[0]["type"] == "bool_parsing" else "a whole number from 1"
        raise UserError(f"{name} cannot be {given[name]!r}. Set it to {valid}, or unset it.") from None
