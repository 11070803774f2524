import os
import pty
import subprocess
from html.parser import HTMLParser

import openpyxl
import orjson
import pytest

from tests.support.bundles import live_folder
from tests.support.commands import TRIAGEM, complaint_of, json_lines, output_of, parse_lines
from tests.support.kafka import PT
from tests.support.volumes import PT_ROWS

QUICKLY = ["--task", "topic", "--model", "tfidf-svm"]
RECIPES = [
    f"Asse o bolo no forno com {what}, farinha, açúcar e manteiga" for what in ("ovos", "leite", "cacau", "coco")
]
GARDENS = [
    f"Regue as {what} do jardim, pode os galhos e adube a terra do vaso" for what in ("rosas", "mudas", "flores")
]
HOSTILE = ["=HYPERLINK(1) ", "+1 ", "@SUM(A1) ", "<r><t>"]


@pytest.fixture
def data(tmp_path):
    (file := tmp_path / "data.jsonl").write_bytes(json_lines(PT_ROWS))
    return file


def test_compare_ranks_recipes_and_baselines_on_the_same_folds(data, sample_volume):
    options = [
        "--model=tfidf-logreg",
        "--model=ncd",
        "--model=ssk-svm",
        "--set=max_documents=60",
        "--set=max_characters=80",
    ]
    command = ["compare", data, "--bundles", sample_volume, *options, "--ngrams=1", "--folds=3"]
    best, *others = orjson.loads(output_of(*command, "--sweep=min_df=1,8", "--json"))
    assert (best["recipe"], best["p_value"]) == ("tfidf-logreg min_df=1", None)
    assert {other["recipe"] for other in others} == {"tfidf-logreg min_df=8", "ncd", "ssk-svm"}
    for other in others:
        assert best["accuracy"]["mean"] > other["accuracy"]["mean"] > 0.24
        assert other["p_value"] < 0.05
        assert sum(scores["documents"] for scores in other["classes"].values()) == 2 * len(PT_ROWS)
        assert (other["bundle_bytes"] is None) == (not other["recipe"].startswith("tfidf"))
    assert b"naive-bayes" in output_of("compare", data, "--bundles", sample_volume, "--repeats=1")


class Page(HTMLParser):
    def __init__(self, content):
        super().__init__()
        self.tags, self.attributes, self.text = set(), set(), ""
        self.feed(content)

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)
        self.attributes.update(name for name, _ in attributes)

    def handle_data(self, data):
        self.text += data


def test_the_report_stands_alone_and_labels_stay_text_in_it(empty_volume, data):
    hostile = '<script>alert(1)</script>" onload="x {{ 7 * 7 }}'
    data.write_bytes(json_lines(row | {"label": row["label"].replace("sport", hostile)} for row in PT_ROWS))
    output_of("train", data, "--bundles", empty_volume, *QUICKLY)
    page = Page((live_folder(empty_volume) / "report.html").read_text())
    assert not {"script", "link"} & page.tags
    assert not {"onload", "src", "href"} & page.attributes
    assert page.text.count(hostile) == 4
    for expected in ("micro F1", "macro F1", "ROC AUC", "Δ", "Confusion", "juros"):
        assert expected in page.text


def test_classify_at_a_terminal_shows_the_probabilities(sample_volume):
    ours, theirs = pty.openpty()
    command = [*TRIAGEM, "classify", "--bundles", sample_volume, "--task", "topic", "--explain"]
    with subprocess.Popen(command, stdin=theirs, stdout=subprocess.PIPE) as process:
        os.write(ours, f"{PT}\n\n123\n\x04".encode())
        shown = process.communicate(timeout=100)[0].decode()
    os.close(ours)
    os.close(theirs)
    assert process.returncode == 0
    assert "topic: sport" in shown
    assert "topic: no_text" in shown
    assert shown.count("%") == 2 + 5
    assert "torcida" in shown or "time" in shown


def test_train_says_why_a_model_does_not_go_live(volume, data):
    data.write_bytes(json_lines(PT_ROWS[::18]))
    assert "not made live (pt: " in complaint_of("train", data, "--bundles", volume, *QUICKLY)
    assert b"Live: " in output_of("train", data, "--bundles", volume, *QUICKLY, "--force")


def unclaimed():
    hostile = [f"{start}{text}</r>" for start, text in zip(HOSTILE, RECIPES, strict=True)]
    return [{"id": f"={at}", "text": text} for at, text in enumerate([*hostile, *GARDENS, PT])]


def test_discover_writes_a_workbook_of_inert_text_that_can_be_labelled_and_trained_on(volume, data, tmp_path):
    (stream := tmp_path / "stream.jsonl").write_bytes(json_lines(unclaimed()))
    command = [
        "discover",
        stream,
        "--bundles",
        volume,
        "--task=topic",
        "--clusters=2",
        "--output",
        tmp_path / "new.xlsx",
    ]
    assert "jardim" in output_of(*command).decode()
    assert "exists and may hold" in complaint_of(*command)
    book = openpyxl.load_workbook(tmp_path / "new.xlsx")
    rows = list(book.active.iter_rows(min_row=2))
    assert {cell.data_type for row in rows for cell in row[1:] if cell.value} == {"s"}
    assert sorted(row[3].value.strip() for row in rows) == sorted(document["text"] for document in unclaimed()[:-1])
    assert [row[0].value for row in rows] == [1] * 4 + [2] * 3
    for row in rows[:4]:
        row[2].value = "cooking"
    book.save(tmp_path / "new.xlsx")

    output_of("train", data, tmp_path / "new.xlsx", "--bundles", volume, *QUICKLY)
    (event,) = parse_lines(output_of("classify", "--bundles", volume, stdin=json_lines([{"text": RECIPES[0]}])))
    assert event["tasks"]["topic"]["labels"][0]["name"] == "cooking"


def test_discover_reads_a_topic(sample_volume, topics, tmp_path):
    topics.send([*((row["id"], orjson.dumps(row)) for row in unclaimed()), ("bad", b"{"), ("gone", None)])
    places = ["--brokers", topics.brokers, "--topic", topics.raw, "--output", tmp_path / "new.xlsx"]
    output_of("discover", "--bundles", sample_volume, "--task=topic", *places)
    assert openpyxl.load_workbook(tmp_path / "new.xlsx").active.max_row == 1 + len(RECIPES + GARDENS)


def test_train_learns_from_a_topic(empty_volume, topics, tmp_path, client_name):
    (few := tmp_path / "few.jsonl").write_bytes(json_lines(PT_ROWS[::9]))
    others = [row for at, row in enumerate(PT_ROWS) if at % 9]
    records = [(str(at), orjson.dumps({"post": {"body": row["text"]}})) for at, row in enumerate(others)]
    topics.send([*records, *records[:50], ("bad", b"{"), ("gone", None)])
    source = ["--unlabelled-topic", topics.raw, "--brokers", topics.brokers, "--client", client_name]
    command = ["train", few, "--bundles", empty_volume, "--task=topic", "--text-field=post.body"]
    assert f"Unlabelled (pt): {len(others)} documents" in output_of(*command, *source).decode()
    manifest = orjson.loads((live_folder(empty_volume) / "manifest.json").read_bytes())
    assert manifest["unlabelled"]["documents"] == len(others)
    assert "no-such-topic" in complaint_of(*command, *source[2:], "--unlabelled-topic=no-such-topic")


def test_min_score_moves_the_line_of_classify(sample_volume):
    command = ["classify", "--bundles", sample_volume, "--task=topic", "--min-score=1"]
    (event,) = parse_lines(output_of(*command, stdin=json_lines([{"text": "O preço do ingresso do jogo subiu"}])))
    assert (event["tasks"]["topic"]["status"], event["tasks"]["topic"]["reason"]) == ("uncertain", "low_score")
