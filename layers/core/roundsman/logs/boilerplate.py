"""The boilerplate of a log line: the time, host, ids and other fields around what it has to say."""

import re
from collections import Counter
from collections.abc import Callable, Iterable
from itertools import islice

from roundsman.startup import lazy_regex

# Boilerplate is looked for in this much of a line.
_READ = 1000
_FEWEST_SAMPLES, _MOST_SAMPLES = 5, 60
_STAMPS = lazy_regex(
    r"^\[?(?:\d{4}[-/]\d\d[-/]\d\d[T ])?\d\d:\d\d:\d\d[\d.,:+Z-]{0,16}\]?\s+(?:[0-9a-f-]{36}\s)?"
    r"""|(?<![\w.-])"?(?:@?time(?:stamp)?|ts|(?:trace|span|req(?:uest)?)[_.-]?id)"?(?:=|: ?)"""
    r"""(?:"[\w:.+ -]{8,40}"|[\w:.+-]{8,40})(?:, ?| |(?=}|$))""",
    re.IGNORECASE,
)
_MESSAGE = lazy_regex(r'(?<![^\s{,])(?:"(?:msg|message)": ?|(?:msg|message)=)"((?:[^"\\]|\\.)++)",? ?')
# A field of JSON or logfmt with no space in its value, a word in brackets, or the level of an ordinary line.
_FIELD = lazy_regex(
    r"""(?<![^\s{,])(?:(?P<json>"[\w.@-]{1,40}"): ?(?:"[^"\\ ]{0,80}"|[\w.-]{1,40})(?:, ?|(?=}))"""
    r"""|(?P<logfmt>[\w.-]{1,40})=(?:"[^"\\ ]{0,80}"|[^\s"]{1,80})(?: |$)|\[[\w.:/ -]{1,60}\] |INFO\s+)"""
)
_LEVEL_KEY = lazy_regex(r"(?i)level|severity|lvl")
_OF_AN_ERROR = lazy_regex(r"(?i)^\W?(?:err|exc|reason|status|code)")
_ID = lazy_regex(r"\d(?:[a-f]|-\w)|[a-z]-?\d")
_EMPTIED = lazy_regex(r'"[\w.@-]{1,40}": ?\{\},? ?')
_LEVELS = "TRACE|DEBUG|INFO|NOTICE|LOG|WARN(?:ING)?|ERROR|SEVERE|FATAL|CRITICAL|PANIC|DBG|INF|WRN|ERR|FTL"
# A logger's prefix opens with a time or a level, and goes on with any of its other parts.
_PREFIX_START = (
    r"[A-Z][a-z]{2} [ \d]\d \d\d:\d\d:\d\d [\w.-]+ [\w./-]+(?:\[\d+\])?:(?=\s)"  # syslog
    r"|\[(?:[A-Z][a-z]{2} ){2}[ \d]\d [\d:.]+ \d{4}\]"  # Apache
    r"|\d+:[MSCX] \d\d [A-Z][a-z]{2} \d{4} [\d:.]+ [.*#-]"  # Redis
    r"|\[(?=[a-f-]*\d)[0-9a-f-]{5,36}\](?=\s|$)"  # Rails' request tag
    r"|(?:[DIWEF], )?\[?(?:\d{4}[-/]\d\d[-/]\d\d[T ]|[IWEF]\d{4} |[A-Z][a-z]{2} [ \d]\d )?\d\d:\d\d:\d\d[\d.,:+Z-]*"
    rf"(?: (?:#\d+|[+-]\d\d:?\d\d|{_LEVELS})(?=\])| [+-]\d\d:?\d\d| UTC(?::\S*\]:)?)?\]?"
    rf"|(?:{_LEVELS})(?::[\w.]+:|:|(?=\s|$))|\[(?i:{_LEVELS}) ?\]:?|(?:fail|crit|warn|info): \S+\[\d+\]|RequestId: \S+"
)
_PREFIX_PART = (
    r"\[[^\[\]]{0,100}\]:?(?=\s)|[0-9a-f-]{36}(?=\s)|\d+(?= +(?:---|\[|\S+:\d+\]))|[-|:]{1,3}(?=\s)"
    rf"|\d+#\d+:(?: \*\d+)?|[a-z]+\.(?:{_LEVELS}):"  # nginx; Monolog
    r"|(?:Trace|Span)ID: \w*|\S+\.(?:go|py|rs):\d+[]:]?|Invoke Error|(?:error|warn|info)(?::|(?=\t))"
    r"|(?![\w.$:]*(?:Error|Exception)\b)(?:[\w$]+(?:(?:\.|::)[\w$]+)+(?:#\d+|(?= +[:-] ))"
    r"|\w+(?:::\w+)+:|\w+(?= - [A-Z]{4}))"
)
_PREFIX = lazy_regex(rf"\s*(?:{_PREFIX_START})(?:\s*(?:{_PREFIX_START}|{_PREFIX_PART}))*+")


def without_prefix(line: str) -> str:
    """A line of text without the time, level, thread and logger's name before its message."""
    prefix = _PREFIX.match(line, 0, _READ)
    return line[prefix.end() if prefix else 0 :].strip()


def without_stamps(line: str) -> str:
    """A line without its time, which is shown beside it anyway, and without the ids of its request."""
    return _STAMPS.sub("", line[:_READ], count=8) + line[_READ:]


def _message_first(line: str) -> str:
    """A structured line's message, what it says of an error, and then its other fields, so that it can be cut."""
    if not (found := _MESSAGE.search(line, 0, 4 * _READ)):
        return line
    rest, minor = _sifted(
        line[: found.start()] + line[found.end() :], lambda field: not _OF_AN_ERROR.search(_key(field))
    )
    return _joined(found[1], rest, *minor)


def usual_fields(lines: Iterable[str]) -> frozenset[str]:
    """The keys that most of these lines have, and their fields that come more than once."""
    samples = [list(_FIELD.finditer(line, 0, _READ)) for line in islice(lines, _MOST_SAMPLES)]
    keys = Counter(key for fields in samples for key in set(map(_key, fields)))
    usual = {key for key, count in keys.items() if count >= max(_FEWEST_SAMPLES, len(samples) / 2)}
    values = Counter(field[0] for fields in samples for field in fields if _key(field) in usual)
    return frozenset(usual.union(field for field, count in values.items() if count > 1))


def without_usual_fields(line: str, usual: frozenset[str]) -> str:
    """What a line says that its neighbours do not: a usual field goes if it has a usual value, or an id."""

    def says_nothing(field: re.Match[str]) -> bool:
        return field[0] in usual or (_key(field) in usual and _ID.search(field[0], len(_key(field))) is not None)

    rest, _ = _sifted(without_stamps(line), says_nothing)
    return _message_first(rest)


def _key(field: re.Match[str]) -> str:
    """A level is known by its value as well, since a warning is worth showing where info is not."""
    key = field["json"] or field["logfmt"]
    return key if key and not _LEVEL_KEY.search(key) else field[0]


def _sifted(line: str, goes: Callable[[re.Match[str]], bool]) -> tuple[str, list[str]]:
    """The line without some of its fields, and those fields. What is inside its message is no field."""
    message = _MESSAGE.search(line, 0, _READ)
    kept, gone, reached = [], [], 0
    for field in _FIELD.finditer(line, 0, _READ):
        if goes(field) and not (message and message.start() <= field.start() < message.end()):
            kept.append(line[reached : field.start()])
            gone.append(field[0])
            reached = field.end()
    return _EMPTIED.sub("", "".join([*kept, line[reached:]])), gone


def _joined(message: str, rest: str, *minor: str) -> str:
    parts = (part.strip(", ") for part in (rest.strip().removeprefix("{").removesuffix("}"), *minor))
    fields = ", ".join(filter(None, parts))
    return f"{message} ({fields})" if fields else message
