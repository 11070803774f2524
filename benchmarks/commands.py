"""The commands as users call them, start-up included, on small and large inputs."""

import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Sequence
from contextlib import closing
from pathlib import Path
from typing import NamedTuple

import orjson
import psutil

from benchmarks.bench import TRIAGEM, Bench
from benchmarks.corpora import file_of
from benchmarks.harness import print_row
from benchmarks.workloads import WORKLOADS, Half, documents, values
from schemas.events import ErrorCode
from trainer.bundling import ensure_detector
from worker.bundles.volume import Volume
from worker.records import BadRecordError, Record
from worker.stream.messages import Outputs

_SIZES = {"Long": (100, 200_000), "Short": (100, 200_000)}
_TRAINING_SIZES = (1000, 100_000, 1_000_000)


class Usage(NamedTuple):
    seconds: float
    megabytes: float

    def __str__(self) -> str:
        return (
            f"{self.seconds:.2f} s, {self.megabytes:,.0f} MB"
            if self.seconds < 10
            else f"{self.seconds:.0f} s, {self.megabytes:,.0f} MB"
        )


def usage(command: Sequence[object], rounds: int = 1) -> Usage:
    runs = []
    for _ in range(rounds):
        started, peak = time.monotonic(), 0
        # Sampled, because a child's own record of its peak starts at the size of this process.
        with tempfile.TemporaryFile() as log:
            with psutil.Popen(list(map(str, command)), stdout=subprocess.DEVNULL, stderr=log) as process:
                while process.poll() is None:
                    peak = max(peak, process.memory_info().rss)
                    time.sleep(0.005)
            if process.returncode:
                sys.exit(f"{command} failed: {os.pread(log.fileno(), 2000, 0).decode()}")
        runs.append((time.monotonic() - started, peak / 1e6))
    return Usage(*map(statistics.median, zip(*runs, strict=True)))


def write_labelled(path: Path, halves: tuple[Half, ...], corpora: Path, count: int, split: str = "test") -> Path:
    with path.open("wb") as file:
        for number, (text, label) in enumerate(documents(halves, corpora, count, split)):
            file.write(orjson.dumps({"id": str(number), "text": text, "label": label}) + b"\n")
    return path


def commands(bench: Bench) -> None:
    print(f"\n`triagem --help`: {usage([*TRIAGEM, '--help'], 9).seconds:.2f} s")
    names = [
        "`classify`",
        "scikit-learn script",
        "`classify --explain`",
        "`evaluate`",
        "`send`",
        "`relabel`",
        "`replay`",
    ]
    print_row("Documents", *names, heading=True)
    for title, sizes in _SIZES.items():
        for count in sizes:
            print_row(f"{count:,} {title.lower()}", *_on_a_file(bench, title, count))


def _on_a_file(bench: Bench, title: str, count: int) -> list[Usage]:
    workload = WORKLOADS[title]
    models, brokers = bench.models(workload), f"--brokers={bench.brokers}"
    served = [f"--bundles={models / 'bundles'}", "--task=topic"]
    with tempfile.TemporaryDirectory() as scratch, bench.topic() as raw, bench.topic() as dead, bench.topic() as sink:
        file = write_labelled(Path(scratch, "documents.jsonl"), workload.halves, bench.corpora, count)
        script = [
            sys.executable,
            "-m",
            "benchmarks.loops",
            "files",
            "scikit-learn",
            models,
            1,
            "plain",
            "",
            file,
            os.devnull,
        ]
        places = [brokers, f"--input-topic={raw}", f"--output-topic={sink}", f"--dead-letter-topic={dead}"]
        _fill_with_dead_letters(bench, dead, list(values(workload, bench.corpora, count)))
        return [
            usage([*TRIAGEM, "classify", file, *served], bench.rounds),
            usage(script),
            usage([*TRIAGEM, "classify", file, *served, "--explain"]),
            usage([*TRIAGEM, "evaluate", file, *served]),
            usage([*TRIAGEM, "send", file, brokers, f"--topic={raw}"]),
            usage([*TRIAGEM, "relabel", *served, *places, "--since=2000-01-01"]),
            usage([*TRIAGEM, "replay", *served, *places]),
        ]


def _fill_with_dead_letters(bench: Bench, topic: str, documents: list[bytes]) -> None:
    """As a worker with a wrong --text-field would have written them."""
    outputs, problem = Outputs("unused", topic), BadRecordError(ErrorCode.MISSING_TEXT, "no text in 'body'")
    with closing(bench.client.producer()) as producer:
        for start in range(0, len(documents), 5000):
            records = [
                Record("raw", 0, offset, value) for offset, value in enumerate(documents[start : start + 5000], start)
            ]
            producer.send(outputs.messages(records, [problem] * len(records)))


def training(bench: Bench) -> None:
    print_row("`triagem train`", "Time and peak memory", heading=True)
    with tempfile.TemporaryDirectory() as scratch:
        ensure_detector(Volume(Path(scratch)))
        train = [*TRIAGEM, "train", f"--bundles={scratch}", "--task=topic", "--force"]
        for half in WORKLOADS["Long"].halves:
            print_row(half.corpus, usage([*train, file_of(bench.corpora, half.corpus, "train")]))
        for count in _TRAINING_SIZES:
            file = write_labelled(
                Path(scratch, "rows.jsonl"), WORKLOADS["Short"].halves[1:], bench.corpora, count, "train"
            )
            print_row(f"{count:,} short documents", usage([*train, file]))
