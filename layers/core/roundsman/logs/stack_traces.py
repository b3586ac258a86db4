"""The rows of a stack trace that matter: the exception, its root cause and the application's own frames."""

from collections.abc import Iterator

from roundsman.startup import lazy_regex

PYTHON_HEADER = "Traceback (most recent call last)"
EXCEPTION = lazy_regex(
    r"(?:\s*(?:Caused by: ?|---> |\[cause\]: )|Exception in thread \".{0,80}?\" |Unhandled exception\. |Uncaught |\s*)"
    r"(?P<text>[\w.$]{0,200}(?:Error|Exception|Throwable)(?::|$| \[| \().*|panic: .*|(?<=Caused by: ).+)"
)
FRAME = lazy_regex(
    r"\s*at \S.*[:(]|\s+at \S"  # Java, Node, .NET, Rust
    r'|\s+File "'  # Python
    r"|\s+\S+\.go:\d"
    r"|\s*(?:from )?\S+\.rb:\d+:in [`'][^:]*(?:::[^:]+)*'$"
)
_LIBRARY = lazy_regex(
    r"site-packages|dist-packages|/lib/python|<frozen |/var/(?:runtime|lang)/|node_modules|node:|\(<anonymous>\)"
    r"|/usr/(?:local|lib)/go|/pkg/mod/|/vendor/|/gems/|/lib/ruby/|/rustc/|/\.cargo/"
    r"|at (?:javax?|jakarta|jdk|sun|kotlinx?|scala|reactor|feign|okhttp3|System|Microsoft|Amazon|Npgsql"
    r"|software\.amazon|io\.(?:netty|grpc|micrometer)|com\.(?:sun|zaxxer|mysql|fasterxml|amazonaws|google)"
    r"|org\.(?:springframework|apache|hibernate|eclipse|postgresql))\."
)
_MAX_CAUSES = 4


def exceptions(rows: list[str]) -> list[int]:
    """The rows that name an exception, from the outermost to the root cause."""
    found, is_python, in_frames = [], False, False
    for index, row in enumerate(rows):
        if row.startswith(PYTHON_HEADER):
            is_python = in_frames = True
        elif in_frames:
            if not row[:1].isspace():
                found.append(index)
                in_frames = False
        elif EXCEPTION.match(row) or (index and "panicked at " in rows[index - 1] and rows[index - 1].endswith(":")):
            found.append(index)
    return found[::-1] if is_python else found  # Python prints the cause first.


def exception_text(row: str) -> str:
    return found["text"] if (found := EXCEPTION.match(row)) else row.strip()


def by_importance(rows: list[str]) -> list[int]:
    """The index of every row that is worth quoting, the most useful first."""
    thrown = exceptions(rows)
    anchors = [*thrown[-1:], *thrown[:1], *thrown[-_MAX_CAUSES:]] or [0]
    is_python = any(row.startswith(PYTHON_HEADER) for row in rows)
    own = [index for index, row in enumerate(rows) if FRAME.match(row) and not _LIBRARY.search(row)]

    def distance(index: int, anchor: int) -> int:
        # Python's frames precede the exception, except on Lambda, where the innermost is still the last.
        if is_python:
            return ((anchor or len(rows)) - index) % (len(rows) + 1)
        return (index - anchor) % len(rows)

    def with_source(index: int) -> Iterator[int]:
        yield index
        if ".go:" in rows[index] and index:
            yield index - 1
        elif is_python and index + 1 < len(rows):
            yield index + 1

    nearest_own = [min(own, key=lambda index: distance(index, anchor)) for anchor in anchors if own]
    nearest = sorted(range(len(rows)), key=lambda index: min(distance(index, anchor) for anchor in anchors))
    is_own = set(own).__contains__
    frames = [row for index in (*nearest_own, *filter(is_own, nearest)) for row in with_source(index)]
    return list(dict.fromkeys([0, *anchors[:2], *nearest_own[:1], *anchors, *frames[:12], *nearest]))
