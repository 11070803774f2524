"""The worker: poll, label, publish, commit."""

import logging
import threading
import time
from collections.abc import Sequence
from contextlib import ExitStack, closing
from functools import cache

from schemas.settings import WorkerSettings
from worker.bundles.live import LiveBundles
from worker.models.classifier import Classifier
from worker.ops.health import Health
from worker.ops.metrics import Metrics
from worker.ops.monitor import Monitor
from worker.ops.pacing import DeliveryPacer, Pacer
from worker.ops.server import serving
from worker.pipeline import Pipeline
from worker.records.record import Record, split_by_bytes
from worker.stream.client import Admin, Client, Consumer, Membership, TransientError, connect, retry
from worker.stream.delivery import AtLeastOnce, Delivery, ExactlyOnce
from worker.stream.messages import Outputs
from worker.stream.progress import Progress
from worker.stream.retention import RetentionAudit
from worker.stream.starting import StartGuard, place_new_group, start_mark
from worker.stream.topics import create_missing, existing_partitions, partitions_to_read, require_writable
from worker.stream.watch import ClusterWatch, TopicReplacedError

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
    if settings.create_topics:
        create_missing(client, [*settings.input_topic, settings.output_topic, settings.dead_letter_topic])
    partitions = partitions_to_read(client, settings.input_topic)
    require_writable(client, [settings.output_topic, settings.dead_letter_topic])
    place_new_group(client, partitions, settings)
    with bundles.watching():
        while not stop.is_set():
            try:
                with ExitStack() as clients:
                    Loop(settings, client, clients, bundles, health, metrics).run(stop)
            except TopicReplacedError as replaced:
                for topic in replaced.topics:
                    log.warning("The topic %s was deleted and made again, and is now read from its start", topic)
                    metrics.replaced_topics.labels(topic).inc()


class Loop:
    """Nothing more is read until a batch is acknowledged, which is what bounds memory when Kafka is slow or away."""

    def __init__(
        self,
        settings: WorkerSettings,
        client: Client,
        clients: ExitStack,
        bundles: LiveBundles,
        health: Health,
        metrics: Metrics,
    ) -> None:
        """What it opens is closed with `clients`."""
        membership = Membership(settings.group, settings.group_protocol, settings.instance_id)
        admin: Admin = clients.enter_context(closing(retry(lambda: client.admin(settings.group))))
        consumer: Consumer = clients.enter_context(closing(retry(lambda: client.consumer(membership))))
        exactly_once = settings.delivery == "exactly-once"
        self._settings, self._bundles, self._consumer = settings, bundles, consumer
        self._monitor = Monitor(settings, bundles, health, metrics, consumer.lags)
        self._watch = ClusterWatch(admin, consumer, settings, health)
        audit = RetentionAudit(admin, consumer, self._monitor.skipped)
        self._progress = Progress(consumer, self._watch, audit, start_mark(settings), exactly_once)
        partitions = retry(lambda: existing_partitions(client, settings.input_topic))
        self._guard = StartGuard(consumer, partitions, enabled=not settings.allow_bad_start)
        needs_keys = cache(lambda: admin.cleanup_policy(settings.dead_letter_topic) != "delete")
        outputs = Outputs(settings.output_topic, settings.dead_letter_topic, needs_keys)
        self._delivery: Delivery = (
            ExactlyOnce(client.transactions(consumer, settings.group), outputs, self._watch.topic_ids)
            if exactly_once
            else AtLeastOnce(client, consumer, outputs, self._watch.topic_ids)
        )
        clients.callback(self._delivery.close)
        self._pipeline = Pipeline(settings, settings.plain_text)
        self._pacer, self._delivery_pacer = Pacer(settings.batch_limits[0]), DeliveryPacer(settings.batch_limits[0])

    def run(self, stop: threading.Event) -> None:
        self._consumer.subscribe(self._settings.input_topic)
        log.info("Labelling %s into %s", ", ".join(self._settings.input_topic), self._settings.output_topic)
        self._pipeline.warm_up(self._bundles.classifier)
        due = 0.0
        while not stop.is_set():
            self._monitor.turn(ready=self._watch.finds_every_topic and not self._guard.is_holding)
            classifier = self._bundles.classifier
            try:
                with self._monitor.timing("poll"):
                    limit = min(self._pacer.limit(classifier), self._delivery_pacer.limit)
                    records = self._consumer.poll(limit, _IDLE_SECONDS, max(due - time.monotonic(), 0))
                # The next batch fills while this one is handled, so that time counts as waiting.
                due = time.monotonic() + self._settings.batch_wait_ms / 1000
                if self._progress.admits(records):
                    for batch in split_by_bytes(records, self._settings.batch_limits[1]):
                        self._handle(batch, classifier)
                    self._between_batches(idle=not records)
            except TransientError as error:
                log.warning("Reading again from the last commit: %s", error)
                self._delivery.recover()
                self._progress.rewind()
        self._monitor.turn(ready=False)
        # A rebalance can hold the last commit up, and only ends while we poll. What is read now stays uncommitted.
        while self._watch.finds_every_topic and not self._consumer.commit({}):
            self._consumer.poll(1, _IDLE_SECONDS)

    def _handle(self, records: Sequence[Record], classifier: Classifier) -> None:
        with self._pacer.timing(len(records)):
            batch = self._pipeline.label(records, classifier)
        if not self._guard.holds(batch.documents):
            with self._monitor.timing("deliver"), self._delivery_pacer.timing(len(records)):
                counts = self._delivery.deliver(batch)
            self._progress.delivered(records)
            self._monitor.delivered(batch, counts)

    def _between_batches(self, idle: bool) -> None:
        if self._guard.release():
            self._progress.rewind()
        elif self._watch.look():
            if overdue := self._progress.overdue_commits(idle):
                self._delivery.commit(overdue)
            if idle:
                self._consumer.commit({})
