"""A file as rows of fields, for training and evaluation."""

from collections.abc import Callable, Iterable, Iterator
from typing import Any

from trainer.files.json_files import Lines
from trainer.files.reading import BadRowError, FileReader
from trainer.files.tables import Rows
from worker.records.fields import Fields
from worker.records.json_decoder import as_fields
from worker.records.record import BadRecordError


class RowReader(FileReader[tuple[int, Fields]]):
    """Yields each row with the number of its line. One that is not an object is an error."""

    def _of_lines(self, lines: Lines) -> Rows:
        return self._each(self._renamed_fields if self._needs_renaming() else self._decoder.fields, lines)

    def _of_rows(self, rows: Iterator[tuple[int, Any]]) -> Rows:
        return self._each(as_fields, rows)

    def _renamed_fields(self, line: bytes) -> Any:
        return self._renamed(self._parsed(line) or self._decoder.fields(line))

    def _each(self, to_fields: Callable[[Any], Fields], contents: Iterable[tuple[int, Any]]) -> Rows:
        for number, content in contents:
            try:
                yield number, to_fields(content)
            except BadRecordError as problem:
                raise BadRowError(self._path, number, problem) from None
