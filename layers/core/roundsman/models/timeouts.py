"""How long a model call may take, and how many times it may run out of time before its run fails.

Replies are not streamed, so a model that hangs looks like one that is slow. The last attempt therefore always gets
all the time that a round has.
"""

from roundsman.models.connection import CALL_SECONDS, is_self_hosted

# A provider's own service is well inside both when it is healthy.
_FIRST_TOKEN_SECONDS = 20
_TOKENS_A_SECOND = 50
# A model on a CPU may spend a whole attempt reading the prompt, which its server then has cached for the next.
_SELF_HOSTED_ATTEMPTS = 3


def attempt_seconds(model: str, max_tokens: int) -> tuple[float, ...]:
    """The time allowed to each attempt at one call."""
    if is_self_hosted(model):
        return (CALL_SECONDS,) * _SELF_HOSTED_ATTEMPTS
    return min(_FIRST_TOKEN_SECONDS + max_tokens / _TOKENS_A_SECOND, CALL_SECONDS), CALL_SECONDS
