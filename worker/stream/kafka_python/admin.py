from collections.abc import Collection, Sequence
from contextlib import suppress
from typing import Any

from kafka import TopicPartition, errors
from kafka.admin import ConfigResource

from worker.stream.client import EARLIEST, Offsets, Partition, TransientError

_ABSENT = (errors.UnknownTopicOrPartitionError.errno, errors.TopicAuthorizationFailedError.errno)


class Admin:
    def __init__(self, admin: Any) -> None:
        self._admin = admin
        # As its first answer told. describe_cluster() fails on Kafka 3.
        self._cluster_id = admin._manager.cluster.cluster_id

    def topic_ids(self, topics: Sequence[str]) -> dict[str, str]:
        try:
            found = self._admin.describe_topics(list(topics))
        except errors.KafkaError as failure:
            raise TransientError(f"cannot describe the input topics: {failure}") from None
        ids = {topic["name"]: topic.get("topic_id") for topic in found if topic["error_code"] not in _ABSENT}
        return {name: f"{self._cluster_id}/{known}" if known else "" for name, known in ids.items()}

    def log_starts(self, partitions: Collection[Partition]) -> Offsets:
        with suppress(errors.KafkaError):
            found = self._admin.list_partition_offsets({TopicPartition(*p): EARLIEST for p in partitions})
            return {tuple(partition): first.offset for partition, first in found.items()}
        return {}

    def cleanup_policy(self, topic: str) -> str | None:
        with suppress(errors.KafkaError, KeyError):
            asked = [ConfigResource("topic", topic, ["cleanup.policy"])]
            return str(
                self._admin.describe_configs(asked, config_filter="all")["topic"][topic]["cleanup.policy"]["value"]
            )
        return None

    def close(self) -> None:
        self._admin.close()
