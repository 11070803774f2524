"""The client interface on kafka-python."""

import logging
import time
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import closing, contextmanager, suppress
from typing import Any

import kafka
from kafka import OffsetAndMetadata, TopicPartition, errors
from kafka.coordinator.assignors.cooperative_sticky import CooperativeStickyAssignor

from schemas.settings import KafkaSettings
from worker.decoding import MAX_RECORD_BYTES
from worker.records import Message, Record
from worker.stream.client import EARLIEST, LATEST, REQUEST_SECONDS, Offsets, Partition, StreamError
from worker.stream.overrides import overrides

_REQUEST_MS = REQUEST_SECONDS * 1000
_SHARED = {"client_id": "triagem", "bootstrap_timeout_ms": _REQUEST_MS, "reconnect_backoff_max_ms": 2000}
_CONSUMER = {
    "enable_auto_commit": False,
    "auto_offset_reset": "earliest",
    "isolation_level": "read_committed",
    "partition_assignment_strategy": (CooperativeStickyAssignor,),
    "allow_auto_create_topics": False,
    "fetch_max_bytes": 8 << 20,
    "metrics_enabled": False,
}
_PRODUCER = {
    "enable_idempotence": True,
    # Splitting a batch that is too large reuses sequence numbers, which is only safe with none other in flight.
    "max_in_flight_requests_per_connection": 1,
    "delivery_timeout_ms": 2**31 - 1,
    # send() ends with a flush, so waiting costs nothing and fills the batches.
    "linger_ms": 100,
    "batch_size": 256 << 10,
    "max_block_ms": _REQUEST_MS,
    # The topic's own limit decides what is too large.
    "max_request_size": 2 * MAX_RECORD_BYTES,
    "metrics_enabled": False,
}
_TOO_LARGE = (errors.MessageSizeTooLargeError, errors.RecordListTooLargeError)

log = logging.getLogger(__name__)
# It logs every failed connection and routine rebalance as an error. What matters reaches us as an exception.
logging.getLogger("kafka").setLevel(logging.CRITICAL)


@contextmanager
def _attempt(action: str) -> Iterator[None]:
    try:
        yield
    except errors.KafkaError as failure:
        raise StreamError(f"cannot {action}: {failure}") from None


def _typed(name: str, text: str) -> object:
    """A setting's text as the type that kafka-python expects."""
    defaults = kafka.KafkaConsumer.DEFAULT_CONFIG | kafka.KafkaProducer.DEFAULT_CONFIG
    option = f"--kafka {name.replace('_', '.')}"
    if name not in defaults:
        raise StreamError(f"{option} is not a setting of kafka-python")
    default = defaults[name]
    try:
        if name == "api_version":
            return tuple(map(int, text.split(".")))
        if isinstance(default, bool):
            return {"true": True, "false": False}[text.lower()]
        if isinstance(default, int | float) or name.endswith("_bytes"):
            return int(text)
    except (KeyError, ValueError):
        raise StreamError(f"{option} has a value of the wrong type") from None
    if default is not None and not isinstance(default, str):
        raise StreamError(f"{option} cannot be set from text with kafka-python")
    if name == "security_protocol":
        return text.upper()
    return None if (name, text) == ("compression_type", "none") else text


class KafkaClient:
    def __init__(self, settings: KafkaSettings) -> None:
        self._brokers = settings.brokers
        named = {name.replace(".", "_"): text for name, text in overrides(settings).items()}
        self._overrides = {name: _typed(name, text) for name, text in named.items()}

    def _open(self, kind: Any, defaults: Mapping[str, object]) -> Any:
        config = {"bootstrap_servers": self._brokers.split(","), **_SHARED, **defaults, **self._overrides}
        try:
            return kind(**{name: value for name, value in config.items() if name in kind.DEFAULT_CONFIG})
        except (ValueError, errors.KafkaConfigurationError) as failure:
            raise StreamError(f"cannot use the Kafka settings: {failure}") from None
        except errors.KafkaError as failure:
            raise StreamError(f"cannot reach Kafka at {self._brokers}: {failure}") from None

    def topics(self) -> Mapping[str, int]:
        with closing(self._open(kafka.KafkaAdminClient, {})) as admin, _attempt("list the topics"):
            return {topic["name"]: len(topic["partitions"]) for topic in admin.describe_topics()}

    def can_write(self, topic: str) -> bool:
        with closing(self._open(kafka.KafkaProducer, {"max_block_ms": 3000})) as producer, suppress(errors.KafkaError):
            return bool(producer.partitions_for(topic))
        return False

    def create_topics(self, topics: Sequence[str]) -> None:
        with closing(self._open(kafka.KafkaAdminClient, {})) as admin:
            for topic in topics:
                with _attempt(f"create the topic {topic}"), suppress(errors.TopicAlreadyExistsError):
                    admin.create_topics([topic])

    def consumer(self, group: str | None = None) -> "Consumer":
        return Consumer(self._open(kafka.KafkaConsumer, {**_CONSUMER, "group_id": group}))

    def producer(self) -> "Producer":
        return Producer(lambda: self._open(kafka.KafkaProducer, _PRODUCER))


class _Listener(kafka.ConsumerRebalanceListener):  # type: ignore[misc]
    """Runs on the client's I/O thread, where committing is not allowed."""

    def __init__(self, uncommitted: Offsets) -> None:
        self._uncommitted = uncommitted

    def on_partitions_assigned(self, assigned: Collection[Partition]) -> None:
        pass

    def on_partitions_revoked(self, revoked: Collection[Partition]) -> None:
        for partition in revoked:
            self._uncommitted.pop(partition, None)


class Consumer:
    def __init__(self, consumer: Any) -> None:
        self._consumer = consumer
        self._uncommitted: Offsets = {}

    def subscribe(self, topics: Sequence[str]) -> None:
        self._consumer.subscribe(list(topics), listener=_Listener(self._uncommitted))

    def assign(self, offsets: Offsets) -> None:
        self._consumer.assign([TopicPartition(*partition) for partition in offsets])
        for partition, offset in offsets.items():
            self._consumer.seek(TopicPartition(*partition), offset)

    def poll(self, limit: int, timeout: float, linger: float = 0) -> list[Record]:
        # It hands over whole fetches, which fill by themselves while the previous batch is handled: no need to linger.
        try:
            self._finish_joining()
            found = self._consumer.poll(timeout_ms=timeout * 1000, max_records=limit)
        except errors.CorruptRecordError as failure:
            advice = "if a header's name is not UTF-8, --client confluent can get past it"
            raise StreamError(f"cannot read: {failure} ({advice})") from None
        except errors.KafkaError as failure:
            if not isinstance(failure, errors.RetriableError):
                raise StreamError(f"cannot read: {failure}") from None
            log.warning("Kafka: %s", failure)
            return []
        return [
            Record(topic, partition, message.offset, message.value, message.key, message.headers, message.timestamp)
            for (topic, partition), messages in found.items()
            for message in messages
        ]

    def _finish_joining(self) -> None:
        """kafka-python 3.0 drops a join that completes between two polls, and may then never read again."""
        coordinator = self._consumer._coordinator
        if self._consumer.subscription() and (coordinator.rejoining or coordinator.need_rejoin()):
            coordinator.request_rejoin()
            coordinator.ensure_active_group(timeout_ms=_REQUEST_MS / 2)

    def commit(self, offsets: Offsets) -> None:
        self._uncommitted.update(offsets)
        wanted = {
            TopicPartition(*p): OffsetAndMetadata(offset, "", -1) for p, offset in self._uncommitted.copy().items()
        }
        if not wanted:
            return
        try:
            self._consumer.commit(wanted, timeout_ms=_REQUEST_MS)
        except errors.AuthorizationError as failure:
            raise StreamError(f"cannot commit offsets: {failure}") from None
        except errors.KafkaError as failure:
            log.info("The commit will be tried again: %s", failure)
        else:
            self._uncommitted.clear()

    def committed(self, partitions: Collection[Partition]) -> Offsets:
        with _attempt("read the group's offsets"):
            found = {p: self._consumer.committed(TopicPartition(*p), timeout_ms=_REQUEST_MS) for p in partitions}
        return {partition: offset for partition, offset in found.items() if offset is not None}

    def offsets_at(self, partitions: Collection[Partition], time_ms: int) -> Offsets:
        named = [TopicPartition(*partition) for partition in partitions]
        with _attempt("look up offsets"):
            if time_ms == EARLIEST:
                return dict(self._consumer.beginning_offsets(named, _REQUEST_MS))
            ends: Offsets = self._consumer.end_offsets(named, _REQUEST_MS)
            if time_ms == LATEST:
                return ends
            found = self._consumer.offsets_for_times(dict.fromkeys(named, time_ms), _REQUEST_MS)
        return ends | {partition: first.offset for partition, first in found.items() if first}

    def close(self) -> None:
        self._consumer.close(autocommit=False, timeout_ms=_REQUEST_MS)


class Producer:
    def __init__(self, open_producer: Callable[[], Any]) -> None:
        self._open = open_producer
        self._producer = open_producer()

    def send(self, messages: Sequence[Message]) -> list[int]:
        deliveries = [self._enqueue(message) for message in messages]
        started = time.monotonic()
        # flush() also returns normally when deliveries failed: only the futures tell.
        while waiting := sum(not delivery.is_done for delivery in deliveries):
            if time.monotonic() - started > REQUEST_SECONDS:
                log.warning("Kafka has not acknowledged %d records for %.0f s", waiting, time.monotonic() - started)
            # It raises UnknownError when a batch that it waits for is split for being too large.
            with suppress(errors.KafkaTimeoutError, errors.UnknownError):
                self._producer.flush(REQUEST_SECONDS)
        refused = [position for position, delivery in enumerate(deliveries) if delivery.failed()]
        for position in refused:
            if not isinstance(deliveries[position].exception, _TOO_LARGE):
                raise StreamError(f"cannot write to {messages[position].topic}: {deliveries[position].exception}")
        if refused:  # After one refusal by the broker, it fails everything.
            self.close()
            self._producer = self._open()
        return refused

    def _enqueue(self, message: Message) -> Any:
        topic, value, key, headers, timestamp = message
        # It cannot write a header whose value is null.
        headers = [(name, content or b"") for name, content in headers] if headers else None
        while True:
            try:
                return self._producer.send(
                    topic, value, key, headers, timestamp_ms=timestamp if timestamp > 0 else None
                )
            except errors.KafkaTimeoutError:
                log.warning("Waiting for Kafka to tell where the topic %s is", topic)
            except errors.KafkaError as failure:
                return kafka.future.Future().failure(failure)

    def close(self) -> None:
        with suppress(errors.KafkaTimeoutError):
            self._producer.close(timeout=1)
