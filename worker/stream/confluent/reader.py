"""Fetches records. It is apart from the group's member, so that it can be replaced without a rebalance."""

from collections.abc import Callable, Collection, Sequence
from contextlib import suppress
from operator import itemgetter
from typing import Any

import confluent_kafka
from confluent_kafka import KafkaError, KafkaException, Message

from worker.jit.memory import trim_heap
from worker.records.record import UNREADABLE_HEADERS, Columns, Record
from worker.stream.client import POLL_BYTES, Offsets, Partition, resume_offsets
from worker.stream.confluent.fetch_size import LARGE_FETCH, SMALL_FETCH, STATISTICS_MS, FetchMeter
from worker.stream.confluent.translation import attempt, to_offsets, to_partitions

_SAMPLED_RECORDS = 16


def _headers(messages: list[Message]) -> list[Any]:
    found: list[Any] = []
    while len(found) < len(messages):
        try:
            found.extend(map(Message.headers, messages[len(found) :]))
        except SystemError, UnicodeDecodeError:
            found.append(UNREADABLE_HEADERS)
    return found


class Reader:
    def __init__(self, config: dict[str, Any], on_error: Callable[[KafkaError], None]) -> None:
        self._config = config
        self._on_error = on_error
        self._consumer: Any = None
        self._meter = FetchMeter(SMALL_FETCH)
        self._topics: list[str] = []
        self._busy = False
        self._fitting = 1 << 30
        # Past the last record handed over, or librdkafka's stand-in for the group's offset.
        self.offsets: Offsets = {}

    def read_from(self, offsets: Offsets) -> None:
        """These partitions and no others. What was fetched ahead is dropped."""
        self.close()
        self.offsets, self._meter = offsets, FetchMeter(SMALL_FETCH)
        self._topics = list({topic for topic, _ in offsets})

    def without(self, partitions: Collection[Partition]) -> Offsets:
        return {partition: offset for partition, offset in self.offsets.items() if partition not in partitions}

    def poll(self, limit: int, timeout: float, linger: float) -> Sequence[Record]:
        if self._consumer is None or self._meter.wanted != self._meter.size:
            self._open(self._meter.wanted)
        limit = min(limit, self._fitting)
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
        if sample := found[:: len(found) // _SAMPLED_RECORDS + 1]:
            self._fitting = POLL_BYTES * len(sample) // (sum(map(len, sample)) + 1) + 1
        # One string for all, where it can be, since later stages compare them.
        topics = self._topics * len(found) if len(self._topics) == 1 else list(map(Message.topic, found))
        fields = (list(map(get, found)) for get in (Message.partition, Message.offset, Message.value, Message.key))
        records = Columns(
            Record, topics, *fields, _headers(found), list(map(itemgetter(1), map(Message.timestamp, found)))
        )
        self.offsets |= resume_offsets(records)
        return records

    def _open(self, size: int) -> None:
        self.close()
        self._meter = FetchMeter(size)
        # The user's limit stands in for the large size only.
        large = int(self._config.get("fetch.max.bytes", LARGE_FETCH))
        sizing = {"fetch.max.bytes": large if size == LARGE_FETCH else min(size, large)}
        statistics = {"statistics.interval.ms": STATISTICS_MS, "stats_cb": self._meter}
        with attempt("read"):
            self._consumer = confluent_kafka.Consumer(self._config | sizing | statistics)
            self._consumer.assign(to_partitions(self.offsets))

    def positions(self) -> Offsets:
        told = to_offsets(self._consumer.position(to_partitions(self.offsets))) if self._consumer is not None else {}
        return {partition: offset for partition, offset in self.offsets.items() if offset >= 0} | told

    def lags(self) -> Offsets:
        lags, positions = {}, self.positions()
        with suppress(KafkaException):  # Whatever matters will come up in the next poll.
            for found in to_partitions(self.offsets) if self._consumer is not None else ():
                partition = found.topic, found.partition
                start, end = self._consumer.get_watermark_offsets(found, cached=True)
                # A partition has no position until it gives a record. If none has any to give, it is at its end.
                if end >= 0 and (partition in positions or not self._busy):
                    lags[partition] = max(end - max(positions.get(partition, end), start), 0)
        return lags

    def close(self) -> None:
        consumer, self._consumer = self._consumer, None
        if consumer is not None:
            consumer.close()
            trim_heap()  # Its queue was in its own threads' heaps, which the next one's may not use.
