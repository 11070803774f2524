"""Latency from input to output, at half of peak load and for a lone document; and the cost of waiting."""

import shutil
import time
from contextlib import closing
from itertools import cycle, islice

import numpy as np
from confluent_kafka import Producer

from benchmarks.backlog import drain
from benchmarks.bench import LIMIT, OURS, Bench, Contender, committed
from benchmarks.harness import print_row
from benchmarks.workloads import WORKLOADS, values
from worker.bundles.volume import open_volume
from worker.stream.client import Membership
from worker.stream.topics import partitions_to_read

_LOAD_SECONDS, _SKIPPED_SECONDS, _TICK_SECONDS = 5, 1.5, 0.004
_LONE_DOCUMENTS, _LONE_GAP_SECONDS = 5, 0.35
_IDLE_SECONDS = 2
_WARMING_ROUNDS = 1


class Feeder:
    """Each record's key is the time when it was sent. As with a sticky partitioner, a burst goes to one partition."""

    def __init__(self, bench: Bench, source: str, documents: list[bytes], process: Contender, sink: str) -> None:
        self._bench, self._source, self._documents, self._process, self._sink = (
            bench,
            source,
            cycle(documents),
            process,
            sink,
        )
        self._producer = Producer({"bootstrap.servers": bench.brokers, "linger.ms": 1, "socket.nagle.disable": True})
        self._partitions = partitions_to_read(bench.client, [source])
        self._sent, self._turns = 0, cycle(range(len(self._partitions)))

    def send(self, count: int) -> None:
        key, partition = b"%r" % time.time(), next(self._turns)
        for value in islice(self._documents, count):
            self._producer.produce(self._source, value, key, partition)
        self._sent += count
        self._producer.poll(0)

    def steadily(self, rate: float) -> None:
        started, before = time.monotonic(), self._sent
        while (passed := time.monotonic() - started) < _LOAD_SECONDS:
            self.send(int(passed * rate) - (self._sent - before))
            time.sleep(_TICK_SECONDS)

    def wait(self) -> None:
        self._producer.flush()
        with closing(self._bench.client.consumer(Membership(self._sink))) as observer:
            while committed(observer, self._partitions) < self._sent:
                self._process.require_alive()
                time.sleep(0.05)


def latencies(bench: Bench, name: str, title: str, documents: list[bytes], rate: float) -> list[float]:
    """Under load, the median and the 99th percentile, and the median when alone, in ms; then the share of a core."""
    with bench.topic() as source, bench.running(name, WORKLOADS[title], source) as (process, sink):
        feeder = Feeder(bench, source, documents, process, sink)
        for _ in range(12):
            feeder.send(300)
        feeder.wait()
        loaded = time.time() + _SKIPPED_SECONDS
        feeder.steadily(rate)
        feeder.wait()
        alone = time.time()
        for _ in range(_LONE_DOCUMENTS):
            time.sleep(_LONE_GAP_SECONDS)
            feeder.send(1)
        feeder.wait()
        before = process.cpu_seconds()
        time.sleep(_IDLE_SECONDS)
        idle = (process.cpu_seconds() - before) / _IDLE_SECONDS
        sent, written = np.array([(float(record.key or 0), record.timestamp) for record in bench.read(sink)]).T
    taken = written - 1000 * sent
    return [
        *np.percentile(taken[(sent > loaded) & (sent < alone)], [50, 99]),
        np.median(taken[sent > alone]),
        100 * idle,
    ]


def trickle(bench: Bench) -> None:
    print_row("Half of peak load", "A second", "Median, ms", "p99, ms", "Alone, ms", "Idle, % of a core", heading=True)
    for title in ("Long", "Short"):
        workload = WORKLOADS[title]
        documents = list(values(workload, bench.corpora, workload.count))
        with bench.topic() as source:
            bench.fill(source, documents)
            rate = 1 / drain(bench, OURS, workload, source).wall / 2
        runs: dict[str, list[list[float]]] = {OURS: [], LIMIT: []}
        # The first rounds only warm the broker, whose compiler takes a core of its own on meeting this load.
        for name in list(runs) * (_WARMING_ROUNDS + bench.rounds):
            runs[name].append(latencies(bench, name, title, documents, rate))
        for name, rounds in runs.items():
            figures = np.median(rounds[_WARMING_ROUNDS:], axis=0)
            print_row(f"{title}: {name}", f"{rate:,.0f}", *(f"{figure:.1f}" for figure in figures))


def swap(bench: Bench) -> None:
    print_row("From a change of `live.json` to the new bundles being loaded", "Seconds", heading=True)
    for title in ("Long", "Short"):
        workload, taken = WORKLOADS[title], []
        volume, documents = open_volume(bench.models(workload) / "bundles"), list(values(workload, bench.corpora, 100))
        pointer = volume.pointer("topic")
        # The same bundles in other folders, which the worker cannot know to be the same.
        copies = {language: version[:-6] + "0" * 6 for language, version in pointer.live.items()}
        for language, bundle in volume.live_bundles("topic").items():
            shutil.copytree(str(bundle), str(volume.bundle("topic", language, copies[language])), dirs_exist_ok=True)
        with bench.topic() as source, bench.running(OURS, workload, source) as (process, sink):
            feeder = Feeder(bench, source, documents, process, sink)
            feeder.send(100)
            feeder.wait()
            for versions in [copies, pointer.live] * bench.rounds:
                logged, started = process.log().count("Loaded topic"), time.monotonic()
                volume.swap_pointer("topic", pointer.model_copy(update={"live": versions}))
                while process.log().count("Loaded topic") == logged:
                    process.require_alive()
                    time.sleep(0.01)
                taken.append(time.monotonic() - started)
        print_row(title, f"{np.median(taken):.1f}")
