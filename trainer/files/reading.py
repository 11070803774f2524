"""Any supported file as batches of records, with its text, title, id and label where the settings expect them."""

import codecs
import io
import re
import zlib
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from itertools import chain, islice
from pathlib import Path
from typing import Any

from schemas.errors import TriagemError
from schemas.settings import FileSettings
from trainer.files.columns import Columns
from trainer.files.json_files import Lines, read_lines, read_whole
from trainer.files.opening import (
    HEAD_BYTES,
    STANDARD_INPUT,
    as_text,
    bounded_lines,
    encoding_of,
    open_bytes,
    read_whole_file,
    take_sample,
)
from trainer.files.plain import FASTTEXT_LABEL, read_folder, read_text_lines
from trainer.files.tables import read_delimited, separator_of
from trainer.files.workbooks import read_workbook
from worker.records import record
from worker.records.json_decoder import exact_json, parse_exactly

_MAGIC = {b"PK\3\4": "xlsx", b"\xd0\xcf\x11\xe0": "xlsx", b"PAR1": "parquet"}
_SAMPLE_ROWS = 200


def read_records(
    path: Path, settings: FileSettings, note: Callable[[str], None] | None = None
) -> Iterator[Sequence[record.Record]]:
    """A record's topic is the file's name, and its offset is the number of its line or row."""
    name = "stdin" if path == STANDARD_INPUT else path.name.encode(errors="replace").decode()
    reading, count = _Reading(settings), 0
    try:
        for lines in reading.batches(path):
            count += len(lines)
            places = [name] * len(lines), [0] * len(lines), [number for number, _ in lines]
            absent = [None] * len(lines), [None] * len(lines), [record.NO_TIMESTAMP] * len(lines)
            yield record.Columns(record.Record, *places, [value for _, value in lines], *absent)
    except UnicodeError as error:
        advice = "name its encoding with --encoding, such as cp1252"
        raise TriagemError(
            f"cannot read {path}: {getattr(error, 'reason', error)} for {reading.encoding}; {advice}"
        ) from None
    except (OSError, EOFError, zlib.error, TriagemError) as error:
        raise TriagemError(f"cannot read {path}: {getattr(error, 'strerror', None) or error}") from None
    if not count and path != STANDARD_INPUT:
        raise TriagemError(f"{path} is empty: it has no documents")
    if note:
        found = "; ".join(f"{field} from {column!r}" for column, field in (reading.renames or {}).items())
        note(f"Read {path} as {' in '.join(filter(None, [reading.format, reading.encoding]))}: {found}.")


class _Reading:
    def __init__(self, settings: FileSettings) -> None:
        self._settings = settings
        self._columns = Columns(settings)
        self.format: str | None = settings.format
        self.encoding = settings.encoding
        self.renames: dict[str, str] | None = None

    def batches(self, path: Path) -> Iterator[Lines]:
        if path.is_dir():
            self.format = "a folder for each label"
            yield from self._from_rows(read_folder(path, self.encoding))
            return
        with open_bytes(path) as stream:
            self.format = self.format or next((kind for m, kind in _MAGIC.items() if stream.peek().startswith(m)), None)
            if self.format == "xlsx":
                yield from self._from_rows(read_workbook(stream, self._settings.sheet, self._columns))
            elif self.format == "parquet":
                from trainer.files.parquet import read_parquet  # Slow to load, and few files need it.

                yield from self._from_rows(read_parquet(stream))
            else:
                yield from self._from_text(stream, Path(path.name.lower().removesuffix(".gz")).suffix)

    def _from_text(self, stream: io.BufferedReader, suffix: str) -> Iterator[Lines]:
        self.encoding = self.encoding or encoding_of(stream.peek())
        head = codecs.decode(stream.peek(), self.encoding, "replace").lstrip("\ufeff")
        self.format = self.format or self._format_of(head.lstrip(), suffix)
        if self.format == "jsonl":
            return map(self._from_lines, read_lines(stream, self.encoding))
        if self.format == "json":
            text = as_text(io.BytesIO(read_whole_file(stream)), self.encoding).read()
            return self._from_rows(read_whole(text, self._columns))
        if self.format == "csv":
            return self._from_rows(read_delimited(stream, self.encoding, head, self._columns))
        return self._from_rows(read_text_lines(bounded_lines(as_text(stream, self.encoding))))

    def _format_of(self, head: str, suffix: str) -> str:
        first_line, *others = re.split("[\r\n]+", head.strip(), maxsplit=1)
        if suffix in (".csv", ".tsv"):
            return "csv"
        # An array of objects, or an object that is indented, or one alone in a .json file, which may wrap an array.
        if re.match(r"\[\s*\{|\{\s*[\r\n]", head) or (suffix == ".json" and not others):
            return "json"
        if suffix in (".json", ".jsonl", ".ndjson") or first_line.startswith("{"):
            return "jsonl"
        return "csv" if not FASTTEXT_LABEL.search(first_line) and separator_of(head, self._columns) else "lines"

    def _from_lines(self, lines: Lines) -> Lines:
        """Lines whose fields need no other name, as is usual, pass untouched."""
        if not self.renames:
            self._find_columns(_parsed(line) for _, line in lines)
        if all(column == field for column, field in (self.renames or {}).items()):
            return lines
        return [(number, self._encode(row) if (row := _parsed(line)) else line) for number, line in lines]

    def _from_rows(self, rows: Iterator[tuple[int, Any]]) -> Iterator[Lines]:
        top = take_sample(rows, _SAMPLE_ROWS, lambda row: len(exact_json(row[1])))
        self._find_columns(row for _, row in top)
        batch, size = [], 0
        for number, row in chain(top, rows):
            batch.append((number, self._encode(row)))
            size += len(batch[-1][1])
            if size > HEAD_BYTES:
                yield batch
                batch, size = [], 0
        yield batch

    def _find_columns(self, rows: Iterable[Any]) -> None:
        names = {name: None for row in islice(rows, _SAMPLE_ROWS) if isinstance(row, dict) for name in row}
        self.renames = self._columns.renames(list(names))

    def _encode(self, row: Any) -> bytes:
        if isinstance(row, dict) and self.renames:
            row = row | {field: row[column] for column, field in self.renames.items() if column in row}
        return exact_json(row)


def _parsed(line: bytes) -> Any:
    with suppress(ValueError, RecursionError):
        return parse_exactly(line)
    return None
