"""A file as the records that a topic would hold, for the commands that take either."""

from collections.abc import Iterator, Sequence
from typing import Any

from trainer.files.json_files import Lines
from trainer.files.opening import HEAD_BYTES, STANDARD_INPUT
from trainer.files.reading import FileReader
from worker.records.json_values import dump_exactly
from worker.records.record import NO_TIMESTAMP, Columns, Record


class RecordReader(FileReader[Sequence[Record]]):
    """Yields batches. A record's topic is the file's name, and its offset is the number of its line or row."""

    def _of_lines(self, lines: Lines) -> Iterator[Sequence[Record]]:
        """Lines whose fields need no other name, as is usual, pass untouched."""
        if self._needs_renaming():
            lines = [
                (at, dump_exactly(self._renamed(row)) if (row := self._parsed(line)) else line) for at, line in lines
            ]
        return self._batch(lines)

    def _of_rows(self, rows: Iterator[tuple[int, Any]]) -> Iterator[Sequence[Record]]:
        lines, size = [], 0
        for number, row in rows:
            lines.append((number, dump_exactly(row)))
            size += len(lines[-1][1])
            if size > HEAD_BYTES:
                yield from self._batch(lines)
                lines, size = [], 0
        yield from self._batch(lines)

    def _batch(self, lines: Lines) -> Iterator[Sequence[Record]]:
        if count := len(lines):
            name = "stdin" if self._path == STANDARD_INPUT else self._path.name.encode(errors="replace").decode()
            places = [name] * count, [0] * count, [number for number, _ in lines]
            absent = [None] * count, [None] * count, [NO_TIMESTAMP] * count
            yield Columns(Record, *places, [value for _, value in lines], *absent)
