import logging
from collections.abc import Collection, Sequence
from contextlib import suppress
from operator import itemgetter
from typing import Any

import confluent_kafka
from confluent_kafka import KafkaError, KafkaException, Message, TopicPartition

from worker.records import UNREADABLE_HEADERS, Columns, Record
from worker.stream.client import (
    LATEST,
    REQUEST_SECONDS,
    START_MARK,
    Offsets,
    Partition,
    StreamError,
    TransientError,
    first_offsets,
)
from worker.stream.confluent.translation import DENIED, attempt, to_offsets, to_partitions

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

log = logging.getLogger(__name__)


def _named(partitions: Sequence[TopicPartition]) -> set[Partition]:
    return {(partition.topic, partition.partition) for partition in partitions}


def _headers(messages: list[Message]) -> list[Any]:
    found: list[Any] = []
    while len(found) < len(messages):
        try:
            found.extend(map(Message.headers, messages[len(found) :]))
        except (SystemError, UnicodeDecodeError):
            found.append(UNREADABLE_HEADERS)
    return found


class Consumer:
    def __init__(self, config: dict[str, Any]) -> None:
        self._consumer = confluent_kafka.Consumer(config)
        self._uncommitted: Offsets = {}
        self._taken_away: set[Partition] = set()
        self._member: str | None = None
        self._busy = False

    def subscribe(self, topics: Sequence[str]) -> None:
        self._consumer.subscribe(list(topics), self._on_assign, self._on_revoke, self._on_lost)

    def _on_assign(self, _: object, partitions: list[TopicPartition]) -> None:
        self._member = self._consumer.memberid()
        if partitions:
            log.info("Assigned %s", sorted(_named(partitions)))

    def _on_revoke(self, _: object, partitions: list[TopicPartition]) -> None:
        self.commit({})
        self._forget(partitions)
        log.info("Handed over %s", sorted(_named(partitions)))

    def _on_lost(self, _: object, partitions: list[TopicPartition]) -> None:
        # They may have a new owner already, whose offsets a commit would overwrite.
        self._forget(partitions)
        log.warning("Lost %s: the group went on without this worker", sorted(_named(partitions)))

    def _forget(self, partitions: list[TopicPartition]) -> None:
        self._taken_away |= _named(partitions)
        self._uncommitted = {p: offset for p, offset in self._uncommitted.items() if p not in self._taken_away}

    def membership(self) -> Any:
        """What lets the broker fence a transaction of this worker once the group has gone on without it."""
        metadata = self._consumer.consumer_group_metadata()
        # An evicted consumer's member id is blanked, and the broker does not check a blank one.
        if not self._member or self._consumer.memberid() != self._member:
            raise TransientError("this worker is no longer in its group")
        return metadata

    def assign(self, offsets: Offsets) -> None:
        self._consumer.assign(to_partitions(offsets))

    def seek(self, offsets: Offsets) -> None:
        owned = _named(self._consumer.assignment())
        with attempt("go back"):
            for partition in to_partitions({p: offset for p, offset in offsets.items() if p in owned}):
                self._consumer.seek(partition)

    def poll(self, limit: int, timeout: float, linger: float = 0) -> Sequence[Record]:
        self._taken_away.clear()
        # consume(n) waits out its whole timeout unless n records come, so an idle consumer waits for one.
        with attempt("read"):
            found: list[Any] = self._consumer.consume(*((limit, linger) if self._busy else (1, timeout)))
            if found and not self._busy and limit > 1:
                found += self._consumer.consume(limit - 1, 0)
        self._busy = bool(found)
        if any(map(Message.error, found)):
            for error in filter(None, map(Message.error, found)):
                self._on_error(error)
            found = [message for message in found if not message.error()]
        fields = (
            list(map(get, found))
            for get in (Message.topic, Message.partition, Message.offset, Message.value, Message.key)
        )
        records = Columns(Record, *fields, _headers(found), list(map(itemgetter(1), map(Message.timestamp, found))))
        return self._still_ours(records) if self._taken_away else records

    def _still_ours(self, records: Sequence[Record]) -> list[Record]:
        """A rebalance ran inside the poll. A partition that left and came back starts over, with nothing skipped."""
        dropped = first_offsets([record for record in records if record[:2] in self._taken_away])
        if returned := _named(self._consumer.assignment()) & set(dropped):
            self.seek({partition: dropped[partition] for partition in returned} | self.committed(returned))
        return [record for record in records if record[:2] not in dropped]

    def _on_error(self, error: KafkaError) -> None:
        if error.fatal() or error.code() in _STOPS_READING:
            raise StreamError(f"cannot read: {error.str()}")
        log.warning("Kafka: %s", error.str())

    def commit(self, offsets: Offsets) -> bool:
        self._uncommitted |= offsets
        if self._uncommitted:
            self._uncommitted = self._try_commit(to_partitions(self._uncommitted))
        return not self._uncommitted

    def mark_start(self, offsets: Offsets) -> bool:
        return not self._try_commit([TopicPartition(*p, offset, START_MARK) for p, offset in offsets.items()])

    def _try_commit(self, partitions: list[TopicPartition]) -> Offsets:
        """Returns what was not committed."""
        try:
            results = self._consumer.commit(offsets=partitions, asynchronous=False)
        except KafkaException as failure:
            if failure.args[0].code() in DENIED:
                raise StreamError(f"cannot commit offsets: {failure.args[0].str()}") from None
            log.info("A commit has to wait: %s", failure.args[0].str())
            return to_offsets(partitions)
        return to_offsets([result for result in results if result.error])

    def committed(self, partitions: Collection[Partition], with_start_marks: bool = True) -> Offsets:
        with attempt("read the group's offsets"):
            found = self._consumer.committed([TopicPartition(*p) for p in partitions], REQUEST_SECONDS)
            if errors := [partition.error for partition in found if partition.error]:
                raise KafkaException(errors[0])
        return to_offsets([partition for partition in found if with_start_marks or partition.metadata != START_MARK])

    def positions(self) -> Offsets:
        return to_offsets(self._consumer.position(self._consumer.assignment()))

    def lags(self) -> Offsets:
        lags = {}
        with suppress(KafkaException):  # Whatever matters will come up in the next poll.
            for found in self._consumer.position(self._consumer.assignment()):
                _, end = self._consumer.get_watermark_offsets(found, cached=True)
                # A partition has no position until it gives a record. If none has any to give, it is at its end.
                if end >= 0 and (found.offset >= 0 or not self._busy):
                    lags[found.topic, found.partition] = max(end - found.offset, 0) if found.offset >= 0 else 0
        return lags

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
