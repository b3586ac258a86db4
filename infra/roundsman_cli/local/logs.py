"""Keeps what the functions and the emulator log off the terminal."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from logging.handlers import RotatingFileHandler
from pathlib import Path

_MAX_BYTES = 20_000_000  # With the one older file that is kept, the log stays under 40 MB.
_SOURCES = ("moto", "werkzeug", "roundsman_cli.local")


class _Sink:
    """The stream that loggers write to. They outlive a stack, so it stays and its file changes."""

    file: logging.Handler | None = None

    def write(self, text: str) -> None:
        if file := self.file:
            file.handle(logging.makeLogRecord({"msg": text.rstrip("\n")}))

    def flush(self) -> None:
        """The file is flushed on each write."""


class _PrivateFile(RotatingFileHandler):
    def _open(self):  # type: ignore[no-untyped-def]
        Path(self.baseFilename).touch(0o600)
        return super()._open()

    def shouldRollover(self, record: logging.LogRecord) -> bool:  # noqa: N802
        """The inherited one makes four system calls for each line."""
        return self.stream is not None and self.stream.tell() + len(record.msg) >= self.maxBytes


_sink = _Sink()


@contextmanager
def writing_to(folder: Path | None) -> Iterator[None]:
    """Log to `stack.log` in `folder`, or nowhere."""
    handler = logging.StreamHandler(_sink)
    handler.setFormatter(logging.Formatter("%(asctime)s %(levelname)s %(message)s"))
    # moto reports each failed task once for every layer of its interpreter, which adds nothing to our one report.
    logging.getLogger("moto.stepfunctions").setLevel(logging.CRITICAL)
    file = _PrivateFile(folder / "stack.log", maxBytes=_MAX_BYTES, backupCount=1, encoding="utf-8") if folder else None
    _sink.file = file
    capture_powertools()
    for source in _SOURCES:
        logging.getLogger(source).addHandler(handler)
    try:
        yield
    finally:
        for source in _SOURCES:
            logging.getLogger(source).removeHandler(handler)
        _sink.file = None
        if file:
            file.close()


def capture_powertools() -> None:
    """Powertools gives each of its loggers, which it marks with `init`, a handler that writes to stdout."""
    for logger in list(logging.root.manager.loggerDict.values()):
        if isinstance(logger, logging.Logger) and hasattr(logger, "init"):
            for handler in logger.handlers:
                if type(handler) is logging.StreamHandler:
                    handler.stream = _sink
