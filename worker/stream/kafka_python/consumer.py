import logging
from collections.abc import Collection, Sequence
from itertools import chain
from operator import attrgetter
from typing import Any

import kafka
from kafka import OffsetAndMetadata, TopicPartition, errors

from worker.records import Columns, Record
from worker.stream.client import (
    EARLIEST,
    LATEST,
    START_MARK,
    Offsets,
    Partition,
    StreamError,
)
from worker.stream.kafka_python.translation import REQUEST_MS, attempt

log = logging.getLogger(__name__)


class _Listener(kafka.ConsumerRebalanceListener):  # type: ignore[misc]
    """Runs on the client's I/O thread, where committing is not allowed."""

    def __init__(self, uncommitted: Offsets) -> None:
        self._uncommitted = uncommitted

    def on_partitions_assigned(self, assigned: Collection[Partition]) -> None:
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
        self._uncommitted: Offsets = {}

    def subscribe(self, topics: Sequence[str]) -> None:
        # From here on an outage raises nothing, and only the library's own log tells of it.
        logging.getLogger("kafka").setLevel(logging.ERROR)
        self._consumer.subscribe(list(topics), listener=_Listener(self._uncommitted))

    def assign(self, offsets: Offsets) -> None:
        self._consumer.assign([TopicPartition(*partition) for partition in offsets])
        self.seek(offsets)

    def seek(self, offsets: Offsets) -> None:
        for partition in self._consumer.assignment() & set(offsets):
            self._consumer.seek(TopicPartition(*partition), offsets[partition])

    def positions(self) -> Offsets:
        with attempt("tell the position"):
            return {
                partition: self._consumer.position(partition, REQUEST_MS) for partition in self._consumer.assignment()
            }

    def lags(self) -> Offsets:
        # Its own position() may wait on the network.
        states = self._consumer._subscription.assignment.copy()
        return {
            partition: max(state.highwater - position.offset, 0)
            for partition, state in states.items()
            if (position := state.position) and state.highwater is not None
        }

    def poll(self, limit: int, timeout: float, linger: float = 0) -> Sequence[Record]:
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
        messages = list(chain.from_iterable(found.values()))
        return Columns(Record, *(list(map(attrgetter(name), messages)) for name in Record._fields))

    def _finish_joining(self) -> None:
        """kafka-python 3.0 drops a join that completes between two polls, and may then never read again."""
        coordinator = self._consumer._coordinator
        if self._consumer.subscription() and (coordinator.rejoining or coordinator.need_rejoin()):
            coordinator.request_rejoin()
            coordinator.ensure_active_group(timeout_ms=REQUEST_MS / 2)

    def commit(self, offsets: Offsets) -> bool:
        self._uncommitted.update(offsets)
        if self._uncommitted and self._try_commit(self._uncommitted.copy(), ""):
            self._uncommitted.clear()
        return not self._uncommitted

    def mark_start(self, offsets: Offsets) -> bool:
        return self._try_commit(offsets, START_MARK)

    def _try_commit(self, offsets: Offsets, mark: str) -> bool:
        wanted = {TopicPartition(*p): OffsetAndMetadata(offset, mark, -1) for p, offset in offsets.items()}
        try:
            self._consumer.commit(wanted, timeout_ms=REQUEST_MS)
        except errors.AuthorizationError as failure:
            raise StreamError(f"cannot commit offsets: {failure}") from None
        except errors.KafkaError as failure:
            log.info("A commit has to wait: %s", failure)
            return False
        return True

    def committed(self, partitions: Collection[Partition], with_start_marks: bool = True) -> Offsets:
        with attempt("read the group's offsets"):
            found = {p: self._consumer.committed(TopicPartition(*p), True, REQUEST_MS) for p in partitions}
        return {p: own.offset for p, own in found.items() if own and (with_start_marks or own.metadata != START_MARK)}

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
