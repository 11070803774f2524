"""Records as the pipeline sees them, whichever client or file they come from."""

from bisect import bisect_right
from collections.abc import Collection, Iterator, Sequence
from itertools import accumulate, compress, groupby, starmap
from operator import length_hint
from typing import Any, NamedTuple, overload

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
    """A record that is yet to be written. It gets the time of writing, since retention goes by that."""

    topic: str
    value: bytes | None
    key: bytes | None = None
    headers: Headers | None = None


# A partition, and the start and stop of a stretch of its records.
Run = tuple[tuple[str, int], int, int]


class Columns[Row: (Record, Message)](Sequence[Row]):
    """Rows that are kept as a list for each field, since making a tuple for each costs as much as classifying it."""

    def __init__(self, kind: type[Row], *lists: Sequence[Any]) -> None:
        self._kind: type[Row] = kind
        self.lists = lists
        self.runs: list[Run] | None = None

    def __len__(self) -> int:
        return len(self.lists[0])

    def __iter__(self) -> Iterator[Row]:
        return starmap(self._kind, zip(*self.lists, strict=True))

    @overload
    def __getitem__(self, at: int) -> Row: ...

    @overload
    def __getitem__(self, at: slice) -> Columns[Row]: ...

    def __getitem__(self, at: int | slice) -> Row | Columns[Row]:
        parts: list[Any] = [column[at] for column in self.lists]
        return Columns(self._kind, *parts) if isinstance(at, slice) else self._kind(*parts)


def columns[Row: (Record, Message)](rows: Sequence[Row], kind: type[Row]) -> Any:
    """A `kind` whose every field is the list of the rows' values for it."""
    lists: Any = rows.lists if isinstance(rows, Columns) else list(zip(*rows, strict=True)) or [()] * len(kind._fields)
    return kind(*lists)


def without[Row: (Record, Message)](rows: Sequence[Row], kind: type[Row], positions: Collection[int]) -> Sequence[Row]:
    if not positions:
        return rows
    kept = [position not in positions for position in range(len(rows))]
    return Columns(kind, *(list(compress(column, kept)) for column in columns(rows, kind)))


def runs(records: Sequence[Record]) -> list[Run]:
    """Each stretch of one partition's records. Clients hand them over in long ones."""
    if not isinstance(records, Columns):
        return list(_find_runs(records))
    if records.runs is None:  # Every stage asks.
        records.runs = list(_find_runs(records))
    return records.runs


def _find_runs(records: Sequence[Record]) -> Iterator[Run]:
    batch, start = columns(records, Record), 0
    for topic, of_topic in groupby(batch.topic):
        for partition, of_partition in groupby(batch.partition[start : start + len(list(of_topic))]):
            stop = start + len(list(of_partition))
            yield (topic, partition), start, stop
            start = stop


class BadRecordError(Exception):
    """The record is at fault, not the worker or its set-up. The reason never quotes the record's text."""

    def __init__(self, code: ErrorCode, reason: str) -> None:
        super().__init__(reason)
        self.code = code


def split_by_bytes(records: Sequence[Record], limit: int) -> Iterator[Sequence[Record]]:
    """Consecutive batches of at most `limit` bytes. A larger record is a batch by itself."""
    values = columns(records, Record).value
    if values and sum(map(length_hint, values)) <= limit:
        yield records
        return
    ends, start = list(accumulate(map(length_hint, values), initial=0)), 0
    while start < len(records):
        stop = max(bisect_right(ends, ends[start] + limit) - 1, start + 1)
        yield records[start:stop]
        start = stop
