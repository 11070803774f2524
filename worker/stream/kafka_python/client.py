import logging
import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing, contextmanager, suppress
from typing import Any

import kafka
from kafka import errors
from kafka.coordinator.assignors.cooperative_sticky import CooperativeStickyAssignor

from schemas.settings import NO_TRANSACTIONS, KafkaSettings
from worker.records.codec import MAX_RECORD_BYTES
from worker.stream import client
from worker.stream.client import (
    ADMIN_SECONDS,
    Membership,
    StreamError,
    TransientError,
    UnknownSettingError,
)
from worker.stream.kafka_python.admin import Admin
from worker.stream.kafka_python.consumer import Consumer
from worker.stream.kafka_python.producer import Producer
from worker.stream.kafka_python.translation import REQUEST_MS, attempt
from worker.stream.overrides import option_name, overrides
from worker.stream.sizes import SizeLimits

_SHARED = {"client_id": "triagem", "bootstrap_timeout_ms": REQUEST_MS, "reconnect_backoff_max_ms": 2000}
_CONSUMER = {
    "enable_auto_commit": False,
    "auto_offset_reset": "earliest",
    "isolation_level": "read_committed",
    "partition_assignment_strategy": (CooperativeStickyAssignor,),
    "allow_auto_create_topics": False,
    "fetch_max_bytes": 8 << 20,
    "metrics_enabled": False,
}
_IN_FLIGHT = "max_in_flight_requests_per_connection"
_PRODUCER = {
    "enable_idempotence": True,
    # Splitting a batch that is too large reuses sequence numbers, which is only safe with none other in flight.
    _IN_FLIGHT: 1,
    "delivery_timeout_ms": 2**31 - 1,
    # send() ends with a flush, so waiting costs nothing and fills the batches.
    "linger_ms": 100,
    "batch_size": 256 << 10,
    "max_block_ms": REQUEST_MS,
    # The topic's own limit decides what is too large.
    "max_request_size": 2 * MAX_RECORD_BYTES,
    "metrics_enabled": False,
}

# It logs every failed connection, and a command that cannot start should end with one line.
logging.getLogger("kafka").setLevel(logging.CRITICAL)


@contextmanager
def _connection_failures() -> Iterator[list[Exception]]:
    """Whatever keeps it from connecting, it raises a time-out. The cause, such as a wrong password, is only logged."""
    causes: list[Exception] = []

    def keep(record: logging.LogRecord) -> bool:
        late = errors.KafkaTimeoutError, errors.NodeNotReadyError
        causes.extend(part for part in record.args or () if isinstance(part, Exception) and not isinstance(part, late))
        return False

    source = logging.getLogger("kafka.net.manager")
    source.addFilter(keep)
    source.setLevel(logging.WARNING)
    try:
        yield causes
    finally:
        source.setLevel(logging.NOTSET)
        source.removeFilter(keep)


def _typed(name: str, text: str, option: str) -> object:
    """A setting's text as the type that kafka-python expects."""
    defaults = kafka.KafkaConsumer.DEFAULT_CONFIG | kafka.KafkaProducer.DEFAULT_CONFIG
    if name not in defaults:
        raise UnknownSettingError(f"{option} is not a setting of kafka-python")
    if name == _IN_FLIGHT and text.strip() != "1":
        raise UnknownSettingError(f"{option} cannot be set with kafka-python: it could lose or reorder records")
    default = defaults[name]
    try:
        if name == "api_version":
            return tuple(map(int, text.split(".")))
        if isinstance(default, bool):
            return {"true": True, "false": False}[text.lower()]
        if isinstance(default, int | float) or name.endswith("_bytes"):
            return int(text)
    except KeyError, ValueError:
        raise UnknownSettingError(f"{option} has a value of the wrong type") from None
    if name.endswith("serializer") or (default is not None and not isinstance(default, str)):
        raise UnknownSettingError(f"{option} cannot be set from text with kafka-python")
    if name == "security_protocol":
        if text.upper() not in ("PLAINTEXT", "SSL", "SASL_PLAINTEXT", "SASL_SSL"):  # It would connect in the clear.
            raise StreamError(f"{option} must be plaintext, ssl, sasl_plaintext or sasl_ssl")
        return text.upper()
    return None if (name, text) == ("compression_type", "none") else text


class KafkaClient:
    def __init__(self, settings: KafkaSettings) -> None:
        self._brokers = settings.brokers
        self._given = [text for value in settings.kafka.values() if (text := value.get_secret_value())]
        self._overrides: dict[str, Any] = {}
        for dotted, text in overrides(settings).items():
            name = dotted.replace(".", "_")
            self._overrides[name] = _typed(name, text, option_name(settings, dotted))

    def _open(self, kind: Any, defaults: Mapping[str, object], **fixed: object) -> Any:
        config = {"bootstrap_servers": self._brokers.split(","), **_SHARED, **defaults, **self._overrides, **fixed}
        try:
            with _connection_failures() as causes:
                return kind(**{name: value for name, value in config.items() if name in kind.DEFAULT_CONFIG})
        except (ValueError, OSError, errors.KafkaConfigurationError) as failure:
            raise StreamError(f"cannot use the Kafka settings: {self._without_values(str(failure))}") from None
        except errors.KafkaError as failure:
            cause = str([*causes, failure][0])
            if "sasl_mechanism" in config and "disconnected" in cause:
                cause += " (as after a failed authentication: check the user name, password and mechanism)"
            raise TransientError(f"cannot reach Kafka at {self._brokers}: {cause}") from None

    def _without_values(self, complaint: str) -> str:
        for text in self._given:
            complaint = re.sub(rf"(?<!\w){re.escape(text)}(?!\w)", "...", complaint)
        return complaint

    def topics(self) -> Mapping[str, int]:
        with closing(self._open(kafka.KafkaAdminClient, {})) as admin, attempt("list the topics"):
            return {topic["name"]: len(topic["partitions"]) for topic in admin.describe_topics()}

    def can_write(self, topic: str) -> bool:
        with closing(self._open(kafka.KafkaProducer, {"max_block_ms": 3000})) as producer, suppress(errors.KafkaError):
            return bool(producer.partitions_for(topic))
        return False

    def permissions(self, topic: str) -> set[str]:
        with closing(self._open(kafka.KafkaAdminClient, {})) as admin, attempt(f"describe the topic {topic}"):
            return set(admin.describe_topics([topic])[0].get("authorized_operations") or [])

    def create_topics(self, topics: Sequence[str]) -> None:
        with closing(self._open(kafka.KafkaAdminClient, {})) as admin:
            for topic in topics:
                with attempt(f"create the topic {topic}"), suppress(errors.TopicAlreadyExistsError):
                    admin.create_topics([topic])

    def admin(self, group: str) -> Admin:
        limits = dict.fromkeys(["request_timeout_ms", "socket_connection_setup_timeout_ms"], ADMIN_SECONDS * 1000)
        return Admin(self._open(kafka.KafkaAdminClient, {}, **limits))

    def consumer(self, membership: Membership | None = None) -> Consumer:
        identity = {"group_id": membership.group, "group_instance_id": membership.instance} if membership else {}
        return Consumer(self._open(kafka.KafkaConsumer, {**_CONSUMER, **identity}))

    def transactions(self, consumer: client.Consumer, group: str) -> client.Transactions:
        raise StreamError(NO_TRANSACTIONS)

    def producer(self) -> Producer:
        config: dict[str, Any] = _PRODUCER | self._overrides
        limits = SizeLimits(config["batch_size"], compressed=bool(config.get("compression_type")))
        return Producer(lambda: self._open(kafka.KafkaProducer, _PRODUCER, batch_size=limits.batch_bytes), limits)
