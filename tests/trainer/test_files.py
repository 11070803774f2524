import csv
import gzip
import io
import json

import openpyxl
import orjson
import pyarrow
import pyarrow.parquet
import pytest

from schemas.errors import TriagemError
from schemas.settings import FileSettings
from schemas.training import EvaluationSettings
from tests.support.commands import json_lines
from trainer.data.examples import read_examples
from trainer.files.records import RecordReader

TEXTS = ['A “inflação” subiu; e, claro, o "dólar" também', "Ação de saúde começa amanhã", "Não é só futebol"]
LABELS = ["economia", "saúde", "7"]
ROWS = [{"text": text, "label": label} for text, label in zip(TEXTS, LABELS, strict=True)]
CELLS = [["Texto", "Rótulo"], *map(list, zip(TEXTS, LABELS, strict=True))]
TITLED = [
    ["Relatório, 2027"],
    [],
    [" TEXTO ", "", "Classe"],
    *([text, "", label] for text, label in CELLS[1:]),
    ["", "", ""],
]


def delimited(cells, separator=","):
    text = io.StringIO()
    csv.writer(text, delimiter=separator).writerows(cells)
    return text.getvalue()


def workbook(**sheets):
    book, content = openpyxl.Workbook(), io.BytesIO()
    for name, cells in sheets.items():
        sheet = book.create_sheet(name)
        for row in cells:
            sheet.append([7 if cell == "7" else cell for cell in row])
    book.save(content)
    return content.getvalue()


def parquet():
    content = io.BytesIO()
    pyarrow.parquet.write_table(pyarrow.table({"content": TEXTS, "category": [[label] for label in LABELS]}), content)
    return content.getvalue()


FILES = {
    "plain.jsonl": json_lines(ROWS),
    "names.jsonl": json_lines({"Mensagem": row["text"], "Tema": row["label"]} for row in ROWS),
    "utf16.jsonl": json_lines(ROWS).decode().encode("utf-16"),
    "windows.jsonl": json_lines(ROWS).decode().encode("cp1252"),
    "lines.json": json_lines(ROWS),
    "old mac.jsonl": json_lines(ROWS).replace(b"\n", b"\r"),
    "array.jsonl": json.dumps(ROWS, indent=1).encode(),
    "array.json": orjson.dumps(ROWS),
    "indented.json": json.dumps(ROWS, indent=2).encode("utf-8-sig"),
    "wrapped.json": orjson.dumps({"total": 3, "data": ROWS}),
    "comma.csv": delimited(CELLS).encode(),
    "marked.CSV": delimited(CELLS).encode("utf-8-sig"),
    "excel.csv": ("sep=;\r\n" + delimited(TITLED, ";")).encode("cp1252"),
    "joined.csv": delimited([*CELLS[:2], CELLS[0], *CELLS[2:]], "|").encode(),
    "unicode.txt": delimited(CELLS, "\t").encode("utf-16"),
    "unquoted.tsv": ("sentence\tlabel\tnote\n" + "".join(f'{t}\t{n}\t"open\n' for t, n in CELLS[1:])).encode(),
    "zipped.csv.gz": gzip.compress(delimited(CELLS).encode()),
    "book.xlsx": workbook(notes=[["Sobre esta planilha"]], data=TITLED),
    "columns.parquet": parquet(),
    "fasttext.train": "".join(f"__label__{label} {text}\n" for text, label in CELLS[1:]).encode(),
}  # fmt: skip


@pytest.fixture
def read(tmp_path):
    def run(name, content=None, **settings):
        if content is not None:
            (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
        examples = read_examples([tmp_path / name], EvaluationSettings(bundles=".", task="t", **settings), print)
        return examples.texts, examples.labels

    return run


@pytest.mark.parametrize("name", FILES)
def test_every_way_of_saving_gives_the_same_examples(read, name):
    assert read(name, FILES[name]) == (TEXTS, [(label,) for label in LABELS])


def test_a_folder_for_each_label(read, tmp_path):
    names = ["economia/autor/1.txt", "saúde/2", "7/3.txt"]
    for name, text, encoding in zip(names, TEXTS, ["cp1252", "utf-16", "utf-8"], strict=True):
        (path := tmp_path / "corpus" / name).parent.mkdir(parents=True)
        path.write_bytes(text.encode(encoding))
        path.with_name(".DS_Store").write_bytes(b"\0\1")
    (tmp_path / "corpus" / "README").write_text("About these files")
    assert sorted(zip(*read("corpus"), strict=True)) == sorted((t, (n,)) for t, n in CELLS[1:])


def test_several_labels_in_a_cell(read):
    assert read("a.csv", 'text,label\num,a | b\ndois,"a, b"\n')[1] == [("a", "b"), ("a, b",)]
    assert read("a.jsonl", json_lines([{"text": "um", "labels": ["a", 1.0]}]))[1] == [("a", "1")]
    assert read("a.txt", "__label__a __label__b um")[1] == [("a", "b")]


def test_options_name_the_columns(read):
    content = "Lead,Corpo,text,t,Nota\num,dois,três,x,y\n"
    assert read("a.csv", content) == (["três"], [("x",)])
    assert read("a.csv", content, text_field=["lead", "corpo"], label_field="nota") == (["um\ndois"], [("y",)])


def test_one_column_keeps_its_commas_and_a_text_file_is_a_document_a_line(tmp_path):
    for name, content in (("a.csv", 'texto\num, dois\n"três; ""x"""\n'), ("a.txt", 'um, dois\n\ntrês; "x"\n')):
        (tmp_path / name).write_text(content)
        (records,) = RecordReader(tmp_path / name, FileSettings())
        assert [orjson.loads(record.value)["text"] for record in records] == ["um, dois", 'três; "x"']


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("a.csv", "um,a\ndois,b\n", "no header row names a text column"),
        ("a.csv", "text,label\num, dois,a\n", "line 2 has 3 cells"),
        ("a.csv", 'text,label\n"um,a\ndois,b\n', "line 2 has a stray quotation mark"),
        ("a.csv", "text,text,label\num,dois,a\n", "two columns are named 'text'"),
        ("a.csv", "text,tema,sentimento\num,a,b\n", "'tema' and 'sentimento' could each be the label"),
        ("a.csv", "text,label\nação,a\n".encode() + "ação,b\n".encode("cp1252"), "--encoding"),
        ("a.csv", b"text,label\n" + b"plain,a\n" * 150_000 + "ação,b\n".encode("cp1252"), "--encoding"),
        ("a.xlsx", workbook(train=CELLS, test=CELLS), "name one with --sheet"),
        ("a.xlsx", b"PK\3\4 broken", "not a spreadsheet"),
        ("a.parquet", b"PAR1 broken", "not a Parquet file"),
        ("a.json", '[{"text": "um"', "not JSON"),
        ("a.jsonl.gz", gzip.compress(json_lines(ROWS))[:-20], "cannot read"),
        ("a.jsonl", b" " * (17 << 20) + b"{}", "the limit is 16,777,216"),
    ],
    ids=range(13),
)
def test_what_is_ambiguous_or_broken_is_refused_with_the_cause(read, name, content, cause):
    with pytest.raises(TriagemError, match=cause):
        read(name, content)
