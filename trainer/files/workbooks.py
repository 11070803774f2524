"""Spreadsheets."""

import datetime
import io
import zipfile
from collections.abc import Iterator, Sequence
from itertools import count
from typing import Any

import python_calamine

from schemas.errors import TriagemError
from trainer.files.columns import Columns
from trainer.files.opening import read_whole_file
from trainer.files.tables import NumberedCells, Rows, best_header, top_rows, under_header
from trainer.files.xlsx_bounds import within_bounds


def read_workbook(stream: io.BufferedReader, sheet: str | None, columns: Columns) -> Rows:
    try:
        content, row_numbers = within_bounds(read_whole_file(stream))
        workbook = python_calamine.CalamineWorkbook.from_filelike(io.BytesIO(content))
        shown = [s.name for s in workbook.sheets_metadata if s.visible == python_calamine.SheetVisibleEnum.Visible]
        if sheet is not None and sheet not in workbook.sheet_names:
            raise TriagemError(f"there is no sheet {sheet!r}, only {', '.join(map(repr, workbook.sheet_names))}")
        names = shown if sheet is None else [sheet]
        sheets = {name: workbook.get_sheet_by_name(name, load_merged_cells=False) for name in names}
    except (python_calamine.CalamineError, zipfile.BadZipFile, NotImplementedError, RuntimeError) as error:
        raise TriagemError(f"it is not a spreadsheet that can be opened ({error})") from None
    tops = {name: top_rows(_filled_rows(found, row_numbers)) for name, found in sheets.items()}
    likeness = {name: best_header([cells for _, cells in top], columns)[0] for name, top in tops.items()}
    best = [name for name in sheets if tops[name] and likeness[name] == max(likeness.values())]
    if best[1:] and likeness[best[0]]:
        raise TriagemError(f"the sheets {' and '.join(map(repr, best))} both hold documents: name one with --sheet")
    rows = under_header(_filled_rows(sheets[best[0]], row_numbers) if best else [], columns)
    # A note beside or below the table is under no name.
    return (row for row in rows if "".join(row[1].values()).strip())


def _filled_rows(sheet: Any, numbers: Sequence[int] | None) -> Iterator[NumberedCells]:
    for number, row in zip(numbers or count(1), sheet.iter_rows() if sheet.start else (), strict=False):
        if row.count("") < len(row) and "".join(cells := list(map(_cell_text, row))).strip():
            yield number, cells


def _cell_text(cell: object) -> str:
    if isinstance(cell, float) and cell.is_integer():
        return str(int(cell))
    if isinstance(cell, datetime.date):
        return cell.isoformat()
    return str(cell).lower() if isinstance(cell, bool) else str(cell)
