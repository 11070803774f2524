"""The worker: poll, label, publish, commit."""

import logging
import threading
import time
from collections.abc import Sequence
from contextlib import closing

from schemas.settings import WorkerSettings
from worker.bundles.live import LiveBundles
from worker.models.classifier import Classifier
from worker.ops.health import Health
from worker.ops.memory import keep_scratch
from worker.ops.metrics import Metrics
from worker.ops.monitor import Monitor
from worker.ops.pacing import Pacer
from worker.ops.server import serving
from worker.pipeline import Pass, Pipeline
from worker.records import Record, split_by_bytes
from worker.stream.client import Consumer, Membership, TransientError, connect, first_offsets, rewind
from worker.stream.delivery import AtLeastOnce, Delivery, ExactlyOnce
from worker.stream.messages import Outputs
from worker.stream.starting import StartGuard, place_new_group
from worker.stream.topics import create_missing, partitions_to_read, require_writable

# How soon an idle worker notices that it should stop.
_IDLE_SECONDS = 0.2

log = logging.getLogger(__name__)


def run_worker(settings: WorkerSettings, stop: threading.Event) -> None:
    health = Health(settings.stall_seconds)
    metrics = Metrics(health)
    with serving(settings, health, metrics.registry):
        _work(settings, stop, health, metrics)
    log.info("Stopped")


def _work(settings: WorkerSettings, stop: threading.Event, health: Health, metrics: Metrics) -> None:
    client = connect(settings)
    bundles = LiveBundles.of(settings)
    outputs = Outputs(settings.output_topic, settings.dead_letter_topic)
    if settings.create_topics:
        create_missing(client, [*settings.input_topic, settings.output_topic, settings.dead_letter_topic])
    partitions = partitions_to_read(client, settings.input_topic)
    require_writable(client, [settings.output_topic, settings.dead_letter_topic])

    membership = Membership(settings.group, settings.group_protocol, settings.instance_id)
    with bundles.watching(), closing(client.consumer(membership)) as consumer:
        place_new_group(consumer, partitions, settings)
        guard = StartGuard(consumer, partitions, enabled=not settings.allow_bad_start)
        delivery: Delivery = (
            ExactlyOnce(client.transactions(consumer, settings.group), outputs)
            if settings.delivery == "exactly-once"
            else AtLeastOnce(client, consumer, outputs)
        )
        with closing(delivery):
            consumer.subscribe(settings.input_topic)
            log.info("Labelling %s into %s", ", ".join(settings.input_topic), settings.output_topic)
            monitor = Monitor(settings, bundles, health, metrics, consumer.lags)
            Loop(settings, consumer, delivery, outputs, guard, monitor).run(bundles, stop)


class Loop:
    """Nothing more is read until a batch is acknowledged, which is what bounds memory when Kafka is slow or away."""

    def __init__(
        self,
        settings: WorkerSettings,
        consumer: Consumer,
        delivery: Delivery,
        outputs: Outputs,
        guard: StartGuard,
        monitor: Monitor,
    ) -> None:
        self._settings = settings
        self._consumer = consumer
        self._delivery = delivery
        self._outputs = outputs
        self._guard = guard
        self._pipeline = Pipeline(settings, settings.plain_text)
        self._pacer = Pacer(settings.batch_limits[0])
        self._monitor = monitor

    def run(self, bundles: LiveBundles, stop: threading.Event) -> None:
        keep_scratch()
        self._pipeline.warm_up(bundles.classifier)
        due = 0.0
        while not stop.is_set():
            self._monitor.turn(ready=not self._guard.is_holding)
            classifier = bundles.classifier
            with self._monitor.timing("poll"):
                linger = max(due - time.monotonic(), 0)
                records = self._consumer.poll(self._pacer.limit(classifier), _IDLE_SECONDS, linger)
            # The next batch fills while this one is handled, so that time counts as waiting.
            due = time.monotonic() + self._settings.batch_wait_ms / 1000
            try:
                for batch in split_by_bytes(records, self._settings.batch_limits[1]):
                    self._handle(batch, classifier)
            except TransientError as error:
                log.warning("Reading the batch again: %s", error)
                self._delivery.recover()
                rewind(self._consumer, first_offsets(records))
            if held := self._guard.release():
                rewind(self._consumer, held)
            if not records:
                self._consumer.commit({})
        self._monitor.turn(ready=False)
        # A rebalance can hold the last commit up, and only ends while we poll. What is read now stays uncommitted.
        while not self._consumer.commit({}):
            self._consumer.poll(1, _IDLE_SECONDS)

    def _handle(self, batch: Sequence[Record], classifier: Classifier) -> None:
        passes: list[Pass] = []
        with self._pacer.timing(len(batch)):
            outcomes = self._pipeline.label(batch, classifier, passes)
        if not self._guard.holds(batch, outcomes):
            with self._monitor.timing("deliver"):
                self._delivery.deliver(batch, self._outputs.messages(batch, outcomes))
            self._monitor.delivered(batch, self._outputs.others, classifier, passes)
