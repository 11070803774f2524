"""Logs go to standard error, and never hold a document's text."""

import logging
import sys
import threading
import traceback
from datetime import UTC, datetime
from typing import Any

import orjson

from schemas.settings import LogFormat

_QUIET_SECONDS = 10


class _NoRepeats(logging.Filter):
    """During an outage, clients say the same thing many times a second."""

    def __init__(self) -> None:
        self._said: set[str] = set()
        self._until = 0.0

    def filter(self, record: logging.LogRecord) -> bool:
        if record.name.startswith("worker.bundles") and record.levelno == logging.INFO:
            return True  # A quick rollback loads the same versions again, and must be told.
        if record.created > self._until:
            self._said, self._until = set(), record.created + _QUIET_SECONDS
        # A library's message is known by its template, since the details change with every try.
        message = record.getMessage() if record.name.startswith("worker") else str(record.msg)
        is_new = message not in self._said
        self._said.add(message)
        return is_new


class _Text(logging.Formatter):
    def formatException(self, details: Any) -> str:  # noqa: N802
        """Without the error's message, which may quote a document."""
        kind, _, trace = details
        return "".join([*traceback.format_tb(trace), getattr(kind, "__name__", "")])


class _Json(_Text):
    def format(self, record: logging.LogRecord) -> str:
        entry = {
            "time": datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds"),
            "level": record.levelname.lower(),
            "logger": record.name,
            # A path that is not UTF-8 holds halves of surrogate pairs, which JSON cannot.
            "message": record.getMessage().encode(errors="replace").decode(),
        }
        if record.exc_info:
            entry["traceback"] = self.formatException(record.exc_info)
        return orjson.dumps(entry).decode()


def _log_crash(*details: Any) -> None:
    logging.getLogger("worker").critical("An unexpected error, which is a bug in Triagem", exc_info=details[:3])


def start_logging(form: LogFormat = "text") -> None:
    handler = logging.StreamHandler()
    handler.addFilter(_NoRepeats())
    is_text = form == "text" or (form == "auto" and sys.stderr.isatty())
    handler.setFormatter(_Text("%(asctime)s %(levelname)s %(message)s", "%Y-%m-%dT%H:%M:%S%z") if is_text else _Json())
    logging.basicConfig(handlers=[handler])
    logging.getLogger("worker").setLevel(logging.INFO)
    logging.captureWarnings(True)
    sys.excepthook = _log_crash
    threading.excepthook = lambda details: _log_crash(*details)
