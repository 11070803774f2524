"""Audits a run through Kafka's own Java consumer, which shares no code with either of the worker's clients."""

import subprocess
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

import orjson

from deploy.local_kafka import java

_SHOWN = ["print.partition", "print.offset", "print.headers", "print.key"]


@dataclass(frozen=True)
class Audit:
    records: int
    missing: int
    repeated: int
    out_of_order: int
    wrong: int


def read_committed(brokers, topic):
    """(partition, offset, headers, key, value) for each record, in each partition's order."""
    options = ["--from-beginning", "--isolation-level", "read_committed", "--timeout-ms", "8000"]
    options += [part for shown in _SHOWN for part in ("--formatter-property", f"{shown}=true")]
    command = java("org.apache.kafka.tools.consumer.ConsoleConsumer", "--bootstrap-server", brokers, "--topic", topic)
    printed = subprocess.run([*command, *options], capture_output=True, check=True, timeout=900).stdout
    rows = []
    for line in printed.splitlines():
        partition, offset, headers, key, value = line.split(b"\t")
        named = dict(header.split(b":", 1) for header in headers.split(b",") if header.startswith(b"triagem.source."))
        rows.append((int(partition.split(b":")[1]), int(offset.split(b":")[1]), named, key, value))
    return rows


def _position(headers):
    return int(headers[b"triagem.source.partition"]), int(headers[b"triagem.source.offset"])


def _expected(value):
    """The id of the event that is due, or else the value that must be passed on."""
    try:
        return "event", orjson.loads(value)["id"]
    except (ValueError, TypeError):
        return "tombstone" if value == b"null" else "dead letter", value


def audit(topics):
    with ThreadPoolExecutor(3) as pool:
        names = [topics.raw, topics.labelled, topics.dead]
        raw, labelled, dead = pool.map(read_committed, [topics.brokers] * 3, names)
    due = {(partition, offset): (key, *_expected(value)) for partition, offset, _, key, value in raw}

    written = [(_position(headers), (key, "dead letter", value)) for *_, headers, key, value in dead]
    for *_, headers, key, value in labelled:
        if value == b"null":
            written.append((_position(headers), (key, "tombstone", value)))
        else:
            event = orjson.loads(value)
            unlabelled = not event["tasks"]["topic"]["labels"]
            position = event["source"]["partition"], event["source"]["offset"]
            written.append((position, (key, "unlabelled" if unlabelled else "event", event["id"])))

    times, latest, out_of_order = Counter(), {}, 0
    for position, (key, kind, _) in written:
        if not times[position]:
            stream = key, kind == "dead letter"
            out_of_order += position < latest.get(stream, position)
            latest[stream] = position
        times[position] += 1
    if again := sorted(position for position, count in times.items() if count > 1):
        print(f"Repeated, as (partition, offset): {again[:: len(again) // 10 + 1]}...")
    return Audit(
        records=len(due),
        missing=sum(position not in times for position in due),
        repeated=times.total() - len(times),
        out_of_order=out_of_order,
        wrong=sum(due.get(position) != found for position, found in written),
    )
