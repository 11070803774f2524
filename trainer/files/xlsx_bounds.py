"""Keeps an xlsx file from taking far more memory than its content needs.

calamine makes room for every cell between a sheet's first and its last, and copies a shared string into each cell that
has it. So one stray cell in the last row would cost gigabytes.
"""

import io
import re
import zipfile
from collections.abc import Iterable, Sequence
from itertools import repeat

from schemas.errors import TriagemError
from trainer.files.opening import expansion_limit

_CELL = re.compile(rb"<(?:\w+:)?c[\s>/]")
_REFERENCE = re.compile(rb"""(<(?:\w+:)?c\s(?:[^>]*?\s)??r=["'])([A-Z]{1,3})(\d+)""")
# Far quicker than the above, since they start with a literal.
_ROW_OF_CELL = re.compile(rb"""r=["'][A-Z]{1,3}(\d+)(?=["'][^<>]*>)""")
_WIDE_COLUMN = re.compile(rb"""r=["']([A-Z]{2,3})\d+["'][^<>]*>""")
_SHARED_CELL = re.compile(rb"""t=["']s["'][^<>]*>\s*<(?:\w+:)?v>(\d+)""")
_SHARED_STRING = re.compile(rb"<(?:\w+:)?si[\s>/]")
_HARMLESS_CELLS, _MOST_CELLS_FOR_EACH_USED = 4_000_000, 30
_HARMLESS_TEXT_BYTES = 512 << 20


def within_bounds(content: bytes) -> tuple[bytes, Sequence[int] | None]:
    """The workbook, with its empty rows and columns closed up if need be, and then each row's former number."""
    if not content.startswith(b"PK"):
        return content, None
    with zipfile.ZipFile(io.BytesIO(content)) as archive:
        wanted = [part for part in archive.infolist() if part.filename.endswith((".xml", ".rels", ".bin"))]
        if (size := sum(part.file_size for part in wanted)) > expansion_limit(len(content)):
            raise TriagemError(f"it expands from {len(content):,} bytes to {size:,}; save it as CSV")
        parts = {part.filename: archive.read(part) for part in wanted}
    sheets = {name: part for name, part in parts.items() if b"sheetData" in part}
    _require_little_repetition(parts, sheets.values(), len(content))
    if all(_is_dense(sheet) for sheet in sheets.values()):
        return content, None
    found = [reference for sheet in sheets.values() for reference in _REFERENCE.findall(sheet)]
    columns = sorted({letters for _, letters, _ in found}, key=_column_number)
    rows = sorted({int(digits) for _, _, digits in found})
    new_columns = {letters: _column_letters(number) for number, letters in enumerate(columns, 1)}
    new_rows = {row: number for number, row in enumerate(rows, 1)}
    closed_up = io.BytesIO()
    with zipfile.ZipFile(closed_up, "w") as archive:
        for name, part in parts.items():
            if name in sheets:
                part, moved = _REFERENCE.subn(
                    lambda at: b"%b%b%d" % (at[1], new_columns[at[2]], new_rows[int(at[3])]), part
                )
                if moved < len(_CELL.findall(part)) or not _is_dense(part):
                    raise TriagemError("its cells are scattered too widely; copy the table to a new workbook")
            archive.writestr(name, part)
    return closed_up.getvalue(), rows


def _is_dense(sheet: bytes) -> bool:
    rows = _ROW_OF_CELL.findall(sheet)
    width = max(map(_column_number, set(_WIDE_COLUMN.findall(sheet))), default=26)
    return width * max(map(int, set(rows)), default=0) <= max(_HARMLESS_CELLS, _MOST_CELLS_FOR_EACH_USED * len(rows))


def _require_little_repetition(parts: dict[str, bytes], sheets: Iterable[bytes], file_bytes: int) -> None:
    shared = b"".join(part for name, part in parts.items() if name.lower().endswith("sharedstrings.xml"))
    lengths = dict(enumerate(map(len, _SHARED_STRING.split(shared)[1:])))
    size = sum(sum(map(lengths.get, map(int, _SHARED_CELL.findall(sheet)), repeat(0))) for sheet in sheets)
    if size > expansion_limit(file_bytes, _HARMLESS_TEXT_BYTES):
        raise TriagemError(f"its repeated texts expand from {file_bytes:,} bytes to {size:,}; save it as CSV")


def _column_number(letters: bytes) -> int:
    return sum((letter - ord("A") + 1) * 26**place for place, letter in enumerate(reversed(letters)))


def _column_letters(number: int) -> bytes:
    return _column_letters((number - 1) // 26) + bytes([ord("A") + (number - 1) % 26]) if number else b""
