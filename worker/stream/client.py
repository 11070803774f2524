"""The batch-level interface that both Kafka libraries sit behind."""

import importlib
import logging
import time
from collections.abc import Callable, Collection, Mapping, Sequence
from datetime import datetime
from typing import NamedTuple, Protocol, TypeVar

from schemas.errors import TriagemError
from schemas.settings import KafkaSettings
from worker.records import Message, Record, columns, runs

Partition = tuple[str, int]
Offsets = dict[Partition, int]

# Kafka's own stand-ins for a time, when asking for an offset.
EARLIEST, LATEST = -2, -1
REQUEST_SECONDS = 10
# Stored beside offsets that only say where a new group starts.
START_MARK = "triagem.start"

Result = TypeVar("Result")
log = logging.getLogger(__name__)


class StreamError(TriagemError):
    """Kafka refused something, and asking again will not help."""


class TransientError(StreamError):
    """A rebalance or an outage got in the way."""


class Membership(NamedTuple):
    group: str
    protocol: str = "classic"
    instance: str | None = None


class Consumer(Protocol):
    """Reads committed records only, never commits by itself, and starts from the earliest offset that is left."""

    def subscribe(self, topics: Sequence[str]) -> None:
        """Join the group."""

    def assign(self, offsets: Offsets) -> None:
        """Read from these offsets, outside any group."""

    def seek(self, offsets: Offsets) -> None:
        """Go on from these offsets, on the partitions that are still ours."""

    def positions(self) -> Offsets:
        """Where reading goes on, past any transaction markers, for the partitions that have been read."""

    def lags(self) -> Offsets:
        """How many offsets each of our partitions has left to read, as far as fetches have told. It never waits."""

    def poll(self, limit: int, timeout: float, linger: float = 0) -> Sequence[Record]:
        """Wait up to `timeout` for a record. While they keep coming, wait up to `linger` for a fuller batch."""

    def commit(self, offsets: Offsets) -> bool:
        """Commit where each partition resumes. False if something has to wait; it goes with the next call."""

    def mark_start(self, offsets: Offsets) -> bool:
        """Before joining, commit where a new group starts. False if the group has members or cannot be reached."""

    def committed(self, partitions: Collection[Partition], with_start_marks: bool = True) -> Offsets:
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


class Transactions(Protocol):
    def settle(self) -> None:
        """Get ready, ending whatever transaction was left open. Call it first, and after a `TransientError`."""

    def send_and_commit(self, messages: Sequence[Message], offsets: Offsets) -> bool:
        """All of it, or none of it and False if a message seems too large."""

    def close(self) -> None: ...


class Client(Protocol):
    def topics(self) -> Mapping[str, int]:
        """The topics that can be seen, with their number of partitions."""

    def can_write(self, topic: str) -> bool:
        """Ask for the topic as a producer does, which creates it if the broker is set to."""

    def permissions(self, topic: str) -> set[str]:
        """What the broker lets this client do with the topic, such as READ and WRITE. Empty if it does not tell."""

    def create_topics(self, topics: Sequence[str]) -> None:
        """With the broker's default partitions and replication. One that exists is left alone."""

    def consumer(self, membership: Membership | None = None) -> Consumer: ...

    def producer(self) -> Producer: ...

    def transactions(self, consumer: Consumer, group: str) -> Transactions: ...


def connect(settings: KafkaSettings) -> Client:
    # Only the chosen library is loaded.
    module = importlib.import_module(f"worker.stream.{settings.client.replace('-', '_')}.client")
    client: Client = module.KafkaClient(settings)
    return client


def resume_offsets(records: Sequence[Record]) -> Offsets:
    offsets = columns(records, Record).offset
    return {partition: offsets[stop - 1] + 1 for partition, _, stop in runs(records)}


def first_offsets(records: Sequence[Record]) -> Offsets:
    return {(record.topic, record.partition): record.offset for record in reversed(records)}


def patiently(action: Callable[[], Result]) -> Result:
    """Try until an outage is over. The shutdown deadline is what bounds the wait."""
    while True:
        try:
            return action()
        except TransientError as error:
            log.warning("Trying again: %s", error)
            time.sleep(0.5)


def rewind(consumer: Consumer, firsts: Offsets) -> None:
    """Read again from these offsets, less whatever the group has committed since."""
    committed = patiently(lambda: consumer.committed(firsts))
    patiently(lambda: consumer.seek({p: max(first, committed.get(p, 0)) for p, first in firsts.items()}))


def milliseconds(moment: datetime) -> int:
    return max(round(moment.timestamp() * 1000), 0)
