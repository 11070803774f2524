"""Audits a run through Kafka's own Java consumer, which shares no code with either of the worker's clients."""

import subprocess
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

import orjson

from deploy.local_kafka import java
from tests.support.kafka import hours_ago

_SHOWN = ["print.timestamp", "print.partition", "print.offset", "print.headers", "print.key"]


@dataclass(frozen=True)
class Audit:
    records: int
    missing: int
    repeated: int
    out_of_order: int
    wrong: int


def read_committed(brokers, topic):
    """(timestamp, partition, offset, headers, key, value) for each record, in each partition's order."""
    options = ["--from-beginning", "--isolation-level", "read_committed", "--timeout-ms", "8000"]
    options += [part for shown in _SHOWN for part in ("--formatter-property", f"{shown}=true")]
    command = java("org.apache.kafka.tools.consumer.ConsoleConsumer", "--bootstrap-server", brokers, "--topic", topic)
    printed = subprocess.run([*command, *options], capture_output=True, check=True, timeout=900).stdout
    rows = []
    for line in printed.splitlines():
        *numbers, headers, key, value = line.split(b"\t")
        named = dict(header.split(b":", 1) for header in headers.split(b",") if header.startswith(b"triagem.source."))
        rows.append((*(int(number.split(b":")[1]) for number in numbers), named, key, value))
    return rows


def _position(headers):
    return int(headers[b"triagem.source.partition"]), int(headers[b"triagem.source.offset"])


def _expected(topic, timestamp, partition, offset, _, key, value):
    """The key, the kind, the event's id or else the value that must be passed on, and the source's timestamp."""
    keyless = key == b"null"
    try:
        name = str(orjson.loads(value)["id"])
    except ValueError, TypeError:
        if keyless:
            return f"{topic}:{partition}:{offset}".encode(), "dead letter", value * (value != b"null"), timestamp
        return key, "tombstone" if value == b"null" else "dead letter", value, timestamp
    return name.encode() if keyless else key, "event", name, timestamp


def _passed_on(kind, headers, key, value):
    return _position(headers), (key, kind, value, int(headers[b"triagem.source.timestamp"]))


def audit(topics):
    with ThreadPoolExecutor(3) as pool:
        names = [topics.raw, topics.labelled, topics.dead]
        raw, labelled, dead = pool.map(read_committed, [topics.brokers] * 3, names)
    due = {row[1:3]: _expected(topics.raw, *row) for row in raw}

    written = [_passed_on("dead letter", *row[3:]) for row in dead]
    for *_, headers, key, value in labelled:
        if value == b"null":
            written.append(_passed_on("tombstone", headers, key, value))
        else:
            event = orjson.loads(value)
            kind, source = "event" if event["tasks"]["topic"]["labels"] else "unlabelled", event["source"]
            written.append(((source["partition"], source["offset"]), (key, kind, event["id"], source["timestamp"])))
    today = range(hours_ago(12), hours_ago(0))
    misdated = sum(row[0] not in today for row in labelled + dead)

    times, latest, out_of_order = Counter(), {}, 0
    for position, (key, kind, *_) in written:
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
        wrong=misdated + sum(due.get(position) != found for position, found in written),
    )
