"""All that the loop tells an operator. It is called once for each turn and each batch, and never for a record."""

import logging
import time
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from itertools import product

import numpy as np

from schemas.events import ErrorCode
from schemas.settings import WorkerSettings
from worker.bundles.live import LiveBundles
from worker.models.classifier import Classifier
from worker.ops.answers import AnswerMeter
from worker.ops.bundles import show_bundles
from worker.ops.health import Health
from worker.ops.metrics import GaugeSamples, Metrics
from worker.ops.shadow import ShadowScorer
from worker.records.batch import LabelledBatch, OutcomeCounts
from worker.records.record import Record

Lags = Mapping[tuple[str, int], int]

_STAGES = ("poll", "decode", "classify", "encode", "deliver", "shadow")
_LATENCY_SAMPLES = 16
_LAG_SECONDS = 1
_REPORT_SECONDS = 10

log = logging.getLogger(__name__)


class Monitor:
    def __init__(
        self, settings: WorkerSettings, bundles: LiveBundles, health: Health, metrics: Metrics, lags: Callable[[], Lags]
    ) -> None:
        self._settings = settings
        self._bundles = bundles
        self._health = health
        self._metrics = metrics
        self._ask_lags = lags
        self._stages = {stage: metrics.stage_seconds.labels(stage) for stage in _STAGES}
        self._outcomes = {name: metrics.records.labels(name) for name in ("event", "tombstone", "dead_letter")}
        self._errors = {code.value: metrics.dead_letters.labels(code) for code in ErrorCode}
        self._answers = AnswerMeter(metrics, bundles.classifier)
        self._shadows: dict[str, ShadowScorer] = {}
        self._lags: Lags = {}
        self._unreported: Counter[str] = Counter()
        self._next_lags = self._next_report = 0.0
        for counter, topic in product((metrics.skipped, metrics.replaced_topics), settings.input_topic):
            counter.labels(topic)
        show_bundles(metrics, bundles)
        metrics.failing.read = self._failing
        metrics.lag.read = lambda: [((topic, str(number)), lag) for (topic, number), lag in self._lags.items()]

    def turn(self, ready: bool) -> None:
        """At the start of each iteration of the loop."""
        self._health.turn(ready)
        self._follow(self._bundles.classifier)
        now = time.monotonic()
        if now > self._next_lags:  # From this thread, since a client is not for sharing.
            self._lags, self._next_lags = self._ask_lags(), now + _LAG_SECONDS
        if self._unreported and now > self._next_report:
            counts = ", ".join(f"{code} {count}" for code, count in self._unreported.most_common())
            log.warning("New dead letters in %s: %s", self._settings.dead_letter_topic, counts)
            self._unreported, self._next_report = Counter(), now + _REPORT_SECONDS

    @contextmanager
    def timing(self, stage: str) -> Iterator[None]:
        started = time.perf_counter()
        yield
        self._stages[stage].inc(time.perf_counter() - started)

    def delivered(self, batch: LabelledBatch, counts: OutcomeCounts) -> None:
        self._metrics.batch_records.observe(len(batch.records))
        self._count_outcomes(counts)
        self._observe_latency(batch.records)
        self._follow(batch.classification.classifier)
        self._answers.count(batch.classification)
        for stage, seconds in batch.seconds.items():
            self._stages[stage].inc(seconds)
        for shadow in self._shadows.values():
            with self.timing("shadow"):
                shadow.score(batch)

    def skipped(self, partition: tuple[str, int], count: int) -> None:
        self._metrics.skipped.labels(partition[0]).inc(count)
        log.error("Skipped %d offsets of %s: Kafka deleted them before they were read", count, partition)

    def _follow(self, classifier: Classifier) -> None:
        """Also while idle, or the bundles that were replaced would stay in memory."""
        if self._answers.classifier is not classifier:
            self._answers = AnswerMeter(self._metrics, classifier)
        self._shadows = {
            task: known
            if (known := self._shadows.get(task)) and known.candidate is candidate
            else ShadowScorer(self._metrics, candidate, self._settings.assume_language, self._settings.batch_limits[0])
            for task, candidate in self._bundles.candidates.items()
        }

    def _count_outcomes(self, counts: OutcomeCounts) -> None:
        self._outcomes["event"].inc(counts.events)
        self._outcomes["tombstone"].inc(counts.tombstones)
        self._outcomes["dead_letter"].inc(counts.errors.total())
        for code, count in counts.errors.items():
            self._errors[code].inc(count)
        self._unreported += counts.errors

    def _observe_latency(self, batch: Sequence[Record]) -> None:
        """Of a few records, evenly spread, that stand for the rest."""
        sample = batch[:: (len(batch) - 1) // _LATENCY_SAMPLES + 1]
        sent = np.array([record.timestamp for record in sample if record.timestamp > 0], np.float64) / 1000
        self._metrics.latency.observe(np.maximum(time.time() - sent, 0), len(batch) / len(sample))

    def _failing(self) -> GaugeSamples:
        broken = {*self._bundles.problems.copy(), *((task, "shadow") for task, s in self._shadows.items() if s.failure)}
        return [((task, role), (task, role) in broken) for task in self._bundles.wanted for role in ("live", "shadow")]
