"""Tells a file's format and encoding, and puts its text, title, id and label where the settings expect them."""

import codecs
import io
import re
import zlib
from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import chain, islice
from pathlib import Path
from typing import Any

from schemas.errors import TriagemError
from schemas.settings import FileSettings
from trainer.files.columns import Columns
from trainer.files.json_files import Lines, read_lines, read_whole
from trainer.files.opening import (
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
from worker.records.fields import Fields
from worker.records.json_decoder import JsonDecoder
from worker.records.json_values import dump_exactly
from worker.records.record import BadRecordError

_MAGIC = {b"PK\3\4": "xlsx", b"\xd0\xcf\x11\xe0": "xlsx", b"PAR1": "parquet"}
_SAMPLE_ROWS = 200


class BadRowError(TriagemError):
    def __init__(self, path: Path, number: int, problem: BadRecordError) -> None:
        super().__init__(f"{path}, line {number}: {problem}")


class FileReader[Item](ABC):
    """A subclass says what to make of the two kinds of content: JSON Lines, still unparsed, and all other rows."""

    def __init__(self, path: Path, settings: FileSettings) -> None:
        self._path, self._settings = path, settings
        self._columns, self._decoder = Columns(settings), JsonDecoder(settings)
        self._format: str | None = settings.format
        self._encoding = settings.encoding
        self._renames: dict[str, str] = {}

    def __iter__(self) -> Iterator[Item]:
        path, item = self._path, None
        try:
            for item in self._items(path):
                yield item
        except BadRowError:
            raise
        except UnicodeError as error:
            advice = "name its encoding with --encoding, such as cp1252"
            raise TriagemError(
                f"cannot read {path}: {getattr(error, 'reason', error)} for {self._encoding}; {advice}"
            ) from None
        except (OSError, EOFError, zlib.error, TriagemError) as error:
            raise TriagemError(f"cannot read {path}: {getattr(error, 'strerror', None) or error}") from None
        if item is None and path != STANDARD_INPUT:
            raise TriagemError(f"{path} is empty: it has no documents")

    def describe(self) -> str:
        """Once it has been read."""
        found = "; ".join(f"{field} from {column!r}" for column, field in self._renames.items())
        return f"Read {self._path} as {' in '.join(filter(None, [self._format, self._encoding]))}: {found}."

    @abstractmethod
    def _of_lines(self, lines: Lines) -> Iterator[Item]: ...

    @abstractmethod
    def _of_rows(self, rows: Iterator[tuple[int, Any]]) -> Iterator[Item]: ...

    def _items(self, path: Path) -> Iterator[Item]:
        if path.is_dir():
            self._format = "a folder for each label"
            yield from self._from_rows(read_folder(path, self._encoding))
            return
        with open_bytes(path) as stream:
            self._format = self._format or next(
                (kind for m, kind in _MAGIC.items() if stream.peek().startswith(m)), None
            )
            if self._format == "xlsx":
                yield from self._from_rows(read_workbook(stream, self._settings.sheet, self._columns))
            elif self._format == "parquet":
                from trainer.files.parquet import read_parquet  # Slow to load, and few files need it.

                yield from self._from_rows(read_parquet(stream))
            else:
                yield from self._from_text(stream, Path(path.name.lower().removesuffix(".gz")).suffix)

    def _from_text(self, stream: io.BufferedReader, suffix: str) -> Iterator[Item]:
        self._encoding = self._encoding or encoding_of(stream.peek())
        head = codecs.decode(stream.peek(), self._encoding, "replace").lstrip("\ufeff")
        self._format = self._format or self._format_of(head.lstrip(), suffix)
        if self._format == "jsonl":
            return chain.from_iterable(map(self._from_lines, read_lines(stream, self._encoding)))
        if self._format == "json":
            text = as_text(io.BytesIO(read_whole_file(stream)), self._encoding).read()
            return self._from_rows(read_whole(text, self._columns))
        if self._format == "csv":
            return self._from_rows(read_delimited(stream, self._encoding, head, self._columns))
        return self._from_rows(read_text_lines(bounded_lines(as_text(stream, self._encoding))))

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

    def _from_lines(self, lines: Lines) -> Iterator[Item]:
        if not self._renames:
            self._find_columns(self._parsed(line) for _, line in lines)
        return self._of_lines(lines)

    def _from_rows(self, rows: Iterator[tuple[int, Any]]) -> Iterator[Item]:
        top = take_sample(rows, _SAMPLE_ROWS, lambda row: len(dump_exactly(row[1])))
        self._find_columns(row for _, row in top)
        return self._of_rows((number, self._renamed(row)) for number, row in chain(top, rows))

    def _find_columns(self, rows: Iterable[Any]) -> None:
        names = {name: None for row in islice(rows, _SAMPLE_ROWS) if isinstance(row, dict) for name in row}
        self._renames = self._columns.renames(list(names))

    def _needs_renaming(self) -> bool:
        return any(column != field for column, field in self._renames.items())

    def _renamed(self, row: Any) -> Any:
        if not isinstance(row, dict):
            return row
        return row | {field: row[column] for column, field in self._renames.items() if column in row}

    def _parsed(self, line: bytes) -> Fields | None:
        """With no number rounded, since any field may turn out to be the id."""
        with suppress(ValueError, RecursionError, BadRecordError):
            return self._decoder.parse_exactly(line)
        return None
