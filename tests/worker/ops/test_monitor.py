import sys
import time

import orjson
import pytest

from schemas.settings import WorkerSettings
from tests.support.bundles import DAMAGE, clone, folder_of
from tests.support.kafka import EN, PT
from trainer.release.rollout import promote, start_shadow
from worker.bundles.live import LiveBundles
from worker.bundles.volume import open_volume
from worker.models.classifier import Classifier
from worker.ops.health import Health
from worker.ops.metrics import Metrics
from worker.ops.monitor import Monitor
from worker.pipeline import Pipeline
from worker.records.record import Record


class Watched:
    """A worker without Kafka."""

    def __init__(self, volume):
        self.volume, self.bundles, health = volume, LiveBundles(volume), Health(60)
        settings, self.metrics = WorkerSettings(bundles=volume, brokers="unused"), Metrics(health)
        self.pipeline, self.monitor = Pipeline(settings), Monitor(settings, self.bundles, health, self.metrics, dict)

    def labelled(self, texts):
        """The arguments of `Monitor.delivered`."""
        records = [Record("in", 0, 0, orjson.dumps({"text": text}), timestamp=1) for text in texts]
        batch = self.pipeline.label(records, self.bundles.classifier)
        return batch, batch.counts()

    def shadow(self, share, **changes):
        start_shadow(open_volume(self.volume), "topic", [clone(self.volume, **changes)], share)
        self.bundles.refresh()

    def value(self, name, **labels):
        return self.metrics.registry.get_sample_value(f"triagem_{name}", {"task": "topic", **labels})

    def compared(self, result):
        return self.value("shadow_answers_total", language="pt", result=result)


@pytest.fixture
def watched(volume):
    return Watched(volume)


def test_the_python_work_for_a_batch_does_not_grow_with_it(watched):
    def lines_run(count):
        arguments, lines, earlier = watched.labelled([PT, EN, ""] * count), [], sys.gettrace()
        sys.settrace(trace := lambda *_: lines.append(1) or trace)
        try:
            watched.monitor.delivered(*arguments)
        finally:
            sys.settrace(earlier)
        return len(lines)

    # The histogram of batch sizes passes a few more buckets.
    assert 0 < lines_run(1600) < lines_run(16) + 30


@pytest.mark.parametrize(("contrary", "result"), [(False, "same"), (True, "different")])
def test_a_shadow_scores_its_share_of_its_own_language(watched, monkeypatch, contrary, result):
    monkeypatch.setattr("worker.ops.shadow._REST_FACTOR", 0)
    watched.shadow(0.25, contrary=contrary)
    arguments = watched.labelled([PT, EN] * 50)
    for _ in range(100):
        watched.monitor.delivered(*arguments)
    counts = {name: watched.compared(name) for name in ("same", "different", "gained", "lost")}
    assert counts.pop(result) == pytest.approx(100 * 50 * 0.25, rel=0.15)
    assert not any(counts.values())


def test_a_slow_shadow_is_given_less_to_do(watched, monkeypatch):
    watched.shadow(1)
    arguments, classify = watched.labelled([PT] * 2000), Classifier.classify
    monkeypatch.setattr(Classifier, "classify", lambda *given: time.sleep(0.05 * len(given[1])) or classify(*given))
    for _ in range(20):
        watched.monitor.delivered(*arguments)
    assert 0 < watched.compared("same") < 50


def test_a_shadow_that_raises_is_left_out_and_reported(watched, monkeypatch):
    watched.shadow(1)
    arguments = watched.labelled([PT])
    monkeypatch.setattr(Classifier, "classify", lambda *_: 1 / 0)
    watched.monitor.delivered(*arguments)
    assert [watched.value("bundle_failing", role=role) for role in ("live", "shadow")] == [0, 1]


def test_a_damaged_shadow_holds_up_neither_a_start_nor_a_rollout(volume):
    stored = open_volume(volume)
    (shadow,) = start_shadow(stored, "topic", [clone(volume)], 1)
    DAMAGE["truncated"][1](folder_of(shadow))
    watched = Watched(volume)
    promote(stored, "topic", [newer := clone(volume)])
    watched.bundles.refresh()
    assert watched.value("bundle_info", language="pt", state="live", version=newer) == 1
    assert [watched.value("bundle_failing", role=role) for role in ("live", "shadow")] == [0, 1]
