"""Labels dead letters, or a past stretch of the input, again. Only events and tombstones are written."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass, field

from schemas.events import ErrorCode
from schemas.settings import RelabelSettings, ReplaySettings, StreamSettings
from worker.bundles.live import LiveBundles
from worker.jit.memory import keep_scratch
from worker.pipeline import Pipeline
from worker.records.record import BadRecordError, Record, columns, without
from worker.stream.client import EARLIEST, LATEST, Client, Consumer, connect, milliseconds
from worker.stream.delivery import write
from worker.stream.messages import Outputs, original_record
from worker.stream.ranges import read_between
from worker.stream.topics import partitions_to_read, require_writable


@dataclass
class Tally:
    events: int = 0
    tombstones: int = 0
    left: Counter[str] = field(default_factory=Counter)

    def __str__(self) -> str:
        left = ", ".join(f"{reason} {count:,}" for reason, count in self.left.most_common())
        return f"Wrote {self.events:,} events and {self.tombstones:,} tombstones." + (left and f" Left: {left}.")


def replay(settings: ReplaySettings) -> Tally:
    client, tally = connect(settings), Tally()
    with closing(client.consumer()) as sources:

        def originals(dead_letters: Sequence[Record]) -> Iterator[Record]:
            for dead_letter in dead_letters:
                try:
                    record, letter = original_record(dead_letter)
                except ValueError:
                    tally.left["not a dead letter"] += 1
                    continue
                if settings.error and letter.error not in settings.error:
                    continue
                if whole := _fetch(sources, record) if letter.shortened else record:
                    yield whole
                else:
                    tally.left["shortened, and gone from its source"] += 1

        batches = _read_to_the_end(client, [settings.dead_letter_topic], EARLIEST)
        _label_again(client, settings, (list(originals(batch)) for batch in batches), tally)
    return tally


def relabel(settings: RelabelSettings) -> Tally:
    client, tally = connect(settings), Tally()
    times = range(milliseconds(settings.since), milliseconds(settings.until) if settings.until else 2**63)
    # Producers set the timestamps, in any order, so reading cannot stop at the first late one.
    batches = _read_to_the_end(client, settings.input_topic, times.start)
    _label_again(client, settings, (_within(times, batch) for batch in batches), tally)
    return tally


def _within(times: range, batch: Sequence[Record]) -> Sequence[Record]:
    return without(batch, {at for at, time in enumerate(columns(batch, Record).timestamp) if time not in times})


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


def _label_again(client: Client, settings: StreamSettings, batches: Iterable[Sequence[Record]], tally: Tally) -> None:
    classifier = LiveBundles.of(settings).classifier
    keep_scratch()
    pipeline = Pipeline(settings, settings.plain_text)
    outputs = Outputs(settings.output_topic, settings.dead_letter_topic)
    require_writable(client, [settings.output_topic])
    with closing(client.producer()) as producer:
        for batch in batches:
            outcomes = pipeline.label(batch, classifier)
            bad = {at: outcome.code for at, outcome in enumerate(outcomes) if isinstance(outcome, BadRecordError)}
            tally.left.update(bad.values())
            records, outcomes = without(batch, bad), [outcome for at, outcome in enumerate(outcomes) if at not in bad]
            too_large = write(producer, records, outputs.messages(records, outcomes), lambda *_: None)
            tally.left.update(ErrorCode.EVENT_TOO_LARGE for _ in too_large)
            tombstones = outcomes.count(None) - sum(record.value is None for record in too_large)
            tally.tombstones += tombstones
            tally.events += len(records) - len(too_large) - tombstones
