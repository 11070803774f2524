"""The commands as users call them, start-up included, on small and large inputs."""

import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing, contextmanager
from itertools import product
from pathlib import Path
from typing import NamedTuple, get_args

import orjson
import psutil

from benchmarks.bench import TRIAGEM, Bench
from benchmarks.corpora import file_of
from benchmarks.harness import print_row
from benchmarks.workloads import WORKLOADS, Half, Workload, documents, task_options, values
from schemas.settings import ClientName, LabellingSettings
from trainer.release.packaging import ensure_detector
from worker.bundles.live import LiveBundles
from worker.bundles.volume import open_volume
from worker.pipeline import Pipeline
from worker.records.record import Record
from worker.stream.messages import Outputs

_SIZES = {"Long": (100, 200_000), "Short": (100, 200_000)}
_TRAINING_SIZES = (1000, 100_000, 1_000_000)


class Usage(NamedTuple):
    seconds: float
    megabytes: float

    @classmethod
    def median(cls, runs: Iterable[Usage]) -> Usage:
        return cls(*map(statistics.median, zip(*runs, strict=True)))

    def __str__(self) -> str:
        return f"{self.seconds:.{2 if self.seconds < 10 else 1}f} s, {self.megabytes:,.0f} MB"


def usage(command: Sequence[object]) -> Usage:
    started, peak = time.monotonic(), 0
    # Sampled, because a child's own record of its peak starts at the size of this process.
    with tempfile.TemporaryFile() as log:
        with psutil.Popen(list(map(str, command)), stdout=subprocess.DEVNULL, stderr=log) as process:
            while process.poll() is None:
                peak = max(peak, process.memory_info().rss)
                time.sleep(0.005)
        if process.returncode:
            sys.exit(f"{command} failed: {os.pread(log.fileno(), 2000, 0).decode()}")
    return Usage(time.monotonic() - started, peak / 1e6)


def write_labelled(path: Path, halves: tuple[Half, ...], corpora: Path, count: int, split: str = "test") -> Path:
    with path.open("wb") as file:
        for number, (text, label) in enumerate(documents(halves, corpora, count, split)):
            file.write(orjson.dumps({"id": str(number), "text": text, "label": label}) + b"\n")
    return path


def commands(bench: Bench) -> None:
    print(f"\n`triagem --help`: {Usage.median(usage([*TRIAGEM, '--help']) for _ in range(9)).seconds:.2f} s")
    cases = [(title, count) for title, sizes in _SIZES.items() for count in sizes]
    names = ["`classify`", "scikit-learn script", "`classify --explain`", "`evaluate`"]
    print_row("Documents", *names, heading=True)
    for title, count in cases:
        print_row(f"{count:,} {title.lower()}", *_on_a_file(bench, WORKLOADS[title], count))
    print_row("Documents", "Client", "`send`", "`tail`", "`relabel`", "`replay`", heading=True)
    for (title, count), client in product(cases, get_args(ClientName)):
        print_row(f"{count:,} {title.lower()}", client, *_on_kafka(bench, WORKLOADS[title], count, client))


@contextmanager
def _file(bench: Bench, workload: Workload, count: int) -> Iterator[Path]:
    with tempfile.TemporaryDirectory() as scratch:
        yield write_labelled(Path(scratch, "documents.jsonl"), workload.halves, bench.corpora, count)


def _served(bench: Bench, workload: Workload) -> list[str]:
    return [f"--bundles={bench.models(workload) / 'bundles'}", *task_options(workload)]


def _on_a_file(bench: Bench, workload: Workload, count: int) -> list[Usage]:
    script = [sys.executable, "-m", "benchmarks.loops", "files", "scikit-learn", bench.models(workload), 1, "plain", ""]
    with _file(bench, workload, count) as file:
        classify = [*TRIAGEM, "classify", file, *_served(bench, workload)]
        evaluate = [*TRIAGEM, "evaluate", file, *_served(bench, workload)]
        contenders = classify, [*script, file, os.devnull], [*classify, "--explain"], evaluate
        rounds = [list(map(usage, contenders)) for _ in range(bench.rounds)]
    return [Usage.median(usages) for usages in zip(*rounds, strict=True)]


def _on_kafka(bench: Bench, workload: Workload, count: int, client: str) -> list[Usage]:
    kafka = [f"--brokers={bench.brokers}", f"--client={client}"]
    with _file(bench, workload, count) as file, bench.topic() as raw, bench.topic() as dead, bench.topic() as sink:
        places = [f"--input-topic={raw}", f"--output-topic={sink}", f"--dead-letter-topic={dead}"]
        _fill_with_dead_letters(bench, dead, workload, list(values(workload, bench.corpora, count)))
        return [
            usage([*TRIAGEM, "send", file, *kafka, f"--topic={raw}"]),
            usage([*TRIAGEM, "tail", *kafka, f"--topic={raw}", "--from-beginning", f"--count={count}"]),
            usage([*TRIAGEM, "relabel", *_served(bench, workload), *kafka, *places, "--since=2000-01-01"]),
            usage([*TRIAGEM, "replay", *_served(bench, workload), *kafka, *places]),
        ]


def _fill_with_dead_letters(bench: Bench, topic: str, workload: Workload, documents: list[bytes]) -> None:
    """As a worker with a wrong --text-field writes them."""
    settings = LabellingSettings(bundles=bench.models(workload) / "bundles", task=["topic"], text_field=["body"])
    outputs, pipeline, classifier = Outputs("unused", topic), Pipeline(settings), LiveBundles.of(settings).classifier
    with closing(bench.client.producer()) as producer:
        for start in range(0, len(documents), 5000):
            records = [
                Record("raw", 0, offset, value) for offset, value in enumerate(documents[start : start + 5000], start)
            ]
            producer.send(outputs.messages(pipeline.label(records, classifier)))


def training(bench: Bench) -> None:
    print_row("`triagem train`", "Time and peak memory", heading=True)
    with tempfile.TemporaryDirectory() as scratch:
        ensure_detector(open_volume(Path(scratch)))
        train = [*TRIAGEM, "train", f"--bundles={scratch}", "--task=topic", "--force"]
        for half in WORKLOADS["Long"].halves:
            print_row(half.corpus, usage([*train, file_of(bench.corpora, half.corpus, "train")]))
        for count in _TRAINING_SIZES:
            file = write_labelled(
                Path(scratch, "rows.jsonl"), WORKLOADS["Short"].halves[1:], bench.corpora, count, "train"
            )
            print_row(f"{count:,} short documents", usage([*train, file]))
