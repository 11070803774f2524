"""`triagem run --dry-run`: checks the set-up and labels a sample. It joins no group, and writes and commits nothing."""

import logging
from collections import Counter
from collections.abc import Sequence
from contextlib import closing

from schemas.errors import TriagemError
from schemas.settings import WorkerSettings
from worker.bundles.live import LiveBundles
from worker.pipeline import Pipeline
from worker.records.record import Record
from worker.stream.checkpoints import EARLIEST_START
from worker.stream.client import EARLIEST, LATEST, Client, Membership, connect
from worker.stream.ranges import read_between
from worker.stream.starting import start_time
from worker.stream.topics import missing_topic, partitions_to_read

_SAMPLE_RECORDS = 20

log = logging.getLogger(__name__)


def dry_run(settings: WorkerSettings) -> tuple[list[bytes], list[str]]:
    """The sample's events, and what would keep the worker from working."""
    client = connect(settings)
    classifier = LiveBundles.of(settings).classifier
    existing = client.topics()
    needs = dict.fromkeys(settings.input_topic, "READ") | dict.fromkeys(
        [settings.output_topic, settings.dead_letter_topic], "WRITE"
    )
    faults = {}
    for topic, operation in needs.items():
        if topic in existing:
            if (allowed := client.permissions(topic)) and operation not in allowed:
                faults[topic] = f"this client may not {operation.lower()} the topic {topic}"
        elif settings.create_topics:
            log.info("Would create the topic %s", topic)
        else:
            faults[topic] = str(missing_topic(topic))

    problems = list(faults.values())
    try:
        records = _sample(client, [t for t in settings.input_topic if t in existing and t not in faults], settings)
    except TriagemError as error:
        return [], [*problems, str(error)]
    batch = Pipeline(settings, settings.plain_text).label(records, classifier)
    events, bad = batch.events, Counter(f"{error.code}: {error}" for error in batch.documents.errors.values())
    log.info("Sampled %d records: %d events, %d dead letters", len(records), len(events), bad.total())
    for reason, count in bad.most_common():
        log.warning("Dead letters (%d): %s", count, reason)
    if bad and not events:
        problems.append(f"no sampled record is a document ({bad.most_common(1)[0][0]})")
    return events, problems


def _sample(client: Client, topics: Sequence[str], settings: WorkerSettings) -> list[Record]:
    """What the group would read next from each partition or, where it has caught up, what it read last."""
    partitions = partitions_to_read(client, topics)
    if not partitions:
        return []
    with closing(client.consumer(Membership(settings.group))) as consumer:
        firsts, ends = (consumer.offsets_at(partitions, time) for time in (EARLIEST, LATEST))
        nexts = {p: mark.offset for p, mark in consumer.committed(partitions).items() if mark.start != EARLIEST_START}
        nexts = nexts or consumer.offsets_at(partitions, start_time(settings.start_from))
        filled = [partition for partition in partitions if firsts[partition] < ends[partition]][:_SAMPLE_RECORDS]
        each = _SAMPLE_RECORDS // max(len(filled), 1)
        starts = {p: max(firsts[p], min(nexts.get(p, 0), ends[p] - each)) for p in filled}
        stops = {p: min(start + each, ends[p]) for p, start in starts.items()}
        return [record for batch in read_between(consumer, starts, stops) for record in batch]
