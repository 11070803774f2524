"""The client interface on confluent-kafka (librdkafka)."""

import logging
import time
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any

import confluent_kafka
from confluent_kafka import KafkaError, KafkaException, TopicPartition
from confluent_kafka.admin import AdminClient
from confluent_kafka.cimpl import NewTopic

from schemas.settings import KafkaSettings
from worker.decoding import MAX_RECORD_BYTES
from worker.records import UNREADABLE_HEADERS, Message, Record
from worker.stream.client import LATEST, REQUEST_SECONDS, Offsets, Partition, StreamError
from worker.stream.overrides import overrides

_CONSUMER = {
    "enable.auto.commit": False,
    "enable.auto.offset.store": False,
    "auto.offset.reset": "earliest",
    "isolation.level": "read_committed",
    "partition.assignment.strategy": "cooperative-sticky",
    "check.crcs": True,
    # The default, a second, stalls a consumer that empties its queue sooner.
    "fetch.queue.backoff.ms": 10,
    "queued.max.messages.kbytes": 8 << 10,
    "fetch.max.bytes": 8 << 20,
}
_PRODUCER = {
    "enable.idempotence": True,
    # As Java and kafka-python do, so that a key stays on its partition whoever writes it.
    "partitioner": "murmur2_random",
    "delivery.timeout.ms": 0,
    "delivery.report.only.error": True,
    # The topic's own limit decides what is too large.
    "message.max.bytes": 2 * MAX_RECORD_BYTES,
}
_TOO_LARGE = (KafkaError.MSG_SIZE_TOO_LARGE, KafkaError.RECORD_LIST_TOO_LARGE)
_DENIED = (
    KafkaError.TOPIC_AUTHORIZATION_FAILED,
    KafkaError.GROUP_AUTHORIZATION_FAILED,
    KafkaError.CLUSTER_AUTHORIZATION_FAILED,
)

log = logging.getLogger(__name__)


def _topic_partitions(offsets: Offsets) -> list[TopicPartition]:
    return [TopicPartition(*partition, offset) for partition, offset in offsets.items()]


def _offsets(partitions: Sequence[TopicPartition]) -> Offsets:
    return {(found.topic, found.partition): found.offset for found in partitions if found.offset >= 0}


@contextmanager
def _attempt(action: str) -> Iterator[None]:
    try:
        yield
    except KafkaException as failure:
        raise StreamError(f"cannot {action}: {failure.args[0].str()}") from None


class KafkaClient:
    def __init__(self, settings: KafkaSettings) -> None:
        self._brokers = settings.brokers
        self._overrides = overrides(settings)

    def _config(self, defaults: Mapping[str, Any]) -> dict[str, Any]:
        # Level 3 keeps errors, and drops the warnings about producer settings on a consumer and the reverse.
        shared = {"bootstrap.servers": self._brokers, "client.id": "triagem", "log_level": 3, "logger": log}
        return {**shared, "socket.nagle.disable": True, **defaults, **self._overrides}

    def _metadata(self, topic: str | None = None) -> Any:
        errors: list[KafkaError] = []
        with _attempt("use the --kafka settings"):
            asker = confluent_kafka.Producer(self._config({"error_cb": errors.append, "log_level": 0}))
        try:
            return asker.list_topics(topic, timeout=REQUEST_SECONDS)
        except KafkaException as failure:
            asker.poll(0)
            causes = [failure.args[0], *(error for error in errors if error.code() != KafkaError._ALL_BROKERS_DOWN)]
            raise StreamError(f"cannot reach Kafka at {self._brokers}: {causes[-1].str()}") from None

    def topics(self) -> Mapping[str, int]:
        return {name: len(topic.partitions) for name, topic in self._metadata().topics.items()}

    def can_write(self, topic: str) -> bool:
        return self._metadata(topic).topics[topic].error is None

    def create_topics(self, topics: Sequence[str]) -> None:
        admin = AdminClient(self._config({}))
        for topic, created in admin.create_topics([NewTopic(topic) for topic in topics]).items():
            failure: Any = created.exception()
            if failure and failure.args[0].code() != KafkaError.TOPIC_ALREADY_EXISTS:
                raise StreamError(f"cannot create the topic {topic}: {failure.args[0].str()}")

    def consumer(self, group: str | None = None) -> "Consumer":
        with _attempt("use the --kafka settings"):
            # librdkafka wants a group's name even when it will never join one.
            return Consumer(self._config({**_CONSUMER, "group.id": group or "triagem.reader"}))

    def producer(self) -> "Producer":
        with _attempt("use the --kafka settings"):
            return Producer(self._config(_PRODUCER))


class Consumer:
    def __init__(self, config: dict[str, Any]) -> None:
        self._consumer = confluent_kafka.Consumer(config)
        self._uncommitted: Offsets = {}
        self._busy = False

    def subscribe(self, topics: Sequence[str]) -> None:
        self._consumer.subscribe(list(topics), on_revoke=self._on_revoke, on_lost=self._on_lost)

    def _on_revoke(self, _: object, partitions: list[TopicPartition]) -> None:
        self.commit({})
        self._on_lost(_, partitions)

    def _on_lost(self, _: object, partitions: list[TopicPartition]) -> None:
        for gone in partitions:
            self._uncommitted.pop((gone.topic, gone.partition), None)

    def assign(self, offsets: Offsets) -> None:
        self._consumer.assign(_topic_partitions(offsets))

    def poll(self, limit: int, timeout: float, linger: float = 0) -> list[Record]:
        # consume(n) waits out its whole timeout unless n records come, so an idle consumer asks for one.
        with _attempt("read"):
            found: list[Any] = self._consumer.consume(*((limit, linger) if self._busy else (1, timeout)))
        self._busy = bool(found)
        records = []
        for message in found:
            if error := message.error():
                self._on_error(error)
                continue
            try:
                headers = message.headers()
            except (SystemError, UnicodeDecodeError):
                headers = UNREADABLE_HEADERS
            position = message.topic(), message.partition(), message.offset()
            records.append(Record(*position, message.value(), message.key(), headers, message.timestamp()[1]))
        return records

    def _on_error(self, error: KafkaError) -> None:
        # librdkafka steps over a batch that it cannot decode, and a later commit would lose it.
        undecodable = (KafkaError._BAD_MSG, KafkaError._BAD_COMPRESSION, KafkaError._NOT_IMPLEMENTED)
        if error.fatal() or error.code() in (KafkaError._FATAL, *_DENIED, *undecodable):
            raise StreamError(f"cannot read: {error.str()}")
        log.warning("Kafka: %s", error.str())

    def commit(self, offsets: Offsets) -> None:
        self._uncommitted |= offsets
        if not self._uncommitted:
            return
        try:
            results = self._consumer.commit(offsets=_topic_partitions(self._uncommitted), asynchronous=False)
        except KafkaException as failure:
            if failure.args[0].code() in _DENIED:
                raise StreamError(f"cannot commit offsets: {failure.args[0].str()}") from None
            log.info("The commit will be tried again: %s", failure.args[0].str())
        else:
            self._uncommitted = _offsets([result for result in results if result.error])

    def committed(self, partitions: Collection[Partition]) -> Offsets:
        with _attempt("read the group's offsets"):
            return _offsets(self._consumer.committed([TopicPartition(*p) for p in partitions], REQUEST_SECONDS))

    def offsets_at(self, partitions: Collection[Partition], time_ms: int) -> Offsets:
        with _attempt("look up offsets"):
            times = _topic_partitions(dict.fromkeys(partitions, time_ms))
            found = _offsets(self._consumer.offsets_for_times(times, REQUEST_SECONDS))
        past_the_end = [partition for partition in partitions if partition not in found]
        if past_the_end and time_ms == LATEST:
            raise StreamError("cannot look up offsets: partition {1} of {0} has no leader".format(*past_the_end[0]))
        return found | self.offsets_at(past_the_end, LATEST) if past_the_end else found

    def close(self) -> None:
        self._consumer.close()


class Producer:
    def __init__(self, config: dict[str, Any]) -> None:
        self._failures: list[tuple[KafkaError, Any]] = []
        self._producer = confluent_kafka.Producer({**config, "on_delivery": self._on_failure})

    def _on_failure(self, error: KafkaError, message: object) -> None:
        self._failures.append((error, message))

    def send(self, messages: Sequence[Message]) -> list[int]:
        self._failures.clear()
        too_large = [position for position, message in enumerate(messages) if not self._enqueue(message)]
        started = time.monotonic()
        # flush() also returns normally when deliveries failed: only the reports tell.
        while waiting := self._producer.flush(REQUEST_SECONDS):
            log.warning("Kafka has not acknowledged %d records for %.0f s", waiting, time.monotonic() - started)
        if not self._failures:
            return too_large
        for error, message in self._failures:
            if error.code() not in _TOO_LARGE:
                raise StreamError(f"cannot write to {message.topic()}: {error.str()}")
        # A callback for each message would name it exactly, at a cost to every record. Equal ones are all sent again.
        refused = {(message.topic(), message.value(), message.key()) for _, message in self._failures}
        return sorted({*too_large, *(position for position, message in enumerate(messages) if message[:3] in refused)})

    def _enqueue(self, message: Message) -> bool:
        topic, value, key, headers, timestamp = message
        while True:
            try:
                self._producer.produce(topic, value, key, timestamp=max(timestamp, 0), headers=headers)  # type: ignore[arg-type]
            except BufferError:
                self._producer.poll(0.01)
            except KafkaException as failure:
                if failure.args[0].code() in _TOO_LARGE:
                    return False
                raise StreamError(f"cannot write to {topic}: {failure.args[0].str()}") from None
            else:
                return True

    def close(self) -> None:
        # What is still queued belongs to a send that failed, and its offsets were not committed.
        self._producer.purge(blocking=False)
