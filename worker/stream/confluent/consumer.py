import logging
import time
from collections.abc import Collection, Sequence
from typing import Any

import confluent_kafka
import orjson
from confluent_kafka import OFFSET_STORED, KafkaError, KafkaException, TopicPartition

from worker.records.record import Record
from worker.stream.checkpoints import Checkpoint
from worker.stream.client import LATEST, REQUEST_SECONDS, Checkpoints, Offsets, Partition, StreamError, TransientError
from worker.stream.confluent.fetch_size import SMALL_FETCH
from worker.stream.confluent.reader import Reader
from worker.stream.confluent.translation import DENIED, attempt, to_commits, to_offsets, to_partitions

_STOPS_READING = (
    *DENIED,
    KafkaError._FATAL,
    KafkaError.INCONSISTENT_GROUP_PROTOCOL,
    KafkaError.INVALID_SESSION_TIMEOUT,
    # librdkafka steps over a batch that it cannot decode, and a later commit would lose it.
    KafkaError._BAD_MSG,
    KafkaError._BAD_COMPRESSION,
    KafkaError._NOT_IMPLEMENTED,
)
_UNASSIGNED_SECONDS = 0.05
_STATISTICS_MS = 1000

log = logging.getLogger(__name__)


def _named(partitions: Sequence[TopicPartition]) -> set[Partition]:
    return {(partition.topic, partition.partition) for partition in partitions}


def _metadata(partition: TopicPartition) -> str | None:
    try:
        return partition.metadata
    except UnicodeDecodeError as error:  # It reads on past the end of what another client has committed.
        return error.object.decode(errors="replace")


def _on_error(error: KafkaError) -> None:
    if error.fatal() or error.code() in _STOPS_READING:
        raise StreamError(f"cannot read: {error.str()}")
    log.warning("Kafka: %s", error.str())


def _on_fetch_error(error: KafkaError) -> None:
    # librdkafka looks for its group's coordinator even if it will never join. Reading needs no right to the group.
    if error.code() != KafkaError.GROUP_AUTHORIZATION_FAILED:
        _on_error(error)


class _CoordinatorContact:
    """Follows a consumer's statistics, the only place where librdkafka tells of this."""

    def __init__(self) -> None:
        self.answers = self.takes_heartbeats = False

    def __call__(self, statistics: str) -> None:
        link = orjson.loads(statistics)["brokers"].get("GroupCoordinator")
        if link:
            overdue = link["waitresp_cnt"] and link["rxidle"] > REQUEST_SECONDS * 1e6
            self.answers = link["state"] == "UP" and not overdue
            # KIP-848's heartbeats count among the replies, but are not listed by name.
            others = sum(count for name, count in link["req"].items() if name != "ConsumerGroupHeartbeat")
            self.takes_heartbeats = link["rx"] - others > 1


class Consumer:
    """librdkafka's consumer stands for the worker in its group, with its partitions paused. A `Reader` reads them."""

    def __init__(self, config: dict[str, Any], membership: dict[str, Any]) -> None:
        self._coordinator = _CoordinatorContact()
        statistics = {"statistics.interval.ms": _STATISTICS_MS, "stats_cb": self._coordinator}
        self._consumer = confluent_kafka.Consumer(config | membership | statistics | {"fetch.max.bytes": SMALL_FETCH})
        self._reader = Reader(config, _on_fetch_error)
        self._uncommitted: Checkpoints = {}
        self._assigned: set[Partition] = set()
        self._member: str | None = None
        self._subscribed = self._needs_pause = False

    def subscribe(self, topics: Sequence[str]) -> None:
        self._consumer.subscribe(list(topics), self._on_assign, self._on_revoke, self._on_lost)
        self._subscribed = True

    def _on_assign(self, _: object, partitions: list[TopicPartition]) -> None:
        self._member, self._coordinator.answers = self._consumer.memberid(), True
        if partitions:
            self._assigned |= _named(partitions)
            self._reader.read_from(self._reader.offsets | dict.fromkeys(_named(partitions), OFFSET_STORED))
            self._needs_pause = True
            log.info("Assigned %s", sorted(_named(partitions)))

    def _on_revoke(self, _: object, partitions: list[TopicPartition]) -> None:
        self.commit({})
        self._forget(_named(partitions))
        log.info("Handed over %s", sorted(_named(partitions)))

    def _on_lost(self, _: object, partitions: list[TopicPartition]) -> None:
        # They may have a new owner already, whose offsets a commit would overwrite.
        self._forget(_named(partitions))
        log.warning("Lost %s: the group went on without this worker", sorted(_named(partitions)))

    def _forget(self, partitions: set[Partition]) -> None:
        self._reader.read_from(self._reader.without(partitions))
        self._uncommitted = {p: checkpoint for p, checkpoint in self._uncommitted.items() if p not in partitions}

    def assignment(self) -> set[Partition]:
        return set(self._reader.offsets)

    def newly_assigned(self) -> set[Partition]:
        assigned, self._assigned = self._assigned, set()
        return assigned

    def is_member(self) -> bool:
        joined = self._member and self._consumer.memberid() == self._member
        # Under KIP-848, a member that is given no partition is told nothing. Its heartbeats have to do.
        return self._coordinator.answers and bool(joined or self._coordinator.takes_heartbeats)

    def membership(self) -> Any:
        """What lets the broker fence a transaction of this worker once the group has gone on without it."""
        metadata = self._consumer.consumer_group_metadata()
        # An evicted consumer's member id is blanked, and the broker does not check a blank one.
        if not self._member or self._consumer.memberid() != self._member:
            raise TransientError("this worker is no longer in its group")
        return metadata

    def assign(self, offsets: Offsets) -> None:
        self._reader.read_from(dict(offsets))

    def seek(self, offsets: Offsets) -> None:
        self._reader.read_from({p: offsets.get(p, offset) for p, offset in self._reader.offsets.items()})

    def poll(self, limit: int, timeout: float, linger: float = 0) -> Sequence[Record]:
        # Rebalances run first, so no record is handed over whose partition has gone meanwhile.
        deadline = time.monotonic() + timeout
        self._serve_group(0)
        while not self._reader.offsets:
            if time.monotonic() > deadline:
                return []
            self._serve_group(_UNASSIGNED_SECONDS)
        return self._reader.poll(limit, timeout, linger)

    def _serve_group(self, timeout: float) -> None:
        """Also outside any group, or its statistics would pile up."""
        with attempt("read"):
            events = self._consumer.consume(100, timeout)
            if self._needs_pause:
                self._consumer.pause(self._consumer.assignment())
                self._needs_pause = False
        for event in events:  # Any record among them was fetched before the pause, and the reader has it too.
            if error := event.error():
                (_on_error if self._subscribed else _on_fetch_error)(error)

    def commit(self, checkpoints: Checkpoints) -> bool:
        self._uncommitted |= checkpoints
        if self._uncommitted:
            self._uncommitted = self._try_commit(self._uncommitted)
        return not self._uncommitted

    def mark_start(self, checkpoints: Checkpoints) -> bool:
        return not self._try_commit(checkpoints)

    def _try_commit(self, checkpoints: Checkpoints) -> Checkpoints:
        """Returns what was not committed."""
        try:
            results = self._consumer.commit(offsets=to_commits(checkpoints), asynchronous=False)
        except KafkaException as failure:
            if failure.args[0].code() in DENIED:
                raise StreamError(f"cannot commit offsets: {failure.args[0].str()}") from None
            log.info("A commit has to wait: %s", failure.args[0].str())
            return checkpoints
        return {partition: checkpoints[partition] for partition in _named([found for found in results if found.error])}

    def committed(self, partitions: Collection[Partition]) -> Checkpoints:
        if not partitions:
            return {}
        with attempt("read the group's offsets"):
            found = self._consumer.committed([TopicPartition(*p) for p in partitions], REQUEST_SECONDS)
            if errors := [partition.error for partition in found if partition.error]:
                raise KafkaException(errors[0])
        return {(p.topic, p.partition): Checkpoint.stored(p.offset, _metadata(p)) for p in found if p.offset >= 0}

    def positions(self) -> Offsets:
        return self._reader.positions()

    def lags(self) -> Offsets:
        return self._reader.lags()

    def offsets_at(self, partitions: Collection[Partition], time_ms: int) -> Offsets:
        with attempt("look up offsets"):
            times = to_partitions(dict.fromkeys(partitions, time_ms))
            answers = self._consumer.offsets_for_times(times, REQUEST_SECONDS)
            if errors := [answer.error for answer in answers if answer.error]:
                raise KafkaException(errors[0])
        found = to_offsets(answers)
        past_the_end = [partition for partition in partitions if partition not in found]
        return found | self.offsets_at(past_the_end, LATEST) if past_the_end and time_ms != LATEST else found

    def close(self) -> None:
        self._consumer.close()
        self._reader.close()
