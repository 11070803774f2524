import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from tests.support.events import events_for
from tests.support.volumes import PT_ROWS
from worker.bundles.live import LiveBundles


@pytest.fixture
def quick_switches():
    interval = sys.getswitchinterval()
    sys.setswitchinterval(1e-5)
    yield
    sys.setswitchinterval(interval)


def test_eight_threads_on_one_classifier_give_the_answers_of_one(quick_switches, monkeypatch):
    """With every kind of head. The small table makes sequence models multiply most words as they come."""
    monkeypatch.setattr("worker.models.sequences._TABLE_BYTES", 4096)
    volume = Path(__file__).parents[1] / "bundles" / "released" / "format-2"
    classifier = LiveBundles(volume, alternatives=1, explain=True).classifier
    batches = [[row["text"] * 5 for row in PT_ROWS[start::8]] for start in range(8)]

    def label(texts):
        return events_for(classifier, texts, assume_language="pt")

    alone = list(map(label, batches))
    with ThreadPoolExecutor(8) as pool:
        assert list(pool.map(label, batches * 10)) == alone * 10
    assert list(map(label, batches)) == alone
