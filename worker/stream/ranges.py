"""Reads a stretch of a topic to its end, outside any group."""

from collections.abc import Iterator, Sequence

from worker.records.record import Record
from worker.stream.client import Consumer, Offsets, resume_offsets

_BATCH, _LINGER_SECONDS = 2000, 0.005


def read_between(consumer: Consumer, starts: Offsets, ends: Offsets) -> Iterator[Sequence[Record]]:
    unfinished = {partition: start for partition, start in starts.items() if start < ends[partition]}
    if unfinished:
        consumer.assign(unfinished)
    while unfinished:
        records = consumer.poll(_BATCH, 0.2, _LINGER_SECONDS)
        if any(offset > ends[partition] for partition, offset in resume_offsets(records).items()):
            records = [record for record in records if record.offset < ends[record.topic, record.partition]]
        if records:
            yield records
        # The last offsets may be transaction markers or compacted away, so only the position tells of the end.
        positions = consumer.positions()
        unfinished = {p: start for p, start in unfinished.items() if positions.get(p, start) < ends[p]}
