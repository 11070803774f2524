import zlib

import numpy as np
import pytest

from benchmarks.harness import train_quietly
from tests.support.commands import json_lines
from tests.support.volumes import EN_ROWS, PT_ROWS, QUICK
from trainer.features import teacher


@pytest.fixture
def save(tmp_path):
    def write(rows, name="data.jsonl"):
        (tmp_path / name).write_bytes(rows if isinstance(rows, bytes) else json_lines(rows))
        return tmp_path / name

    return write


@pytest.fixture
def train(empty_volume, save):
    """Returns the manifests by language, and the notes. `later` are the rows of a second file."""

    def run(rows, name="data.jsonl", later=None, **settings):
        files = [save(rows, name), *([save(later, "later.jsonl")] if later else [])]
        results, notes = train_quietly(
            files, bundles=empty_volume, **(settings if "model" in settings else QUICK | settings)
        )
        return {result.manifest.language: result.manifest for result in results}, "\n".join(notes)

    return run


@pytest.fixture
def small_teacher(monkeypatch, tmp_path):
    """Knows each topic's commonest words in both languages, and gives noise for the rest."""
    topics = sorted({row["label"] for row in PT_ROWS})
    uses = {}
    for row in PT_ROWS + EN_ROWS:
        for word in row["text"].lower().split():
            uses.setdefault(word, np.zeros(len(topics)))[topics.index(row["label"])] += 1

    def vector(word):
        return uses.get(word, np.eye(5)[zlib.crc32(word.encode()) % 5] / 9)

    def embed(name, texts, batch_size=1):
        return np.array([sum(map(vector, text.lower().split())) for text in texts])

    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    monkeypatch.setattr(teacher, "embed", embed)
    return {"model": "auto", "teacher": "small", "set": {"ngrams": 1, "stopwords": "drop", "stem": False}}
