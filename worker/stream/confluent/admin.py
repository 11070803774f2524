import uuid
from collections.abc import Collection, Sequence
from contextlib import suppress
from typing import Any

from confluent_kafka import Consumer, KafkaError, KafkaException, TopicCollection
from confluent_kafka.admin import AdminClient, ConfigResource  # type: ignore[attr-defined]

from worker.stream.client import ADMIN_SECONDS, EARLIEST, Offsets, Partition
from worker.stream.confluent.translation import attempt, to_offsets, to_partitions

_ABSENT = (KafkaError.UNKNOWN_TOPIC_OR_PART, KafkaError.TOPIC_AUTHORIZATION_FAILED)


def _code(answer: Any) -> int | None:
    return failure.args[0].code() if (failure := answer.exception()) else None


class Admin:
    """Only the controller is asked through the admin client: librdkafka can abort when another request times out."""

    def __init__(self, config: dict[str, Any], group: str, cluster: Any) -> None:
        """`cluster` is its metadata."""
        self._admin = AdminClient(config | {"allow.auto.create.topics": False})
        self._failed = False
        self._consumer = Consumer(config | {"group.id": group, "enable.auto.commit": False})
        self._cluster_id = cluster.cluster_id
        # librdkafka would wait in vain for the embedded broker, which has no controller.
        self._answers = cluster.controller_id in cluster.brokers

    def topic_ids(self, topics: Sequence[str]) -> dict[str, str]:
        with attempt("describe the input topics"):
            if not self._answers:
                return dict.fromkeys(self._admin.list_topics(timeout=ADMIN_SECONDS).topics.keys() & topics, "")
            if self._failed:  # It would keep waiting for the same controller. Any broker can name another.
                self._admin.list_topics(topics[0], timeout=ADMIN_SECONDS)
            self._failed = True
            asked = self._admin.describe_topics(TopicCollection(list(topics)), request_timeout=ADMIN_SECONDS)
            ids = {name: self._id(found.result()) for name, found in asked.items() if _code(found) not in _ABSENT}
            self._failed = False
            return ids

    def _id(self, topic: Any) -> str:
        halves = topic.topic_id.get_most_significant_bits(), topic.topic_id.get_least_significant_bits()
        whole = uuid.UUID(bytes=b"".join(half.to_bytes(8, signed=True) for half in halves))
        return f"{self._cluster_id}/{whole}" if whole.int else ""

    def log_starts(self, partitions: Collection[Partition]) -> Offsets:
        with suppress(KafkaException):
            asked = to_partitions(dict.fromkeys(partitions, EARLIEST))
            found = self._consumer.offsets_for_times(asked, ADMIN_SECONDS) if asked else []
            return to_offsets([partition for partition in found if not partition.error])
        return {}

    def cleanup_policy(self, topic: str) -> str | None:
        if not self._answers:
            return None
        (answer,) = self._admin.describe_configs(
            [ConfigResource("topic", topic)], request_timeout=ADMIN_SECONDS
        ).values()
        policy = None if answer.exception() else answer.result().get("cleanup.policy")
        return str(policy.value) if policy else None

    def close(self) -> None:
        self._consumer.close()
