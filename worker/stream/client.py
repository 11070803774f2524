"""The batch-level interface that both Kafka libraries sit behind."""

import importlib
import logging
import time
from collections.abc import Callable, Collection, Mapping, Sequence
from datetime import datetime
from typing import NamedTuple, Protocol

from schemas.errors import TriagemError
from schemas.settings import KafkaSettings
from worker.records.record import Message, Record, columns, runs
from worker.stream.checkpoints import Checkpoint
from worker.stream.sizes import SizeLimits

Partition = tuple[str, int]
Offsets = dict[Partition, int]
Checkpoints = dict[Partition, Checkpoint]

# Kafka's own stand-ins for a time, when asking for an offset.
EARLIEST, LATEST = -2, -1
REQUEST_SECONDS = 10
# For questions that the worker's loop asks between batches.
ADMIN_SECONDS = 2
# A poll stops at about this much, however well the records were compressed.
POLL_BYTES = 32 << 20

log = logging.getLogger(__name__)


class StreamError(TriagemError):
    """Kafka refused something, and asking again will not help."""


class TransientError(StreamError):
    """A rebalance or an outage got in the way."""


class UnknownSettingError(StreamError):
    """This client does not take a `--kafka` setting. The other may."""


class Membership(NamedTuple):
    group: str
    protocol: str = "classic"
    instance: str | None = None


class Consumer(Protocol):
    """Reads committed records only, never commits by itself, and starts from the earliest offset that is left."""

    def subscribe(self, topics: Sequence[str]) -> None:
        """Join the group."""

    def is_member(self) -> bool:
        """Whether it has joined its group, and is in touch with the coordinator. It never waits."""

    def assignment(self) -> set[Partition]: ...

    def newly_assigned(self) -> set[Partition]:
        """The partitions that the group has given since the last call, those that came back among them."""

    def assign(self, offsets: Offsets) -> None:
        """Read from these offsets, outside any group."""

    def seek(self, offsets: Offsets) -> None:
        """Go on from these offsets, on the partitions that are still ours."""

    def positions(self) -> Offsets:
        """Where reading goes on, past any transaction markers, where that is known. It never waits."""

    def lags(self) -> Offsets:
        """How many offsets each of our partitions has left to read, as far as fetches have told. It never waits."""

    def poll(self, limit: int, timeout: float, linger: float = 0) -> Sequence[Record]:
        """Wait up to `timeout` for a record. While they keep coming, wait up to `linger` for a fuller batch."""

    def commit(self, checkpoints: Checkpoints) -> bool:
        """Commit where each partition resumes. False if something has to wait; it goes with the next call."""

    def mark_start(self, checkpoints: Checkpoints) -> bool:
        """Before joining, commit where a new group starts. False if the group has members or cannot be reached."""

    def committed(self, partitions: Collection[Partition]) -> Checkpoints:
        """The group's offsets, for the partitions that have one."""

    def offsets_at(self, partitions: Collection[Partition], time_ms: int) -> Offsets:
        """The first offset at or after a time (or `EARLIEST`, or `LATEST`), or else the partition's end."""

    def close(self) -> None: ...


class Producer(Protocol):
    limits: SizeLimits

    def send(self, messages: Sequence[Message]) -> list[int]:
        """Return once every message is acknowledged, but for those too large, whose positions are returned.

        An outage is waited out. Any other refusal raises `StreamError`.
        """

    def close(self) -> None: ...


class Transactions(Protocol):
    limits: SizeLimits

    def settle(self) -> None:
        """Get ready, ending whatever transaction was left open. Call it first, and after a `TransientError`."""

    def send_and_commit(self, messages: Sequence[Message], checkpoints: Checkpoints) -> bool:
        """All of it, or none of it and False if a message seems too large."""

    def close(self) -> None: ...


class Admin(Protocol):
    """What a running worker asks the cluster. No question takes much over `ADMIN_SECONDS`."""

    def topic_ids(self, topics: Sequence[str]) -> dict[str, str]:
        """For those that exist, the id as a `Checkpoint` has it. Raises `TransientError` if Kafka does not answer."""

    def log_starts(self, partitions: Collection[Partition]) -> Offsets:
        """The earliest offset that is left, or nothing if a leader does not answer."""

    def cleanup_policy(self, topic: str) -> str | None:
        """None if this client may not ask."""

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

    def admin(self, group: str) -> Admin: ...

    def consumer(self, membership: Membership | None = None) -> Consumer: ...

    def producer(self) -> Producer: ...

    def transactions(self, consumer: Consumer, group: str) -> Transactions: ...


def connect(settings: KafkaSettings) -> Client:
    """A command that was told no client takes every setting that the worker's default does."""
    try:
        return _open(settings)
    except UnknownSettingError:
        if settings.client == "confluent" or "client" in settings.model_fields_set:
            raise
        return _open(settings.model_copy(update={"client": "confluent"}))


def _open(settings: KafkaSettings) -> Client:
    # Only the chosen library is loaded.
    module = importlib.import_module(f"worker.stream.{settings.client.replace('-', '_')}.client")
    client: Client = module.KafkaClient(settings)
    return client


def resume_offsets(records: Sequence[Record]) -> Offsets:
    offsets = columns(records, Record).offset
    return {partition: offsets[stop - 1] + 1 for partition, _, stop in runs(records)}


def retry[Result](action: Callable[[], Result]) -> Result:
    """Try until an outage is over. The shutdown deadline is what bounds the wait."""
    while True:
        try:
            return action()
        except TransientError as error:
            log.warning("Trying again: %s", error)
            time.sleep(0.5)


def milliseconds(moment: datetime) -> int:
    return max(round(moment.timestamp() * 1000), 0)
