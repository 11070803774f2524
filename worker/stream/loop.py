"""The worker: poll, label, publish, commit."""

import logging
import threading
import time
from collections import Counter
from collections.abc import Sequence
from contextlib import closing

from schemas.settings import WorkerSettings
from worker.bundles.live import LiveBundles
from worker.models.classifier import Classifier
from worker.pipeline import Outcome, Pipeline
from worker.records import BadRecordError, Record, split_by_bytes
from worker.stream.client import Consumer, Membership, TransientError, connect, first_offsets, rewind
from worker.stream.delivery import AtLeastOnce, Delivery, ExactlyOnce
from worker.stream.messages import Outputs
from worker.stream.pacing import Pacer
from worker.stream.starting import StartGuard, place_new_group
from worker.stream.topics import create_missing, partitions_to_read, require_writable

# How soon an idle worker notices that it should stop.
_IDLE_SECONDS = 0.2
_REPORT_SECONDS = 10

log = logging.getLogger(__name__)


def run_worker(settings: WorkerSettings, stop: threading.Event) -> None:
    client = connect(settings)
    bundles = LiveBundles(settings.bundles, settings.task, settings.alternatives, settings.explain)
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
            Loop(settings, consumer, delivery, outputs, guard).run(bundles, stop)
    log.info("Stopped")


class Loop:
    """Nothing more is read until a batch is acknowledged, which is what bounds memory when Kafka is slow or away."""

    def __init__(
        self, settings: WorkerSettings, consumer: Consumer, delivery: Delivery, outputs: Outputs, guard: StartGuard
    ) -> None:
        self._settings = settings
        self._consumer = consumer
        self._delivery = delivery
        self._outputs = outputs
        self._guard = guard
        self._pipeline = Pipeline(settings, settings.plain_text)
        self._pacer = Pacer(settings.batch_records)
        self._dead_letters: Counter[str] = Counter()
        self._next_report = 0.0

    def run(self, bundles: LiveBundles, stop: threading.Event) -> None:
        linger = self._settings.batch_wait_ms / 1000
        while not stop.is_set():
            classifier = bundles.classifier
            records = self._consumer.poll(self._pacer.limit(classifier), _IDLE_SECONDS, linger)
            try:
                for batch in split_by_bytes(records, self._settings.batch_bytes):
                    self._handle(batch, classifier)
            except TransientError as error:
                log.warning("Reading the batch again: %s", error)
                self._delivery.recover()
                rewind(self._consumer, first_offsets(records))
            if held := self._guard.release():
                rewind(self._consumer, held)
            if not records:
                self._consumer.commit({})
            self._report()
        # A rebalance can hold the last commit up, and only ends while we poll. What is read now stays uncommitted.
        while not self._consumer.commit({}):
            self._consumer.poll(1, _IDLE_SECONDS)

    def _handle(self, batch: Sequence[Record], classifier: Classifier) -> None:
        with self._pacer.timing(len(batch)):
            outcomes = self._pipeline.label(batch, classifier)
        if not self._guard.holds(batch, outcomes):
            self._delivery.deliver(batch, self._outputs.messages(batch, outcomes))
            self._count(outcomes)

    def _count(self, outcomes: Sequence[Outcome]) -> None:
        self._dead_letters.update(outcome.code for outcome in outcomes if isinstance(outcome, BadRecordError))

    def _report(self) -> None:
        if self._dead_letters and time.monotonic() > self._next_report:
            counts = ", ".join(f"{code} {count}" for code, count in self._dead_letters.most_common())
            log.warning("New dead letters in %s: %s", self._settings.dead_letter_topic, counts)
            self._dead_letters.clear()
            self._next_report = time.monotonic() + _REPORT_SECONDS
