"""Rows under a header: CSV, TSV, spreadsheets and Parquet."""

import csv
import datetime
import io
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, islice
from typing import Any

import python_calamine

from schemas.errors import TriagemError
from trainer.files.columns import Columns
from worker.decoding import MAX_RECORD_BYTES, Fields

# A row's number in its file, and its fields.
Rows = Iterator[tuple[int, Fields]]
NumberedCells = tuple[int, Sequence[str]]

_SEPARATORS = ",;\t|"
_TITLE_ROWS = 30

csv.field_size_limit(MAX_RECORD_BYTES)


def _no_header(first: Sequence[str]) -> TriagemError:
    seen = ", ".join(repr(cell[:30]) for cell in first[:12])
    return TriagemError(f"no header row names a text column (the first row is {seen}); name it with --text-field")


def _header(top: Sequence[Sequence[str]], columns: Columns) -> tuple[int, int]:
    """The likeness and position of the first of the rows most like a header. Whatever is above it is a title."""
    likeness = [columns.likeness(cells) for cells in top] or [0]
    return max(likeness), likeness.index(max(likeness))


def _under_header(rows: Iterable[NumberedCells], columns: Columns) -> Rows:
    filled = ((number, cells) for number, cells in rows if "".join(cells).strip())
    top = list(islice(filled, _TITLE_ROWS))
    if not top:
        return
    likeness, position = _header([cells for _, cells in top], columns)
    if not likeness:
        raise _no_header(top[0][1])
    header = top[position][1]
    names = [cell.strip() for cell in header]
    for name in columns.renames(list(dict.fromkeys(names))):
        if names.count(name) > 1:
            raise TriagemError(f"two columns are named {name!r}")
    for number, cells in chain(top[position + 1 :], filled):
        if "".join(cells[len(names) :]).strip():
            reason = "a text that holds the separator needs quotes around it"
            raise TriagemError(f"line {number} has {len(cells)} cells and the header has {len(names)}: {reason}")
        if cells != header:  # Files that were joined repeat it.
            yield number, {name: cell for name, cell in zip(names, cells, strict=False) if name}


def separator_of(head: str, columns: Columns) -> str | None:
    """The separator under which a header shows, if any does."""
    lines = [line for line in head.splitlines() if line.strip(_SEPARATORS + ' "')][:_TITLE_ROWS]
    merits = {}
    for separator in _SEPARATORS:
        top = [next(csv.reader([line], delimiter=separator, skipinitialspace=True)) for line in lines]
        likeness, position = _header(top, columns)
        if likeness:
            merits[separator] = likeness, len(top[position])
    if not merits:
        return None
    best = max(merits, key=merits.__getitem__)
    # With one column there is nothing to separate, and a comma is just part of the text.
    return best if merits[best][1] > 1 else "\x1f"


def read_delimited(text: io.TextIOWrapper, head: str, columns: Columns) -> Rows:
    separator = separator_of(head, columns) or max(_SEPARATORS, key=head[:2000].count)
    if separator in ",;":
        return _under_header(_parse(text, separator, csv.QUOTE_MINIMAL), columns)
    # Spreadsheets quote these too, and most other programs do not: there a quotation mark is just text.
    lines = list(text)
    try:
        rows = list(_parse(lines, separator, csv.QUOTE_MINIMAL))
    except TriagemError:
        rows = list(_parse(lines, separator, csv.QUOTE_NONE))
    return _under_header(rows, columns)


def _parse(lines: Iterable[str], separator: str, quoting: Any) -> Iterator[NumberedCells]:
    reader = csv.reader(lines, delimiter=separator, quoting=quoting, skipinitialspace=True, strict=True)
    start = 1
    try:
        for cells in reader:
            yield start, cells
            start = reader.line_num + 1
    except csv.Error as error:
        raise TriagemError(f"the row that starts on line {start} has a stray quotation mark ({error})") from None


def _cell_text(cell: object) -> str:
    if isinstance(cell, float) and cell.is_integer():
        return str(int(cell))
    return (
        cell.isoformat()
        if isinstance(cell, datetime.date)
        else str(cell).lower()
        if isinstance(cell, bool)
        else str(cell)
    )


def read_workbook(stream: io.BufferedReader, sheet: str | None, columns: Columns) -> Rows:
    try:
        workbook = python_calamine.CalamineWorkbook.from_filelike(io.BytesIO(stream.read()))
        shown = [s.name for s in workbook.sheets_metadata if s.visible == python_calamine.SheetVisibleEnum.Visible]
        if sheet is not None and sheet not in workbook.sheet_names:
            raise TriagemError(f"there is no sheet {sheet!r}, only {', '.join(map(repr, workbook.sheet_names))}")
        cells = {}
        for name in shown if sheet is None else [sheet]:
            rows = workbook.get_sheet_by_name(name, load_merged_cells=False).to_python(skip_empty_area=False)
            cells[name] = [list(map(_cell_text, row)) for row in rows]
    except python_calamine.CalamineError as error:
        raise TriagemError(f"it is not a spreadsheet that can be opened ({error})") from None
    likeness = {name: _header(list(islice(filter(any, rows), _TITLE_ROWS)), columns)[0] for name, rows in cells.items()}
    best = [name for name in cells if likeness[name] == max(likeness.values())]
    if best[1:] and likeness[best[0]]:
        raise TriagemError(f"the sheets {' and '.join(map(repr, best))} both hold documents: name one with --sheet")
    return _under_header(enumerate(next((cells[name] for name in best if cells[name]), []), 1), columns)


def read_parquet(stream: io.BufferedReader) -> Rows:
    # Slow to load, and few files need it.
    import pyarrow
    import pyarrow.parquet

    try:
        file = pyarrow.parquet.ParquetFile(stream if stream.seekable() else io.BytesIO(stream.read()))
        yield from enumerate((row for batch in file.iter_batches(1000) for row in batch.to_pylist()), 1)
    except pyarrow.ArrowException as error:
        raise TriagemError(f"it is not a Parquet file that can be opened ({error})") from None
