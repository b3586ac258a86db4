"""Removes what was put around a line on its way here: a shipper's envelope, and a terminal's colour codes."""

import json
from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import Any, NamedTuple

from roundsman.domain.events import MAX_MESSAGE, Log
from roundsman.logs.structured import json_object
from roundsman.startup import lazy_regex

# As a terminal gets them, as JSON escapes them, and as rsyslog does.
_COLOUR = lazy_regex(r"(?:\x1b|(?<!\\)\\u001[bB]|#033)\[[\d;]{0,40}[mK]")
_CRI = lazy_regex(r"\d{4}-\d\d-\d\dT[\d:.+Z-]{9,26} (stdout|stderr) ([FP])(?: |$)")
_MAY_BE_ENVELOPE = lazy_regex(r'"(?:log|logtag|kubernetes|container_id|ecs_cluster)"')
_SHIPPER_KEYS = frozenset({"kubernetes", "logtag", "container_id", "ecs_cluster"})
_TIME_KEYS = frozenset({"time", "date", "timestamp", "@timestamp"})
_METADATA_KEYS = _SHIPPER_KEYS | {
    *("stream", "source", "_p", "tag", "attrs", "docker", "container_name", "az", "ec2_instance_id"),
    *("ecs_task_arn", "ecs_task_definition", "partial_message", "partial_id", "partial_ordinal", "partial_last"),
}
_LINE_KEYS = frozenset({"log", "log_processed", "message", "data"})
_DOCKER_SPLITS_AT = 16_384
_MAX_NESTING = 8


class _Content(NamedTuple):
    text: str
    writer: str
    """The container and its stdout or stderr, as far as the envelope says."""
    is_partial: bool


def unwrapped(logs: Iterable[Log]) -> Iterator[Log]:
    """One entity's lines as the application wrote them. Parts of a split line are joined, and blank lines dropped."""
    partial: dict[str | None, Log] = {}
    for log in logs:
        text, stream, is_partial = log.message, log.stream, False
        for _ in range(_MAX_NESTING):
            if (content := _open(text)) is None:
                break
            text, is_partial = content.text, content.is_partial
            stream = f"{stream or ''} {content.writer}".strip() or None
            if start := partial.pop(stream, None):
                if len(start.message) + len(text) > MAX_MESSAGE:
                    yield start
                else:
                    log, text = start, start.message + text
            if is_partial:
                partial[stream] = replace(log, message=text, stream=stream)
                break
        if not is_partial and (text := _plain(text)):
            yield (
                log
                if text == log.message
                else Log(log.time, log.entity, text, log.trace_id, scope=log.scope, stream=stream)
            )
    yield from (replace(log, message=text) for log in partial.values() if (text := _plain(log.message)))


def _plain(text: str) -> str:
    if "\x1b" in text or "\\u001" in text or "#033" in text:
        text = _COLOUR.sub("", text)
    return text.rstrip()


def _open(text: str) -> _Content | None:
    if not text.startswith("{"):
        cri = _CRI.match(text)
        return _Content(text[cri.end() :].removesuffix("\n"), cri[1], cri[2] == "P") if cri else None
    if not _MAY_BE_ENVELOPE.search(text) or (record := json_object(text)) is None:
        return None
    own = record.keys() - _METADATA_KEYS - _TIME_KEYS
    is_shipped = not _SHIPPER_KEYS.isdisjoint(record)
    if isinstance(record.get("log"), str) and (is_shipped or own == {"log"}):
        line = record["log"]
    elif is_shipped and len(own) == 1 and own <= _LINE_KEYS:
        line = record[own.pop()]
    elif isinstance(record.get("kubernetes"), dict) or "ecs_task_arn" in record:
        # The shipper parsed the line, and put its own fields among the application's.
        line = {key: value for key, value in record.items() if key not in _METADATA_KEYS}
    else:
        return None
    if not isinstance(line, str):
        line = json.dumps(line, ensure_ascii=False, separators=(",", ":"))
    return _Content(line, _writer(record), _is_partial(record, line))


def _writer(record: dict[str, Any]) -> str:
    pod = record.get("kubernetes")
    container = f"{pod.get('pod_name')}/{pod.get('container_name')}" if isinstance(pod, dict) else None
    return f"{container or record.get('container_id', '')} {record.get('stream') or record.get('source', '')}".strip()


def _is_partial(record: dict[str, Any], line: str) -> bool:
    if "partial_last" in record:
        return str(record["partial_last"]).lower() == "false"
    if tag := record.get("_p") or record.get("logtag"):
        return bool(tag == "P")
    return not line.endswith("\n") and len(line.encode(errors="replace")) == _DOCKER_SPLITS_AT
