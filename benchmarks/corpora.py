"""The public corpora: a folder for each, with `train.jsonl.gz` and `test.jsonl.gz`."""

import gzip
from pathlib import Path
from typing import Any

import orjson

DEFAULT_FOLDER = Path(__file__).resolve().parents[2] / "shared" / "corpora"


def read_rows(folder: Path, corpus: str, split: str) -> list[dict[str, Any]]:
    with gzip.open(folder / corpus / f"{split}.jsonl.gz") as lines:
        return [orjson.loads(line) for line in lines]


def full_text(row: dict[str, Any]) -> str:
    return "\n".join(row[field] for field in ("title", "text") if row.get(field))
