"""Rows under a header: CSV and TSV, and what spreadsheets share with them."""

import csv
import io
from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain
from typing import Any

from schemas.errors import TriagemError
from trainer.files.columns import Columns
from trainer.files.opening import as_text, bounded_lines, read_whole_file, take_sample
from worker.records.codec import MAX_RECORD_BYTES
from worker.records.fields import Fields

# A row's number in its file, and its fields.
Rows = Iterator[tuple[int, Fields]]
NumberedCells = tuple[int, Sequence[str]]

_SEPARATORS = ",;\t|"
_TITLE_ROWS = 30

csv.field_size_limit(MAX_RECORD_BYTES)


def _no_header(first: Sequence[str]) -> TriagemError:
    seen = ", ".join(repr(cell[:30]) for cell in first[:12])
    return TriagemError(f"no header row names a text column (the first row is {seen}); name it with --text-field")


def best_header(top: Sequence[Sequence[str]], columns: Columns) -> tuple[int, int]:
    """The likeness and position of the first of the rows most like a header. Whatever is above it is a title."""
    likeness = [columns.likeness(cells) for cells in top] or [0]
    return max(likeness), likeness.index(max(likeness))


def top_rows(filled: Iterator[NumberedCells]) -> list[NumberedCells]:
    """Those among which the header must be."""
    return take_sample(filled, _TITLE_ROWS, lambda row: sum(map(len, row[1])) + 8 * len(row[1]))


def under_header(rows: Iterable[NumberedCells], columns: Columns) -> Rows:
    filled = ((number, cells) for number, cells in rows if "".join(cells).strip())
    top = top_rows(filled)
    if not top:
        return
    likeness, position = best_header([cells for _, cells in top], columns)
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
    ratings = {}
    for separator in _SEPARATORS:
        top = [next(csv.reader([line], delimiter=separator, skipinitialspace=True)) for line in lines]
        likeness, position = best_header(top, columns)
        if likeness:
            ratings[separator] = likeness, len(top[position])
    if not ratings:
        return None
    best = max(ratings, key=ratings.__getitem__)
    # With one column there is nothing to separate, and a comma is just part of the text.
    return best if ratings[best][1] > 1 else "\x1f"


def read_delimited(stream: io.BufferedReader, encoding: str, head: str, columns: Columns) -> Rows:
    separator = separator_of(head, columns) or max(_SEPARATORS, key=head[:2000].count)
    if separator in ",;":
        return under_header(_parse(as_text(stream, encoding), separator, csv.QUOTE_MINIMAL), columns)
    content = read_whole_file(stream)

    def parse(quoting: Any) -> Iterator[NumberedCells]:
        return _parse(as_text(io.BytesIO(content), encoding), separator, quoting)

    # Spreadsheets quote these too, and most other programs do not: there a quotation mark is just text.
    try:
        deque(parse(csv.QUOTE_MINIMAL) if b'"' in content else (), maxlen=0)
    except TriagemError:
        return under_header(parse(csv.QUOTE_NONE), columns)
    return under_header(parse(csv.QUOTE_MINIMAL), columns)


def _parse(text: io.TextIOWrapper, separator: str, quoting: Any) -> Iterator[NumberedCells]:
    start, length = 1, 0

    def lines() -> Iterator[str]:
        nonlocal length
        for line in bounded_lines(text):
            if (length := length + len(line)) > MAX_RECORD_BYTES:
                advice = " (is a quotation mark never closed?)" * (length > len(line))
                raise TriagemError(
                    f"the row that starts on line {start} is over {MAX_RECORD_BYTES:,} characters{advice}"
                )
            yield line

    reader = csv.reader(lines(), delimiter=separator, quoting=quoting, skipinitialspace=True, strict=True)
    try:
        for cells in reader:
            yield start, cells
            start, length = reader.line_num + 1, 0
    except csv.Error as error:
        raise TriagemError(f"the row that starts on line {start} has a stray quotation mark ({error})") from None
