"""The worker: poll, label, publish, commit."""

import logging
import threading
from contextlib import closing

from schemas.settings import WorkerSettings
from worker.bundles.live import LiveBundles
from worker.pipeline import Pipeline
from worker.records import split_by_bytes
from worker.stream.client import connect
from worker.stream.delivery import AtLeastOnce
from worker.stream.messages import Outputs
from worker.stream.topics import create_missing, partitions_to_read, require_writable

# How soon an idle worker notices that it should stop.
_IDLE_SECONDS = 0.2

log = logging.getLogger(__name__)


def run_worker(settings: WorkerSettings, stop: threading.Event) -> None:
    client = connect(settings)
    bundles = LiveBundles(settings.bundles, settings.task, settings.alternatives)
    pipeline = Pipeline(settings)
    outputs = Outputs(settings.output_topic, settings.dead_letter_topic)
    if settings.create_topics:
        create_missing(client, [*settings.input_topic, settings.output_topic, settings.dead_letter_topic])
    partitions_to_read(client, settings.input_topic)
    require_writable(client, [settings.output_topic, settings.dead_letter_topic])

    with (
        bundles.watching(),
        closing(client.producer()) as producer,
        closing(client.consumer(settings.group)) as consumer,
    ):
        delivery = AtLeastOnce(consumer, producer, outputs)
        consumer.subscribe(settings.input_topic)
        log.info("Labelling %s into %s", ", ".join(settings.input_topic), settings.output_topic)
        while not stop.is_set():
            records = consumer.poll(settings.batch_records, _IDLE_SECONDS, settings.batch_wait_ms / 1000)
            for batch in split_by_bytes(records, settings.batch_bytes):
                outcomes = pipeline.label(batch, bundles.classifier)
                delivery.deliver(batch, outputs.messages(batch, outcomes))
            consumer.commit({})
    log.info("Stopped")
