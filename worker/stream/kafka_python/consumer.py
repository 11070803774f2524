import logging
from collections.abc import Collection, Sequence
from itertools import chain
from operator import attrgetter
from typing import Any

import kafka
from kafka import OffsetAndMetadata, TopicPartition, errors

from worker.records.record import Columns, Record
from worker.stream.checkpoints import Checkpoint
from worker.stream.client import (
    EARLIEST,
    LATEST,
    POLL_BYTES,
    Checkpoints,
    Offsets,
    Partition,
    StreamError,
)
from worker.stream.kafka_python.translation import REQUEST_MS, attempt

# It unpacks records as they are taken, so taking a few at a time bounds memory.
_RECORDS_AT_ONCE = 64

log = logging.getLogger(__name__)


class _Listener(kafka.ConsumerRebalanceListener):  # type: ignore[misc]
    """Runs on the client's I/O thread, where committing is not allowed."""

    def __init__(self, uncommitted: Checkpoints, assigned: list[Partition]) -> None:
        self._assigned = assigned
        self._uncommitted = uncommitted

    def on_partitions_assigned(self, assigned: Collection[Partition]) -> None:
        self._assigned.extend((topic, number) for topic, number in assigned)
        log.info("Assigned %s", sorted(map(tuple, assigned)))

    def on_partitions_revoked(self, revoked: Collection[Partition]) -> None:
        self._forget(revoked)
        log.info("Handed over %s", sorted(map(tuple, revoked)))

    def on_partitions_lost(self, lost: Collection[Partition]) -> None:
        self._forget(lost)
        log.warning("Lost %s: the group went on without this worker", sorted(map(tuple, lost)))

    def _forget(self, partitions: Collection[Partition]) -> None:
        for partition in partitions:
            self._uncommitted.pop(partition, None)


class Consumer:
    def __init__(self, consumer: Any) -> None:
        self._consumer = consumer
        self._uncommitted: Checkpoints = {}
        self._assigned: list[Partition] = []
        self._failure: Exception | None = None

    def subscribe(self, topics: Sequence[str]) -> None:
        # From here on an outage raises nothing, and only the library's own log tells of it.
        logging.getLogger("kafka").setLevel(logging.ERROR)
        self._consumer.subscribe(list(topics), listener=_Listener(self._uncommitted, self._assigned))

    def is_member(self) -> bool:
        coordinator = self._consumer._coordinator
        return bool(coordinator.stable()) and coordinator.coordinator_id is not None

    def assignment(self) -> set[Partition]:
        return set(map(tuple, self._consumer.assignment()))

    def newly_assigned(self) -> set[Partition]:
        return {self._assigned.pop() for _ in range(len(self._assigned))}

    def assign(self, offsets: Offsets) -> None:
        self._consumer.assign([TopicPartition(*partition) for partition in offsets])
        self.seek(offsets)

    def seek(self, offsets: Offsets) -> None:
        for partition in self._consumer.assignment() & set(offsets):
            self._consumer.seek(TopicPartition(*partition), offsets[partition])

    def _states(self) -> dict[Partition, Any]:
        """Its own position() may wait on the network."""
        states: dict[Partition, Any] = self._consumer._subscription.assignment.copy()
        return states

    def positions(self) -> Offsets:
        return {p: position.offset for p, state in self._states().items() if (position := state.position)}

    def lags(self) -> Offsets:
        return {
            partition: max(state.highwater - position.offset, 0)
            for partition, state in self._states().items()
            if (position := state.position) and state.highwater is not None
        }

    def poll(self, limit: int, timeout: float, linger: float = 0) -> Sequence[Record]:
        # It hands over whole fetches, which fill by themselves while the previous batch is handled: no need to linger.
        try:
            self._finish_joining()
            messages = self._take(limit, timeout)
        except errors.CorruptRecordError as failure:
            advice = "if a header's name is not UTF-8, --client confluent can get past it"
            raise StreamError(f"cannot read: {failure} ({advice})") from None
        except errors.KafkaError as failure:
            if not isinstance(failure, errors.RetriableError):
                raise StreamError(f"cannot read: {failure}") from None
            log.warning("Kafka: %s", failure)
            return []
        return Columns(Record, *(list(map(attrgetter(name), messages)) for name in Record._fields))

    def _take(self, limit: int, timeout: float) -> list[Any]:
        if failure := self._failure:
            self._failure = None
            raise failure
        found = self._consumer.poll(timeout_ms=timeout * 1000, max_records=min(limit, _RECORDS_AT_ONCE))
        messages, size, more, fetcher = [], 0, True, self._consumer._fetcher
        while taken := list(chain.from_iterable(found.values())):
            messages += taken
            size += sum(map(attrgetter("serialized_value_size"), taken))
            if len(taken) < _RECORDS_AT_ONCE or len(messages) == limit or size > POLL_BYTES:
                break
            try:
                # Not another poll, in which a rebalance could take these records' partitions away.
                found, more = fetcher.fetched_records(min(limit - len(messages), _RECORDS_AT_ONCE))
            except errors.KafkaError as error:  # Its position is already past what it has handed over.
                self._failure = error
                break
        if not more:  # The next fetch fills while these are labelled.
            fetcher.send_fetches()
        return messages

    def _finish_joining(self) -> None:
        """kafka-python 3.0 drops a join that completes between two polls, and may then never read again."""
        coordinator = self._consumer._coordinator
        if self._consumer.subscription() and (coordinator.rejoining or coordinator.need_rejoin()):
            coordinator.request_rejoin()
            coordinator.ensure_active_group(timeout_ms=REQUEST_MS / 2)

    def commit(self, checkpoints: Checkpoints) -> bool:
        self._uncommitted.update(checkpoints)
        if self._uncommitted and self._try_commit(self._uncommitted.copy()):
            self._uncommitted.clear()
        return not self._uncommitted

    def mark_start(self, checkpoints: Checkpoints) -> bool:
        return self._try_commit(checkpoints)

    def _try_commit(self, checkpoints: Checkpoints) -> bool:
        wanted = {
            TopicPartition(*p): OffsetAndMetadata(mark.offset, mark.metadata, -1) for p, mark in checkpoints.items()
        }
        try:
            self._consumer.commit(wanted, timeout_ms=REQUEST_MS)
        except errors.AuthorizationError as failure:
            raise StreamError(f"cannot commit offsets: {failure}") from None
        except errors.KafkaError as failure:
            log.info("A commit has to wait: %s", failure)
            return False
        return True

    def committed(self, partitions: Collection[Partition]) -> Checkpoints:
        with attempt("read the group's offsets"):
            found = {p: self._consumer.committed(TopicPartition(*p), True, REQUEST_MS) for p in partitions}
        return {p: Checkpoint.stored(stored.offset, stored.metadata) for p, stored in found.items() if stored}

    def offsets_at(self, partitions: Collection[Partition], time_ms: int) -> Offsets:
        named = [TopicPartition(*partition) for partition in partitions]
        with attempt("look up offsets"):
            if time_ms == EARLIEST:
                return dict(self._consumer.beginning_offsets(named, REQUEST_MS))
            ends: Offsets = self._consumer.end_offsets(named, REQUEST_MS)
            if time_ms == LATEST:
                return ends
            found = self._consumer.offsets_for_times(dict.fromkeys(named, time_ms), REQUEST_MS)
        return ends | {partition: first.offset for partition, first in found.items() if first}

    def close(self) -> None:
        self._consumer.close(autocommit=False, timeout_ms=REQUEST_MS)
