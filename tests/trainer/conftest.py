import pytest

from benchmarks.harness import train_quietly
from tests.support.commands import json_lines
from tests.support.volumes import QUICK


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
