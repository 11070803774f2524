import logging
import uuid
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any

import confluent_kafka
from confluent_kafka import KafkaError, KafkaException, TopicCollection
from confluent_kafka.admin import AdminClient
from confluent_kafka.cimpl import NewTopic

from schemas.settings import KafkaSettings
from worker.records.codec import MAX_RECORD_BYTES
from worker.stream import client
from worker.stream.client import REQUEST_SECONDS, Membership, StreamError, TransientError
from worker.stream.confluent.admin import Admin
from worker.stream.confluent.consumer import Consumer
from worker.stream.confluent.producer import Producer, Transactions
from worker.stream.confluent.translation import attempt
from worker.stream.overrides import overrides, settings_error

_CONSUMER = {
    "enable.auto.commit": False,
    "enable.auto.offset.store": False,
    "auto.offset.reset": "earliest",
    "isolation.level": "read_committed",
    "check.crcs": True,
    # The default, a second, stalls a consumer that empties its queue sooner.
    "fetch.queue.backoff.ms": 10,
    "queued.max.messages.kbytes": 14 << 10,
    "queued.min.messages": 50_000,
}
_PROTOCOLS = {
    "classic": {"partition.assignment.strategy": "cooperative-sticky"},
    "consumer": {"group.protocol": "consumer"},
}
_PRODUCER = {
    "enable.idempotence": True,
    # As Java and kafka-python do, so that a key stays on its partition whoever writes it.
    "partitioner": "murmur2_random",
    "delivery.report.only.error": True,
    "batch.size": 1_000_000,
    # The topic's own limit decides what is too large.
    "message.max.bytes": 2 * MAX_RECORD_BYTES,
}
# A killed worker's open transaction holds up readers of the output for this long.
_TRANSACTION_MS = 20_000

log = logging.getLogger(__name__)


class KafkaClient:
    def __init__(self, settings: KafkaSettings) -> None:
        self._brokers = settings.brokers
        self._settings = settings
        self._overrides = overrides(settings)

    @contextmanager
    def _configuring(self) -> Iterator[None]:
        try:
            yield
        except KafkaException as failure:
            raise settings_error(self._settings, failure.args[0].str()) from None

    def _config(self, defaults: Mapping[str, Any]) -> dict[str, Any]:
        # Level 3 keeps errors, and drops the warnings about producer settings on a consumer and the reverse.
        shared = {"bootstrap.servers": self._brokers, "client.id": "triagem", "log_level": 3, "logger": log}
        return {**shared, "socket.nagle.disable": True, "reconnect.backoff.max.ms": 2000, **defaults, **self._overrides}

    def _reading_config(self, defaults: Mapping[str, Any]) -> dict[str, Any]:
        """message.max.bytes limits what is written, but librdkafka also refuses any fetch limit that is lower."""
        return self._config(defaults) | {"message.max.bytes": 1000}

    def _metadata(self, topic: str | None = None) -> Any:
        errors: list[KafkaError] = []
        with self._configuring():
            asker = confluent_kafka.Producer(self._config({"error_cb": errors.append, "log_level": 0}))
        # In short tries, since a refused password or certificate is only told to the callback.
        for _ in range(REQUEST_SECONDS // 2):
            try:
                return asker.list_topics(topic, timeout=2)
            except KafkaException as failure:
                errors.insert(0, failure.args[0])
                asker.poll(0)
            if any(error.code() in (KafkaError._AUTHENTICATION, KafkaError._SSL) for error in errors):
                break
        cause = [error for error in errors if error.code() != KafkaError._ALL_BROKERS_DOWN][-1]
        raise TransientError(f"cannot reach Kafka at {self._brokers}: {cause.str()}")

    def topics(self) -> Mapping[str, int]:
        return {name: len(topic.partitions) for name, topic in self._metadata().topics.items()}

    def can_write(self, topic: str) -> bool:
        return self._metadata(topic).topics[topic].error is None

    def permissions(self, topic: str) -> set[str]:
        admin = AdminClient(self._config({}))
        with attempt(f"describe the topic {topic}"):
            asked = admin.describe_topics(TopicCollection([topic]), include_authorized_operations=True)
            return {operation.name for operation in asked[topic].result().authorized_operations or []}

    def create_topics(self, topics: Sequence[str]) -> None:
        admin = AdminClient(self._config({}))
        for topic, created in admin.create_topics([NewTopic(topic) for topic in topics]).items():
            failure: Any = created.exception()
            if failure and failure.args[0].code() != KafkaError.TOPIC_ALREADY_EXISTS:
                raise StreamError(f"cannot create the topic {topic}: {failure.args[0].str()}")

    def admin(self, group: str) -> Admin:
        # Nothing polls it, so whatever it logged would pile up.
        return Admin(self._reading_config({}) | {"log_level": 0}, group, self._metadata())

    def consumer(self, membership: Membership | None = None) -> Consumer:
        # librdkafka wants a group's name even when it will never join one.
        group, protocol, instance = membership or Membership("triagem.reader")
        identity = _PROTOCOLS[protocol] | ({"group.instance.id": instance} if instance else {})
        config = self._reading_config({**_CONSUMER, "group.id": group})
        with self._configuring():
            return Consumer(config, identity | {name: config[name] for name in identity.keys() & config})

    def producer(self) -> Producer:
        with self._configuring():
            return Producer(self._config({**_PRODUCER, "delivery.timeout.ms": 0}))

    def transactions(self, consumer: client.Consumer, group: str) -> Transactions:
        assert isinstance(consumer, Consumer)
        # The group fences zombies (KIP-447), so the id can be random and replicas need no identity.
        identity = {"transactional.id": f"{group}-{uuid.uuid4()}", "transaction.timeout.ms": _TRANSACTION_MS}
        # Back-to-back transactions are told to try again, and the default pause of 100 ms would set the pace.
        with self._configuring():
            return Transactions(self._config({**_PRODUCER, **identity, "retry.backoff.ms": 5}), consumer)
