"""Reads a stretch of a topic to its end, outside any group."""

from collections.abc import Iterator

from worker.records import Record
from worker.stream.client import Consumer, Offsets

_BATCH = 2000


def read_between(consumer: Consumer, starts: Offsets, ends: Offsets) -> Iterator[list[Record]]:
    unfinished = {partition: start for partition, start in starts.items() if start < ends[partition]}
    if unfinished:
        consumer.assign(unfinished)
    while unfinished:
        if records := [r for r in consumer.poll(_BATCH, 0.2) if r.offset < ends[r.topic, r.partition]]:
            yield records
        # The last offsets may be transaction markers or compacted away, so only the position tells of the end.
        positions = consumer.positions()
        unfinished = {p: start for p, start in unfinished.items() if positions.get(p, start) < ends[p]}
