"""Reads a stretch of a topic to its end, outside any group."""

from collections.abc import Iterator, Sequence
from contextlib import closing

from worker.records.record import Record
from worker.stream.client import EARLIEST, LATEST, Client, Consumer, Offsets, resume_offsets
from worker.stream.topics import partitions_to_read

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


def read_latest(client: Client, topics: Sequence[str], count: int) -> Iterator[Sequence[Record]]:
    """About that many records, and the same share of every partition."""
    partitions = partitions_to_read(client, topics)
    with closing(client.consumer()) as consumer:
        firsts, ends = (consumer.offsets_at(partitions, time) for time in (EARLIEST, LATEST))
        share = min(count / max(sum(ends.values()) - sum(firsts.values()), 1), 1)
        starts = {
            partition: ends[partition] - round(share * (ends[partition] - firsts[partition]))
            for partition in partitions
        }
        yield from read_between(consumer, starts, ends)
