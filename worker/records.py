"""Records as the pipeline sees them, whichever client or file they come from."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from schemas.events import ErrorCode

Headers = list[tuple[str, bytes | None]]
NO_TIMESTAMP = -1
# Stands in for headers that a client could not decode. It is recognised by identity.
UNREADABLE_HEADERS: Headers = []


class Record(NamedTuple):
    topic: str
    partition: int
    offset: int
    value: bytes | None
    key: bytes | None = None
    headers: Headers | None = None
    timestamp: int = NO_TIMESTAMP


class Message(NamedTuple):
    """A record that is yet to be written."""

    topic: str
    value: bytes | None
    key: bytes | None = None
    headers: Headers | None = None
    timestamp: int = NO_TIMESTAMP


class BadRecordError(Exception):
    """The record is at fault, not the worker or its set-up. The reason never quotes the record's text."""

    def __init__(self, code: ErrorCode, reason: str) -> None:
        super().__init__(reason)
        self.code = code


def split_by_bytes(records: Sequence[Record], limit: int) -> Iterator[Sequence[Record]]:
    """Consecutive batches of at most `limit` bytes. A larger record is a batch by itself."""
    start = size = 0
    for position, record in enumerate(records):
        length = len(record.value or b"")
        size += length
        if size > limit and position > start:
            yield records[start:position]
            start, size = position, length
    if records:
        yield records[start:]
