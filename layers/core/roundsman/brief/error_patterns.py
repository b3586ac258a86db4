"""The log templates by which an incident is known again, even on another entity."""

from roundsman.logs.levels import FAILURE_WORDS, LEVEL_NAMES, Severity
from roundsman.logs.patterns import Pattern
from roundsman.logs.templates import readable
from roundsman.ranking.signal import STANDS_OUT, SignalKind
from roundsman.ranking.suspects import Ranking

_MAX_PATTERNS = 5
_MAX_LENGTH = 200
_MIN_SPECIFIC_WORDS = 2
# Any fault at all is reported in these words: "upstream request timed out", "Internal Server Error".
_COMMON = (
    "a after an and are as at be been but by can could did during for from had has have in is it no not of on or out "
    "please t the this to too try again later was were when while will with "
    "api app application backend bad body call called calling caller client closed code completed connect connecting "
    "connection context deadline delete duration err errors exit exited gateway get handle handler handling header "
    "host http https id internal invalid invoke job level line logger main many message method ms msg name occurred "
    "operation patch path peer post process processing put read reading reason received recent last most request "
    "requestid requests reset response retry retrying returned rpc desc runtime second seconds server service "
    "status task tcp dial temporarily thread time timestamp trace ts type uncaught unhandled unknown upstream url "
    "something went wrong canceled cancelled check health probe liveness readiness socket hang up "
    "before disconnect headers termination java lang net io econnrefused econnreset etimedout "
    "null nil none undefined pointer properties property object attribute nullpointerexception typeerror "
    "transport closing memory address dereference broken pipe brokenpipeerror errno signal killed "
    "lambda function exceptions connectionerror max retries segmentation fault core dumped back-off restarting "
    "container system threading tasks taskcanceledexception"
)
_GENERIC = frozenset(_COMMON.split()) | FAILURE_WORDS | frozenset(LEVEL_NAMES)


def error_patterns(ranking: Ranking) -> tuple[str, ...]:
    """Of the new errors that bear on the focus, the strongest first, without those that any fault would cause."""
    involved = {entity for suspect in ranking.suspects for entity in suspect.path}
    templates = (
        _template(signal.pattern)
        for signal in ranking.weights
        if signal.source is SignalKind.LOG and signal.pattern and signal.pattern.severity >= Severity.ERROR
        if signal.strength >= STANDS_OUT and signal.entity in involved
    )
    return tuple(dict.fromkeys(filter(_is_specific, templates)))[:_MAX_PATTERNS]


def _template(pattern: Pattern) -> str:
    """The words that all its variants share. The others are values, such as users' names."""
    first, *others = (variant.words for variant in pattern.variants)
    shared = set(first).intersection(*others)
    return readable(word for word in first if word in shared)[:_MAX_LENGTH]


def _is_specific(template: str) -> bool:
    return len({word for word in template.split() if len(word) > 1} - _GENERIC) >= _MIN_SPECIFIC_WORDS
