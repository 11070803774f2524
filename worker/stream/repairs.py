"""Labels dead letters, or a past stretch of the input, again. Only events and tombstones are written."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing

from schemas.settings import RelabelSettings, ReplaySettings, StreamSettings
from worker.bundles.live import LiveBundles
from worker.pipeline import Pipeline
from worker.records.batch import OutcomeCounts
from worker.records.record import Message, Record, columns, without
from worker.stream.client import EARLIEST, LATEST, Client, Consumer, connect, milliseconds
from worker.stream.delivery import write
from worker.stream.messages import Outputs, original_record
from worker.stream.ranges import read_between
from worker.stream.topics import partitions_to_read, require_writable


def replay(settings: ReplaySettings) -> OutcomeCounts:
    client, counts = connect(settings), OutcomeCounts()
    with closing(client.consumer()) as sources:

        def originals(dead_letters: Sequence[Record]) -> Iterator[Record]:
            for dead_letter in dead_letters:
                try:
                    record, letter = original_record(dead_letter)
                except ValueError:
                    counts.errors["not a dead letter"] += 1
                    continue
                if settings.error and letter.error not in settings.error:
                    continue
                if whole := _fetch(sources, record) if letter.shortened else record:
                    yield whole
                else:
                    counts.errors["shortened, and gone from its source"] += 1

        batches = _read_to_the_end(client, [settings.dead_letter_topic], EARLIEST)
        _label_again(client, settings, (list(originals(batch)) for batch in batches), counts)
    return counts


def relabel(settings: RelabelSettings) -> OutcomeCounts:
    client, counts = connect(settings), OutcomeCounts()
    times = range(milliseconds(settings.since), milliseconds(settings.until) if settings.until else 2**63)
    # Producers set the timestamps, in any order, so reading cannot stop at the first late one.
    batches = _read_to_the_end(client, settings.input_topic, times.start)
    _label_again(client, settings, (_within(times, batch) for batch in batches), counts)
    return counts


def _within(times: range, batch: Sequence[Record]) -> Sequence[Record]:
    return without(batch, Record, {at for at, time in enumerate(columns(batch, Record).timestamp) if time not in times})


def _read_to_the_end(client: Client, topics: Sequence[str], time_ms: int) -> Iterator[Sequence[Record]]:
    """To where the topics end now, however much more is written meanwhile."""
    partitions = partitions_to_read(client, topics)
    with closing(client.consumer()) as consumer:
        yield from read_between(
            consumer, consumer.offsets_at(partitions, time_ms), consumer.offsets_at(partitions, LATEST)
        )


def _fetch(consumer: Consumer, wanted: Record) -> Record | None:
    partition = wanted.topic, wanted.partition
    first, end = (consumer.offsets_at([partition], time)[partition] for time in (EARLIEST, LATEST))
    if wanted.offset not in range(first, end):
        return None
    return next(
        (batch[0] for batch in read_between(consumer, {partition: wanted.offset}, {partition: wanted.offset + 1})), None
    )


def _label_again(
    client: Client, settings: StreamSettings, batches: Iterable[Sequence[Record]], counts: OutcomeCounts
) -> None:
    classifier = LiveBundles.of(settings).classifier
    pipeline = Pipeline(settings, settings.plain_text)
    outputs = Outputs(settings.output_topic, settings.dead_letter_topic)
    require_writable(client, [settings.output_topic])
    with closing(client.producer()) as producer:
        for records in batches:
            batch = pipeline.label(records, classifier)
            errors = batch.documents.errors
            positions = [position for position in range(len(records)) if position not in errors]
            counts.add(batch.counts(write(producer, without(outputs.messages(batch), Message, errors), positions)))


def describe_repair(counts: OutcomeCounts) -> str:
    left = ", ".join(f"{reason} {count:,}" for reason, count in counts.errors.most_common())
    return f"Wrote {counts.events:,} events and {counts.tombstones:,} tombstones." + (left and f" Left: {left}.")
