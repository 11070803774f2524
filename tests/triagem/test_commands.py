import re
import subprocess
import tomllib
from pathlib import Path

import orjson
import pytest
from typer.testing import CliRunner

from schemas.events import Event
from tests.support.commands import TRIAGEM, complaint_of, json_lines, output_of, parse_lines, triagem
from tests.support.kafka import EN, PT
from triagem.cli import COMMANDS, application
from triagem.demo.tour import TRAINING_FILES

SPANISH = "El gobierno anunció ayer que los precios siguen subiendo en todo el país"


def test_train_prints_its_scores_and_what_went_live(empty_volume):
    arguments = ["--bundles", empty_volume, "--task", "mood", "--label-field", "sentiment", "--ngrams", 2]
    printed = output_of("train", *TRAINING_FILES, *arguments).decode()
    assert printed.count("chosen") == printed.count("%") / 2 == 2
    assert [Path(path).name for path in re.findall("Report: (.*)", printed) if Path(path).is_file()] == [
        "report.html"
    ] * 2
    for language, version in orjson.loads((empty_volume / "mood" / "live.json").read_bytes())["live"].items():
        assert f"Live: {empty_volume}/mood/{language}/{version}" in printed
    searched = output_of("train", TRAINING_FILES[0], *arguments, "--no-promote", "--show-search").decode()
    assert searched.count("%") / 2 > searched.count("chosen") == 1


def test_evaluate_counts_every_document_and_no_guess_is_wrong(sample_volume, tmp_path):
    rows = [(PT, "sport"), (EN, "economy"), (EN, "[red]sport"), (SPANISH, "economy")]
    (data := tmp_path / "data.jsonl").write_bytes(json_lines({"text": text, "label": label} for text, label in rows))
    command = ["evaluate", data, "--bundles", sample_volume, "--task", "topic"]
    scores = orjson.loads(output_of(*command, "--json"))
    assert [scores[name] for name in ("accuracy", "micro_f1", "macro_f1", "coverage")] == [0.5, 0.5, 0.5, 0.75]
    assert orjson.loads(output_of(*command, "--json", "--language", "pt"))["languages"] == {"pt": 4}
    assert b"[red]sport" in output_of(*command)


def test_classify_keeps_the_order_and_reports_bad_lines(sample_volume):
    lines = json_lines([{"id": "a", "text": EN}, {"body": PT}, {"title": PT}])
    result = triagem("classify", "--bundles", sample_volume, "--task", "topic", stdin=lines)
    events = [Event.model_validate(event) for event in parse_lines(result.stdout)]
    assert [(e.id, e.source.offset, e.language.code, list(e.tasks)) for e in events] == [
        ("a", 1, "en", ["topic"]),
        ("stdin:0:3", 3, "pt", ["topic"]),
    ]
    assert result.returncode == 1
    assert b"stdin, line 2: no text in 'text' or 'title'; the fields are 'body'" in result.stderr


def test_classify_answers_a_line_before_its_input_ends(sample_volume):
    command = [*TRIAGEM, "classify", "--bundles", sample_volume]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, bufsize=0) as process:
        process.stdin.write(json_lines([{"id": "a", "text": PT}]))
        assert orjson.loads(process.stdout.readline())["id"] == "a"


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("nonsense", "No such command"),
        ("classify --colour", "No such option"),
        ("classify", "--bundles is required (or set TRIAGEM_BUNDLES)"),
        ("classify --bundles {volume}/absent", "there is no folder"),
        ("classify --bundles {volume} --task colour", "which has sentiment, topic"),
        ("classify absent.jsonl --bundles {volume}", "cannot read absent.jsonl"),
        ("train {data} --bundles {volume} --task ../up", "--task: write up to 64 letters"),
        ("train {data} --bundles {volume} --task t --language PT-BR", "--language: write a language's code"),
        ("tail --brokers unused --topic a/b", "--topic: write up to 249 letters"),
        ("train {data} --bundles {volume} --task t --model deep", "there is no model 'deep'"),
        ("run --bundles {volume} --brokers unused --batch-records 0", "--batch-records: "),
        ("run --bundles {volume} --brokers unused --output-topic documents.raw", "must all differ"),
        ("run --bundles {volume} --brokers unused --kafka acks=0", "acks cannot be set"),
    ],
)
def test_a_mistake_gets_one_line_with_the_cause(sample_volume, arguments, cause):
    assert cause in complaint_of(*arguments.format(volume=sample_volume, data=TRAINING_FILES[0]).split())


def test_help_lists_every_command():
    printed = output_of("--help").decode()
    assert all(f"  {name} " in printed for name in COMMANDS)


SUBCOMMANDS = ["list", "show", "verify", "shadow", "promote", "rollback", "copy", "prune"]


@pytest.mark.parametrize("name", [*sorted(set(COMMANDS) - {"bundles"}), *(f"bundles {name}" for name in SUBCOMMANDS)])
def test_a_commands_help_names_its_values_and_ends_with_an_example_that_parses(name):
    def help_of(arguments):
        result = CliRunner().invoke(application(arguments[0]), [*arguments, "--help"], prog_name="triagem")
        assert result.exit_code == 0, result.output
        return result.output

    printed = help_of(name.split())
    assert not re.search(r" VALUE\b|\[\]|<", printed)
    example = printed.partition("\nExample:\n")[2].strip()
    assert example.startswith(f"triagem {name}")
    assert help_of(example.split()[1:]) == printed


def test_help_groups_the_options_and_lists_choices():
    printed = output_of("run", "--help").decode()
    assert "--delivery [at-least-once|exactly-once]" in printed
    assert printed.index("Topics:") < printed.index("--input-topic TOPIC") < printed.index("TLS and SASL:")


def test_the_version_is_the_projects():
    project = tomllib.loads((Path(__file__).parents[2] / "pyproject.toml").read_text())["project"]
    assert output_of("--version").decode().strip() == project["version"]


def test_classify_reads_a_spreadsheets_csv(sample_volume, tmp_path):
    (data := tmp_path / "posts.csv").write_bytes(f"Código;Título;Autor\r\n007;{PT};José\r\n".encode("cp1252"))
    (event,) = parse_lines(output_of("classify", data, "--bundles", sample_volume, "--copy-field", "Autor"))
    assert (event["id"], event["tasks"]["topic"]["labels"][0]["name"]) == ("007", "sport")
    assert event["document"] == {"Autor": "José"}
