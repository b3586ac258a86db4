"""Common words in logs: those of a failed call, of a change, and of a setting."""

from roundsman.logs.levels import FAILURE_WORDS, LEVEL_NAMES
from roundsman.startup import lazy_regex


def _listed(words: str) -> frozenset[str]:
    return frozenset(words.split())


_OF_A_CALL = lazy_regex(
    r"(?i)upstream|downstream|backend|dependency|gateway time|bad gateway|connect|refused|unreachable|unavailable"
    r"|time[d ]{0,2}out|deadline|circuit|no such host|(?<![\w.:-])50[234]\b"
)
CHANGE_WORDS = _listed(
    "set changed change changing updated switched switching enabled disabled disabling applied reloaded rotated "
    "deployed deploying deploy rollout rollback upgraded downgraded migrated migration reduced lowered raised "
    "increased decreased resized scaled removed deleted dropped revoked expired paused stopped suspended promoted "
    "failover fallback falling override overridden now draining evicted detached locked replaced retired reconfigured "
    "turned was"
)
"""How a line says that something is no longer as it was."""
SETTING_WORDS = _listed(
    "config configuration setting flag feature toggle env parameter version revision build release image schema "
    "migration index column pool size max min limit quota rate capacity concurrency workers threads replicas heap "
    "memory timeout deadline ttl retries cache certificate cert tls key secret credentials password token policy role "
    "permission dns resolver endpoint host route routing traffic proxy firewall primary replica region zone connection "
    "connections"
)
"""The things whose change can break a service."""
TELLING_WORDS = FAILURE_WORDS | CHANGE_WORDS | frozenset(LEVEL_NAMES) | frozenset("123456")


def speaks_of_a_call(error: str) -> bool:
    """Whether an error says that something else did not answer, as opposed to a fault in the entity's own code."""
    return _OF_A_CALL.search(error) is not None
