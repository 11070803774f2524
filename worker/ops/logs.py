"""Logs go to standard error, and never hold a document's text."""

import logging

_QUIET_SECONDS = 10


class _NoRepeats(logging.Filter):
    """During an outage, clients say the same thing many times a second."""

    def __init__(self) -> None:
        self._said: set[str] = set()
        self._until = 0.0

    def filter(self, record: logging.LogRecord) -> bool:
        if record.created > self._until:
            self._said, self._until = set(), record.created + _QUIET_SECONDS
        # A library's message is known by its template, since the details change with every try.
        message = record.getMessage() if record.name.startswith("worker") else str(record.msg)
        is_new = message not in self._said
        self._said.add(message)
        return is_new


def start_logging() -> None:
    handler = logging.StreamHandler()
    handler.addFilter(_NoRepeats())
    logging.basicConfig(
        format="%(asctime)s %(levelname)s %(message)s", datefmt="%Y-%m-%dT%H:%M:%S%z", handlers=[handler]
    )
    logging.getLogger("worker").setLevel(logging.INFO)
