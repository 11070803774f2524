"""Clusters as a workbook to label. Every cell of users' text is written as a string, so none can be a formula."""

from collections.abc import Sequence
from pathlib import Path

import xlsxwriter

from schemas.errors import TriagemError
from trainer.review.discovery import Cluster

_COLUMNS = {"cluster": 8, "words": 40, "label": 18, "text": 110, "id": 20, "language": 10, "nearest": 18}
_LONGEST_CELL = 32_767


def require_new_workbook(path: Path) -> None:
    if path.suffix.lower() != ".xlsx":
        raise TriagemError("--output must end in .xlsx: a spreadsheet program would read formulas into a CSV's text")
    if path.exists():
        raise TriagemError(f"{path} exists and may hold someone's labels: remove it, or name another with --output")


def write_workbook(path: Path, clusters: Sequence[Cluster]) -> None:
    with path.open("xb") as file, xlsxwriter.Workbook(file) as book:
        sheet, as_text = book.add_worksheet("documents"), book.add_format({"num_format": "@"})
        for column, width in enumerate(_COLUMNS.values()):
            sheet.set_column(column, column, width, as_text)
        sheet.write_row(0, 0, list(_COLUMNS), book.add_format({"bold": True}))
        row = 0
        for number, cluster in enumerate(clusters, 1):
            for document in cluster.documents:
                row += 1
                sheet.write_number(row, 0, number)
                cells = [", ".join(cluster.words), "", document.text, document.id, document.language, document.guess]
                for column, cell in enumerate(cells, 1):
                    if cell:
                        sheet.write_string(row, column, _inert(cell[: _LONGEST_CELL - 1]), as_text)
        sheet.freeze_panes(1, 0)
        sheet.autofilter(0, 0, row, len(_COLUMNS) - 1)


def _inert(cell: str) -> str:
    """XlsxWriter takes `<r>...</r>` for rich text, and copies it into the file as XML."""
    return cell + " " if cell.endswith("</r>") else cell
