"""Small files that expand, given to `classify`."""

import gzip
import os
import time

import openpyxl
import psutil
import pyarrow
import pyarrow.parquet
import pytest
import xlsxwriter

from schemas.training import LearningSettings
from tests.support.commands import TRIAGEM, Process, parse_lines
from tests.support.kafka import PT
from trainer.data.examples import read_examples

MOST_BYTES = 700e6


@pytest.fixture
def classify(sample_volume, tmp_path):
    """Returns the lines of the events, and what else was printed. It is killed if it takes too much memory."""

    def run(path):
        command = [*TRIAGEM, "classify", path, "--bundles", sample_volume]
        with Process(command, tmp_path / "printed", os.environ) as process:
            watched = psutil.Process(process.pid)
            while process.poll() is None:
                assert watched.memory_info().rss < MOST_BYTES
                time.sleep(0.01)
        lines = process.log.read_bytes().splitlines()
        events = parse_lines(b"\n".join(line for line in lines if line.startswith(b"{")))
        complaints = b"\n".join(line for line in lines if not line.startswith(b"{")).decode()
        assert (process.returncode, "Traceback" in complaints) == (bool(complaints), False), complaints
        return [event["source"]["offset"] for event in events], complaints

    return run


@pytest.mark.parametrize(("place", "stray"), [("Z1048576", " "), ("XFD1048576", "nota"), ("XFD3", "nota")])
def test_a_stray_cell_changes_nothing(classify, tmp_path, place, stray):
    book, rows = openpyxl.Workbook(), [3, *range(10, 3000)]
    book.active["B2"], book.active["D2"], book.active[place] = "id", "texto", stray
    for row in rows:
        book.active[f"B{row}"], book.active[f"D{row}"] = row, PT
    book.save(tmp_path / "a.xlsx")
    assert classify(tmp_path / "a.xlsx") == (rows, "")


def test_a_workbook_of_one_long_text_repeated_is_refused(classify, tmp_path):
    with xlsxwriter.Workbook(tmp_path / "a.xlsx") as book:
        book.add_worksheet().write_column(0, 0, ["text", *["juros " * 5000] * 40_000])
    assert "its repeated texts expand" in classify(tmp_path / "a.xlsx")[1]


@pytest.mark.parametrize(
    ("name", "head", "labelled", "cause"),
    [
        ("a.csv.gz", "id,text\n1,juros\n2,", [], "the row that starts on line 3 is over 16,777,216"),
        ("a.tsv.gz", "id\ttext\n1\tjuros\n2\t", [], "it expands to over"),
        ("a.json.gz", '[{"text": "', [], "it expands to over"),
        ("a.txt.gz", "um texto qualquer\n", [1, 3], "line 2: the value has"),
    ],
)
def test_one_huge_line_is_refused_without_being_held(classify, tmp_path, name, head, labelled, cause):
    line = gzip.compress(b"juros " * (1 << 20)) * 150
    (tmp_path / name).write_bytes(gzip.compress(head.encode()) + line + gzip.compress(b"\noutro texto\n"))
    lines, complaints = classify(tmp_path / name)
    assert (lines, cause in complaints) == (labelled, True), complaints


def test_large_rows_are_not_all_held_to_find_the_columns(classify, tmp_path):
    row = gzip.compress(b"juros," + b"x" * (8 << 20) + b"\n")
    (tmp_path / "a.csv.gz").write_bytes(gzip.compress(b"text,other\n") + row * 100)
    assert classify(tmp_path / "a.csv.gz") == (list(range(2, 102)), "")


def test_a_parquet_file_of_one_large_value_repeated_is_read(classify, tmp_path):
    repeated = pyarrow.DictionaryArray.from_arrays([0] * 5 + [1] * 800, ["a", "x" * 1_200_000])
    table = pyarrow.table({"text": [PT] * 805, "page": repeated})
    pyarrow.parquet.write_table(table, tmp_path / "a.parquet", compression="zstd", store_schema=False)
    assert classify(tmp_path / "a.parquet") == (list(range(1, 806)), "")


def test_a_parquet_column_that_expands_without_measure_is_refused(classify, tmp_path):
    table = pyarrow.table({"text": pyarrow.repeat("juros " * 200_000, 250)})
    pyarrow.parquet.write_table(table, tmp_path / "a.parquet", compression="zstd", use_dictionary=False)
    assert "the column 'text' expands" in classify(tmp_path / "a.parquet")[1]


def test_parquet_times_that_python_cannot_hold_do_no_harm(tmp_path):
    moments = pyarrow.array([1_800_000_000_123_456_789, 1_700_000_000_000_000_001], pyarrow.timestamp("ns", "UTC"))
    columns = {
        "when": moments,
        "far": pyarrow.array([2**62, -(2**62)], pyarrow.timestamp("us")),
        "day": pyarrow.array([2**30, 0], pyarrow.date32()),
        "lasting": pyarrow.array([1, 2], pyarrow.duration("ns")),
        "clock": pyarrow.array([1, 2], pyarrow.time64("ns")),
        "nested": pyarrow.StructArray.from_arrays([pyarrow.ListArray.from_arrays([0, 1, 2], moments)], ["at"]),
    }
    table = pyarrow.table({"text": ["um", "dois"], "label": ["a", "b"], **columns})
    pyarrow.parquet.write_table(table, tmp_path / "a.parquet")
    examples = read_examples([tmp_path / "a.parquet"], LearningSettings(split_by_time="when"), print)
    assert (examples.texts, list(map(round, examples.times))) == (["um", "dois"], [1_800_000_000, 1_700_000_000])
