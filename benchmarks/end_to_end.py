"""A backlog through real Kafka: the worker beside hand-batched loops, in CPU time of all threads.

python -m benchmarks.end_to_end [--corpora DIR]
"""

import argparse
import pickle
import random
import statistics
import subprocess
import sys
import tempfile
import time
import uuid
from contextlib import closing
from itertools import cycle, islice
from pathlib import Path
from typing import Any

import orjson
import psutil

from benchmarks.corpora import DEFAULT_FOLDER, full_text, read_rows
from benchmarks.harness import machine, train_quietly
from benchmarks.loops import clean
from benchmarks.peers import as_tag, fit_fasttext, fit_scikit_learn
from deploy.local_kafka import LocalKafka
from schemas.settings import KafkaSettings
from worker.records import Message
from worker.stream.client import LATEST, Client, Membership, connect
from worker.stream.ranges import read_between
from worker.stream.topics import create_missing, partitions_to_read

WORKLOADS = {
    "Long": ({"pt": "port10", "en": "newsgroups_bydate"}, 120_000),
    "Short": ({"pt": "b2w_10k", "en": "ag_news"}, 400_000),
}
WORKERS = {
    "Triagem": [],
    "Triagem, exactly-once": ["--delivery=exactly-once"],
    "Triagem, kafka-python": ["--client=kafka-python"],
}
LOOPS = {"CLD2 + fastText": "fasttext", "CLD2 + scikit-learn": "scikit-learn", "No classifier": "none"}
ROUNDS = 3
_MOST_SECONDS = 4


def prepare(corpora: Path, names: dict[str, str], count: int, client: Client, topic: str, scratch: Path) -> list[str]:
    """Train every contender, and fill the topic with the test sets, half Portuguese. Returns each record's label."""
    halves = []
    for language, name in names.items():
        train_quietly([corpora / name / "train.jsonl.gz"], bundles=scratch / "bundles")
        rows = read_rows(corpora, name, "train")
        texts, labels = [full_text(row) for row in rows], [row["label"] for row in rows]
        (scratch / f"{language}.scikit-learn").write_bytes(pickle.dumps(fit_scikit_learn(texts, labels, language)))
        fit_fasttext(list(map(clean, texts)), labels, scratch).save_model(str(scratch / f"{language}.fasttext"))
        halves += list(islice(cycle(read_rows(corpora, name, "test")), count // 2))
    random.Random(0).shuffle(halves)
    create_missing(client, [topic])
    with closing(client.producer()) as producer:
        for start in range(0, count, 5000):
            rows = [{"id": str(n), "text": full_text(halves[n])} for n in range(start, start + 5000)]
            producer.send([Message(topic, orjson.dumps(row), row["id"].encode()) for row in rows])
    return [as_tag(row["label"]) for row in halves]


def command_for(name: str, brokers: str, source: str, sink: str, scratch: Path) -> list[str]:
    if name in LOOPS:
        return [sys.executable, "-m", "benchmarks.loops", LOOPS[name], str(scratch), brokers, source, sink]
    places = [f"--brokers={brokers}", f"--input-topic={source}", f"--output-topic={sink}", f"--group={sink}"]
    return [sys.executable, "-m", "triagem", "run", f"--bundles={scratch / 'bundles'}", *places, *WORKERS[name]]


def measure(command: list[str], client: Client, source: str, sink: str, count: int) -> tuple[float, float]:
    """CPU and wall-clock seconds a document, once the first tenth is through, so that start-up does not count."""
    partitions = partitions_to_read(client, [source])
    marks: list[tuple[float, float, int]] = []
    with (
        closing(client.consumer(Membership(sink))) as observer,
        subprocess.Popen(command, stderr=subprocess.DEVNULL) as run,
    ):
        try:
            deadline, done = time.monotonic() + 120, 0
            while done < count and not (marks and marks[-1][1] - marks[0][1] > _MOST_SECONDS):
                if run.poll() is not None or time.monotonic() > deadline:
                    sys.exit(f"{' '.join(command)} did not finish")
                before, done = done, sum(observer.committed(partitions).values())
                if done > max(before, count // 10):
                    marks.append((sum(psutil.Process(run.pid).cpu_times()[:2]), time.monotonic(), done))
                time.sleep(0.01)
        finally:
            run.kill()
    cpu, wall, documents = (last - first for first, last in zip(marks[0], marks[-1], strict=True))
    return cpu / documents, wall / documents


def accuracy(client: Client, sink: str, labels: list[str]) -> float:
    starts = dict.fromkeys(partitions_to_read(client, [sink]), 0)
    with closing(client.consumer()) as consumer:
        ends = {partition: min(end, 5000) for partition, end in consumer.offsets_at(starts, LATEST).items()}
        events: list[Any] = [
            orjson.loads(r.value or b"") for batch in read_between(consumer, starts, ends) for r in batch
        ]
    return statistics.mean(
        [as_tag(n["name"]) for n in e["tasks"]["topic"]["labels"]] == [labels[int(e["id"])]] for e in events
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--corpora", type=Path, default=DEFAULT_FOLDER)
    options = parser.parse_args()
    print(machine())
    with LocalKafka(optimised=True) as kafka:
        client = connect(KafkaSettings(brokers=kafka.brokers, client="confluent"))
        for workload, (names, count) in WORKLOADS.items():
            runs: dict[str, list[tuple[float, float]]] = {name: [] for name in [*WORKERS, *LOOPS]}
            right = {}
            with tempfile.TemporaryDirectory() as scratch:
                labels = prepare(options.corpora, names, count, client, workload, Path(scratch))
                for name in list(runs) * ROUNDS:
                    create_missing(client, [sink := uuid.uuid4().hex, "documents.dead"])
                    command = command_for(name, kafka.brokers, workload, sink, Path(scratch))
                    runs[name].append(measure(command, client, workload, sink, count))
                    if name not in right:
                        right[name] = accuracy(client, sink, labels)
            print(f"\n| {workload} | CPU µs each | Times Triagem's | A second | Accuracy |\n|---|---|---|---|---|")
            medians = {
                name: [statistics.median(column) for column in zip(*own, strict=True)] for name, own in runs.items()
            }
            for name, (cpu, wall) in medians.items():
                shown = f"{right[name]:.1%}" if LOOPS.get(name) != "none" else ""
                print(
                    f"| {name} | {cpu * 1e6:.1f} | {cpu / medians['Triagem'][0]:.2f} | {1 / wall:,.0f} | {shown} |",
                    flush=True,
                )


if __name__ == "__main__":
    main()
