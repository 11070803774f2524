"""The public corpora: a folder for each, with `train.jsonl.gz` and `test.jsonl.gz`."""

import argparse
import gzip
from pathlib import Path
from typing import Any

import orjson

DEFAULT_FOLDER = Path(__file__).resolve().parents[2] / "shared" / "corpora"


def read_rows(folder: Path, corpus: str, split: str) -> list[dict[str, Any]]:
    with gzip.open(file_of(folder, corpus, split)) as lines:
        return [orjson.loads(line) for line in lines]


def full_text(row: dict[str, Any]) -> str:
    return "\n".join(row[field] for field in ("title", "text") if row.get(field))


def options(description: str | None) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("--corpora", type=Path, default=DEFAULT_FOLDER)
    return parser


def file_of(folder: Path, corpus: str, split: str) -> Path:
    return folder / corpus / f"{split}.jsonl.gz"


def all_rows(folder: Path, corpus: str) -> list[dict[str, Any]]:
    return read_rows(folder, corpus, "train") + read_rows(folder, corpus, "test")
