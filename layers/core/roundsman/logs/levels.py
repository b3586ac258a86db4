"""How severe a log line is, by its level field or by its text.

The search of a busy log group is built from the public tables here, so that it finds what these rules call an error.
"""

from enum import IntEnum

from roundsman.startup import lazy_regex


class Severity(IntEnum):
    INFO = 0
    WARNING = 1
    ERROR = 2
    FATAL = 3


LEVEL_NAMES = {
    **dict.fromkeys(("trace", "debug", "dbg", "info", "inf", "information", "notice"), Severity.INFO),
    **dict.fromkeys(("warn", "wrn", "warning"), Severity.WARNING),
    **dict.fromkeys(("error", "err", "severe"), Severity.ERROR),
    **dict.fromkeys(("fatal", "ftl", "critical", "crit", "emerg", "panic"), Severity.FATAL),
}
"""Names that are a level wherever they stand as one: in capitals, in brackets or in a level field."""
LEVEL_VALUES = {
    **LEVEL_NAMES,
    # Names that are a level only in a level field.
    **dict.fromkeys(("verbose", "vrb", "trc", "trce", "dbug", "fine", "finer", "finest", "config"), Severity.INFO),
    **dict.fromkeys(("log", "http", "silly", "informational", "success", "i", "d"), Severity.INFO),
    **dict.fromkeys(("detail", "hint", "statement", "context", "note", "system"), Severity.INFO),
    "w": Severity.WARNING,
    **dict.fromkeys(("fail", "eror", "erro", "exception", "dpanic", "e"), Severity.ERROR),
    **dict.fromkeys(("alert", "emergency", "fata", "pani", "f"), Severity.FATAL),
    # Syslog and GELF. 0 to 2 are left out: they are the worst in syslog, and the mildest in logr and .NET.
    "3": Severity.ERROR,
    "4": Severity.WARNING,
    **dict.fromkeys(("5", "6", "7"), Severity.INFO),
    # Pino and Bunyan.
    **dict.fromkeys(("10", "20", "30"), Severity.INFO),
    "40": Severity.WARNING,
    "50": Severity.ERROR,
    "60": Severity.FATAL,
    # Monolog.
    **dict.fromkeys(("100", "200", "250"), Severity.INFO),
    "300": Severity.WARNING,
    "400": Severity.ERROR,
    **dict.fromkeys(("500", "550", "600"), Severity.FATAL),
    # Logback and Log4j 1.
    **dict.fromkeys(("5000", "10000", "20000"), Severity.INFO),
    "30000": Severity.WARNING,
    "40000": Severity.ERROR,
    "50000": Severity.FATAL,
}
"""What a level field may hold."""

_FAILURE_WORDS = (
    "error exception traceback fail failed failing failure timeout timed refused denied unavailable unreachable unable "
    "cannot rejected throttled throttling exceeded exhausted deadlock unhealthy aborted unauthorized forbidden "
    "overloaded unexpected"
)
FAILURE_WORDS = frozenset(_FAILURE_WORDS.split())
FAILURE_PHRASES = ("could not", "can't", "too many", "no such", "does not exist")
ERROR_CODES = ("ECONN", "ENOTFOUND", "ETIMEDOUT", "EPIPE", "EACCES", "EMFILE", "ENOSPC", "EHOSTUNREACH", "EADDRINUSE")
CRASH_PHRASES = (
    *("out of memory", "oom kill", "segmentation fault", "sigsegv", "sigkill", "crash loop", "no space left"),
    *("panic:", "panicked at", "essential container", "was terminated by signal"),
)
"""In any case. A space stands for a space, a hyphen or nothing, as in `OOMKilled`."""
HTTP_METHODS = ("GET", "POST", "PUT", "PATCH", "DELETE")
STATUS_LABELS = ("status", "Status", "code", "Code", "HTTP", "returned", "responded")

_NAMES = "|".join(LEVEL_NAMES)
# The first match in a line is its level. Each group captures a key of LEVEL_VALUES.
_LEVEL = lazy_regex(
    rf"""(?i:(?:level|severity|lvl|levelname)\\?["']?\s?[:=]\s?\\?["']?({_NAMES}|[1-6]0)\b)"""
    rf"|\b({_NAMES.upper()})\b"
    rf"|(?i:\[(?:\w+:)?({_NAMES})\]|^({_NAMES}):|\t({_NAMES})\t)"  # nginx and Apache; npm and Winston; zap
    r"|^([IWEF])(?=\d{4} \d\d:)"  # glog and klog
    r"|^(ERRO|FATA|PANI)\[|^(fail|dbug|trce): "  # logrus; .NET
    r"|\b(LOG|DETAIL|HINT|STATEMENT|CONTEXT):  |\[(Note|System)\]"  # PostgreSQL; MySQL
)
# Most characters begin no match, and one look at the first is much quicker than trying each alternative.
_STATUS_INITIALS = "".join(sorted({word[0] for word in (*STATUS_LABELS, *HTTP_METHODS, "level")}))
STATUS = lazy_regex(
    rf"""(?=[{_STATUS_INITIALS}])(?:(?:HTTP/\d(?:\.\d)?|{"|".join(STATUS_LABELS)})\\?["':= ]{{1,4}}([1-5]\d\d)\b"""
    rf"""|(?:{"|".join(HTTP_METHODS)}) \S{{1,200}} (?:-> )?([1-5]\d\d)\b|level": ?([1-6]0)\b)"""
)
"""An HTTP status or a numbered level: the two numbers that change what a line means."""
_FAILURE = lazy_regex(
    # `0 failed`, `error=null`, `timeout=30`, `"timeout": 30` and `GET /error` report no failure.
    rf"(?i:\b(?<![/=])(?<!\b0 )(?<!no )(?:{'|'.join(sorted(FAILURE_WORDS))})\b"
    r"""(?!["']?\s?[:=]\s?(?:null|nil|none|false|0\b|""))(?<!timeout(?==|"\s?:))"""
    rf"|\b(?:{'|'.join(FAILURE_PHRASES)})\b|\b(?:status|result|outcome)=(?:error|timeout|fail(?:ed|ure)?)\b)"
    rf"|[A-Za-z](?:Error|Exception)\b|\b(?:{'|'.join(ERROR_CODES)})"
)
_CRASH = lazy_regex(
    rf"(?i)(?<![a-z](?=oom))(?:{'|'.join(CRASH_PHRASES).replace(' ', '[ -]?')})"
    r"|exit(?:ed)?(?: with)?[ _]?(?:code|status)\W{1,3}[1-9]"
)
# Every match of _FAILURE or _CRASH holds one of these in lower case. Looking for them is several times quicker.
_TROUBLE_HINT = lazy_regex(
    "|".join(
        hint.lower()
        for hint in (*FAILURE_WORDS, *FAILURE_PHRASES, *ERROR_CODES, *(each.split()[0] for each in CRASH_PHRASES))
    )
    + "|exit"
)
# A supervisor reports these at info level, since it is well itself.
_DEATH = lazy_regex(r"(?i)killed|segmentation fault|crashloop|by signal (?:6|9|11)\b|(?:code|status)\W{1,3}13[479]\b")


def severity_of_level(value: object) -> Severity | None:
    """The severity that a parsed level field states, as a name or a number. None if it is no known level."""
    return LEVEL_VALUES.get(str(value).strip().lower()) if isinstance(value, str | int) else None


def severity_of(message: str) -> Severity:
    """By the line's own level if it has one. Its words can raise that, but make no error of a line that denies it."""
    stated = severity_of_level(named[named.lastindex or 0]) if (named := _LEVEL.search(message)) else None
    status = next((code for found in STATUS.finditer(message) if (code := found[1] or found[2])), "")
    may_be_trouble = not message.isascii() or _TROUBLE_HINT.search(message.lower())
    if may_be_trouble and _CRASH.search(message):
        return Severity.WARNING if stated is Severity.INFO and not _DEATH.search(message) else Severity.FATAL
    if status.startswith("5"):
        return max(stated or Severity.INFO, Severity.ERROR)
    if stated:
        return stated
    if may_be_trouble and _FAILURE.search(message):
        return Severity.ERROR if stated is None else Severity.WARNING
    return Severity.WARNING if status.startswith("4") else Severity.INFO
