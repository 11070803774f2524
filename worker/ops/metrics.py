"""Every metric. Their labels' values come from the settings, the bundles and the code, and never from a record."""

from collections.abc import Callable, Iterable, Iterator, Sequence

import numpy as np
from numpy.typing import NDArray
from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, ProcessCollector, disable_created_metrics
from prometheus_client.core import GaugeMetricFamily, HistogramMetricFamily, Metric
from prometheus_client.registry import Collector
from prometheus_client.utils import floatToGoString

from worker.ops.health import Health

# The values of a series' labels, and its value.
GaugeSamples = Iterable[tuple[Sequence[str], float]]

_MODEL = ("task", "language")
_BATCH_RECORDS = [1, 3, 10, 30, 100, 300, 1000, 2000, 10_000]
_LATENCY_SECONDS = [0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 15, 60, 300, 1800, 21_600]


class ScrapedGauge(Collector):
    """A gauge that is read when it is scraped, so that a series goes when its partition or its bundle does."""

    def __init__(self, registry: CollectorRegistry, name: str, meaning: str, labels: Sequence[str] = ()) -> None:
        self._name, self._meaning, self._labels = f"triagem_{name}", meaning, labels
        self.read: Callable[[], GaugeSamples] = tuple
        registry.register(self)

    def collect(self) -> Iterator[Metric]:
        family = GaugeMetricFamily(self._name, self._meaning, labels=self._labels)
        for labels, value in self.read():
            family.add_metric(labels, value)
        yield family


class BulkHistogram(Collector):
    """The library's own takes one value at a time."""

    def __init__(self, registry: CollectorRegistry, name: str, meaning: str, bounds: Sequence[float]) -> None:
        self._name, self._meaning, self._bounds = f"triagem_{name}", meaning, np.array([*bounds, np.inf])
        # Replaced together, since another thread reads them.
        self._state = np.zeros(len(self._bounds)), 0.0
        registry.register(self)

    def observe(self, values: NDArray[np.float64], weight: float) -> None:
        counts, total = self._state
        added = np.bincount(self._bounds.searchsorted(values), minlength=len(counts))
        self._state = counts + added * weight, total + float(values.sum()) * weight

    def collect(self) -> Iterator[Metric]:
        counts, total = self._state
        buckets = list(zip(map(floatToGoString, self._bounds), counts.cumsum().tolist(), strict=True))
        yield HistogramMetricFamily(self._name, self._meaning, buckets=buckets, sum_value=total)


class Metrics:
    def __init__(self, health: Health) -> None:
        disable_created_metrics()  # type: ignore[no-untyped-call]
        registry = self.registry = CollectorRegistry()
        ProcessCollector(registry=registry)

        def counter(name: str, meaning: str, *labels: str) -> Counter:
            return Counter(f"triagem_{name}", meaning, labels, registry=registry)

        def gauge(name: str, meaning: str, *labels: str) -> ScrapedGauge:
            return ScrapedGauge(registry, name, meaning, labels)

        self.records = counter("records", "Input records, once their outcome is acknowledged.", "outcome")
        self.dead_letters = counter("dead_letters", "Dead letters, by their code.", "error")
        self.documents = counter("documents", "Documents, by their language.", "language")
        self.answers = counter("answers", "Each task's answers, by their status.", *_MODEL, "status")
        self.labels = counter("labels", "Labels given.", *_MODEL, "label")

        self.stage_seconds = counter("stage_seconds", "Time spent in each stage.", "stage")
        self.batch_records = Histogram(
            "triagem_batch_records", "Records in a batch.", buckets=_BATCH_RECORDS, registry=registry
        )
        self.latency = BulkHistogram(
            registry, "latency_seconds", "From a record's timestamp until it is delivered.", _LATENCY_SECONDS
        )
        self.lag = gauge("lag_records", "Offsets left to read in this worker's partitions.", "topic", "partition")
        Gauge("triagem_ready", "1 if the worker is ready.", registry=registry).set_function(health.is_ready)
        for name, meaning, contact in (
            ("kafka_connected", "1 while Kafka answers this worker.", health.kafka),
            ("group_member", "1 while this worker is in its group.", health.group),
        ):
            Gauge(f"triagem_{name}", meaning, registry=registry).set_function(contact.holds)
        self.skipped = counter("skipped_offsets", "Offsets that Kafka deleted before they were read.", "topic")
        self.replaced_topics = counter("replaced_topics", "Times that an input was deleted and made again.", "topic")
        still = Gauge("triagem_loop_still_seconds", "Time since the loop's last iteration.", registry=registry)
        still.set_function(health.still_seconds)

        self.bundles = gauge("bundle_info", "The live, wanted and shadow versions.", *_MODEL, "state", "version")
        self.failing = gauge("bundle_failing", "1 while a pointer or its bundles do not load.", "task", "role")
        self.unchecked = gauge("volume_unchecked_seconds", "Time since a look at the volume last ended.")
        self.shadow = counter("shadow_answers", "A candidate's answers against the live ones.", *_MODEL, "result")

        self.words = counter("words", "Words in the documents that a model answered.", *_MODEL)
        self.unknown_words = counter("unknown_words", "Those of them that it does not know.", *_MODEL)
        self.confidence = counter("confidence", "The sum of those documents' best scores.", *_MODEL)
        self.baseline_unknown = gauge("usual_unknown_word_ratio", "The share of unknown words in training.", *_MODEL)
        self.baseline_confidence = gauge("usual_confidence_ratio", "The mean best score in training.", *_MODEL)
        self.baseline_uncertain = gauge("usual_uncertain_ratio", "The share of uncertain answers in training.", *_MODEL)
        self.baseline_labels = gauge("usual_label_ratio", "Each label's share in training.", *_MODEL, "label")
