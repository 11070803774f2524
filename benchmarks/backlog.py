"""Draining a backlog from topic to topic, in CPU time of all threads and by the clock."""

import statistics
import time
from contextlib import closing
from typing import Any, NamedTuple

import orjson

from benchmarks.bench import LIMIT, LOOPS, OURS, WORKERS, Bench, committed
from benchmarks.harness import print_row
from benchmarks.peers import as_tag
from benchmarks.workloads import WORKLOADS, Workload, values
from worker.stream.client import Membership
from worker.stream.topics import partitions_to_read

_FEW_CONTENDERS = (OURS, "CLD2 + fastText", LIMIT)
_WARMING_SECONDS, _MOST_SECONDS = 0.2, 2.5
_CHECKED_EACH = 1000


class Cost(NamedTuple):
    """The times are seconds for each document."""

    cpu: float
    wall: float
    accuracy: float
    megabytes: float


def drain(bench: Bench, name: str, workload: Workload, source: str) -> Cost:
    """Between two commits, once it has been going for a moment, so that start-up does not count."""
    partitions, done = partitions_to_read(bench.client, [source]), 0
    marks: list[tuple[float, float, int]] = []
    with bench.running(name, workload, source) as (process, sink):
        with closing(bench.client.consumer(Membership(sink))) as observer:
            while done < workload.count and not (marks[2:] and marks[-1][1] - marks[0][1] > _MOST_SECONDS):
                process.require_alive()
                before, done = done, committed(observer, partitions)
                if done > before:
                    marks.append((process.cpu_seconds(), time.monotonic(), done))
                time.sleep(0.01)
        megabytes = process.peak_megabytes()
        process.kill()
        right = [is_right(orjson.loads(record.value or b"")) for record in bench.read(sink, _CHECKED_EACH)]
    warm = next(mark for mark in marks if mark[1] > marks[0][1] + _WARMING_SECONDS)
    # The last partition of a backlog is drained alone, with waits for fetches that find nothing.
    last = next(mark for mark in reversed(marks) if mark[2] < 0.95 * workload.count)
    cpu, wall, documents = (end - start for start, end in zip(warm, last, strict=True))
    return Cost(cpu / documents, wall / documents, statistics.mean(right), megabytes)


def is_right(event: dict[str, Any]) -> bool:
    """By its best guess."""
    answer = event["tasks"]["topic"]
    guesses = answer["labels"] or answer.get("alternatives", [])
    return [as_tag(guess["name"]) for guess in guesses[:1]] == [event["id"].partition(":")[2]]


def backlog(bench: Bench, chosen: list[str], contenders: list[str]) -> None:
    sources: dict[tuple[object, ...], list[str]] = {}
    for title in chosen or WORKLOADS:
        workload = WORKLOADS[title]
        sources.setdefault((workload.halves, workload.html, workload.count), []).append(title)
    for titles in sources.values():
        with bench.topic() as source:
            bench.fill(source, values(WORKLOADS[titles[0]], bench.corpora, WORKLOADS[titles[0]].count))
            _compare(bench, titles, source, contenders)


def _compare(bench: Bench, titles: list[str], source: str, contenders: list[str]) -> None:
    """Workloads on the same documents take turns too, so that they can be compared with each other."""
    everyone = [name for name in [*WORKERS, *LOOPS] if bench.quix_python or "Quix" not in name]
    runs: dict[tuple[str, str], list[Cost]] = {
        (title, name): [] for title in titles for name in (everyone if title in ("Long", "Short") else _FEW_CONTENDERS)
    }
    runs = {key: measured for key, measured in runs.items() if not contenders or key[1] in (OURS, *contenders)}
    for title, name in list(runs) * bench.rounds:
        runs[title, name].append(drain(bench, name, WORKLOADS[title], source))
    costs = {key: Cost(*map(statistics.median, zip(*measured, strict=True))) for key, measured in runs.items()}
    for title in titles:
        print_row(title, "CPU µs each", "Times Triagem's", "A second", "Peak MB", "Accuracy", heading=True)
        for name, cost in ((name, cost) for (of_title, name), cost in costs.items() if of_title == title):
            figures = f"{cost.cpu * 1e6:.1f}", f"{cost.cpu / costs[title, OURS].cpu:.2f}", f"{1 / cost.wall:,.0f}"
            print_row(name, *figures, f"{cost.megabytes:.0f}", "" if name == LIMIT else f"{cost.accuracy:.1%}")
