"""The batch-level interface that both Kafka libraries sit behind."""

import importlib
from collections.abc import Collection, Mapping, Sequence
from typing import Protocol

from schemas.errors import TriagemError
from schemas.settings import KafkaSettings
from worker.records import Message, Record

Partition = tuple[str, int]
Offsets = dict[Partition, int]

# Kafka's own stand-ins for a time, when asking for an offset.
EARLIEST, LATEST = -2, -1
REQUEST_SECONDS = 10


class StreamError(TriagemError):
    """Kafka refused something, and asking again will not help."""


class Consumer(Protocol):
    """Reads committed records only, never commits by itself, and starts from the earliest offset that is left."""

    def subscribe(self, topics: Sequence[str]) -> None:
        """Join the group."""

    def assign(self, offsets: Offsets) -> None:
        """Read from these offsets, outside any group."""

    def poll(self, limit: int, timeout: float, linger: float = 0) -> list[Record]:
        """Wait up to `timeout` for a record. While they keep coming, wait up to `linger` for a fuller batch."""

    def commit(self, offsets: Offsets) -> None:
        """Commit where each partition resumes. What a rebalance or an outage holds up goes with the next call."""

    def committed(self, partitions: Collection[Partition]) -> Offsets:
        """The group's offsets, for the partitions that have one."""

    def offsets_at(self, partitions: Collection[Partition], time_ms: int) -> Offsets:
        """The first offset at or after a time (or `EARLIEST`, or `LATEST`), or else the partition's end."""

    def close(self) -> None: ...


class Producer(Protocol):
    def send(self, messages: Sequence[Message]) -> list[int]:
        """Return once every message is acknowledged, but for those too large, whose positions are returned.

        An outage is waited out. Any other refusal raises `StreamError`.
        """

    def close(self) -> None: ...


class Client(Protocol):
    def topics(self) -> Mapping[str, int]:
        """The topics that can be seen, with their number of partitions."""

    def can_write(self, topic: str) -> bool:
        """Ask for the topic as a producer does, which creates it if the broker is set to."""

    def create_topics(self, topics: Sequence[str]) -> None:
        """With the broker's default partitions and replication. One that exists is left alone."""

    def consumer(self, group: str | None = None) -> Consumer: ...

    def producer(self) -> Producer: ...


def connect(settings: KafkaSettings) -> Client:
    # Only the chosen library is loaded.
    module = importlib.import_module(f"worker.stream.{settings.client.replace('-', '_')}")
    client: Client = module.KafkaClient(settings)
    return client


def resume_offsets(records: Sequence[Record]) -> Offsets:
    return {(record.topic, record.partition): record.offset + 1 for record in records}
