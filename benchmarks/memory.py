"""The worker's peak memory on backlogs of large pages that a producer has compressed with zstd."""

import time
from collections.abc import Iterator
from contextlib import closing
from itertools import cycle, islice

import orjson
from confluent_kafka import Producer

from benchmarks.bench import OURS, Bench, committed
from benchmarks.corpora import read_rows
from benchmarks.harness import print_row
from benchmarks.pages import templated_pages
from benchmarks.workloads import WORKLOADS, documents
from worker.stream.client import Membership
from worker.stream.topics import partitions_to_read

_CONTENDERS = (OURS, "Triagem, exactly-once", "Triagem, kafka-python")
_BACKLOG_BYTES = 1_000_000_000
_SIZES = (50_000, 200_000, 900_000)


def _backlogs(bench: Bench) -> Iterator[tuple[str, Iterator[str]]]:
    texts = [text[:2000] for text, _ in documents(WORKLOADS["Long"].halves, bench.corpora, 500)]
    real = [row["text"] for row in read_rows(bench.corpora, "web_pages", "test")]
    yield "Real pages of 50 to 900 kB", cycle(page for page in real if _SIZES[0] <= len(page.encode()) <= _SIZES[-1])
    for size in _SIZES:
        yield f"One site's pages of {size // 1000} kB", templated_pages(texts, size - 16_000, _BACKLOG_BYTES // size)
    for size in _SIZES:
        sentences = (f"{text[:100]} " for text in cycle(texts))
        yield (
            f"One sentence repeated to {size // 1000} kB",
            (line * (size // len(orjson.dumps(line))) for line in sentences),
        )


def _fill(bench: Bench, source: str, pages: Iterator[str]) -> int:
    settings = {"compression.type": "zstd", "linger.ms": 500, "message.max.bytes": 1_040_000}
    producer, count, size = Producer({"bootstrap.servers": bench.brokers, **settings}), 0, 0
    while size < _BACKLOG_BYTES and (some := list(islice(pages, 200))):
        for page in some:
            producer.produce(source, value := orjson.dumps({"text": page}), b"%d" % count)
            count, size = count + 1, size + len(value)
        producer.flush()
    return count


def _peak(bench: Bench, name: str, source: str, count: int) -> float:
    partitions = partitions_to_read(bench.client, [source])
    with bench.running(name, WORKLOADS["Long"], source) as (process, sink):
        with closing(bench.client.consumer(Membership(sink))) as observer:
            while committed(observer, partitions) < count:
                process.require_alive()
                time.sleep(0.1)
        return process.peak_megabytes()


def memory(bench: Bench) -> None:
    print_row("Peak MB, on 1 GB of", *_CONTENDERS, heading=True)
    for title, pages in _backlogs(bench):
        with bench.topic() as source:
            count = _fill(bench, source, pages)
            print_row(title, *(f"{_peak(bench, name, source, count):.0f}" for name in _CONTENDERS))
