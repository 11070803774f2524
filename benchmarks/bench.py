"""A real broker, and the contenders as processes on it."""

import subprocess
import sys
import time
import uuid
from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import BinaryIO

from confluent_kafka.admin import AdminClient
from confluent_kafka.cimpl import NewTopic

from benchmarks.workloads import Workload, models, task_options
from schemas.settings import DEAD_LETTER_TOPIC, KafkaSettings
from worker.records.record import Message, Record
from worker.stream.client import LATEST, Client, Consumer, Partition, connect, retry
from worker.stream.ranges import read_between
from worker.stream.topics import partitions_to_read

TRIAGEM = [sys.executable, "-m", "triagem"]
OURS = "Triagem"
LIMIT = "No classifier"
WORKERS = {
    OURS: [],
    "Triagem, exactly-once": ["--delivery=exactly-once"],
    "Triagem, --explain": ["--explain"],
    "Triagem, kafka-python": ["--client=kafka-python"],
}
LOOPS = {
    "CLD2 + fastText": ("confluent", "fasttext"),
    "CLD2 + scikit-learn": ("confluent", "scikit-learn"),
    "CLD2 + scikit-learn, kafka-python": ("kafka-python", "scikit-learn"),
    "CLD2 + scikit-learn, Quix Streams": ("quix", "scikit-learn"),
    LIMIT: ("confluent", "none"),
}
_PATIENCE_SECONDS = 180


def committed(observer: Consumer, partitions: list[Partition]) -> int:
    return sum(checkpoint.offset for checkpoint in retry(lambda: observer.committed(partitions)).values())


@dataclass(frozen=True)
class Bench:
    brokers: str
    corpora: Path
    work: Path
    rounds: int
    quix_python: str | None

    @property
    def client(self) -> Client:
        return connect(KafkaSettings(brokers=self.brokers, client="confluent"))

    def models(self, workload: Workload) -> Path:
        return models(workload, self.corpora, self.work)

    @contextmanager
    def topic(self, name: str | None = None) -> Iterator[str]:
        """Records get the broker's time, so that what is read back tells when they were written."""
        name, admin = name or uuid.uuid4().hex, AdminClient({"bootstrap.servers": self.brokers, "log_level": 3})
        config = {"message.timestamp.type": "LogAppendTime", "file.delete.delay.ms": "0"}
        admin.create_topics([NewTopic(name, config=config)])[name].result()
        while name not in self.client.topics():
            time.sleep(0.05)
        yield name
        admin.delete_topics([name])[name].result()

    def fill(self, topic: str, values: Iterable[bytes]) -> None:
        messages = (Message(topic, value, b"%d" % number) for number, value in enumerate(values))
        with closing(self.client.producer()) as producer:
            while batch := list(islice(messages, 5000)):
                producer.send(batch)

    def read(self, topic: str, most_each: int = sys.maxsize) -> Iterator[Record]:
        starts = dict.fromkeys(partitions_to_read(self.client, [topic]), 0)
        with closing(self.client.consumer()) as consumer:
            ends = {partition: min(end, most_each) for partition, end in consumer.offsets_at(starts, LATEST).items()}
            for batch in read_between(consumer, starts, ends):
                yield from batch

    def command(self, name: str, workload: Workload, source: str, sink: str) -> list[str]:
        """Its group is named after `sink`."""
        folder = self.models(workload)
        if name in WORKERS:
            places = [
                f"--brokers={self.brokers}",
                f"--input-topic={source}",
                f"--output-topic={sink}",
                f"--group={sink}",
            ]
            return [
                *TRIAGEM,
                "run",
                f"--bundles={folder / 'bundles'}",
                *task_options(workload),
                *places,
                *WORKERS[name],
            ]
        client, kind = LOOPS[name]
        python = self.quix_python if client == "quix" and self.quix_python else sys.executable
        job = [client, kind, str(folder), str(workload.tasks), "html" if workload.html else "plain"]
        return [python, "-m", "benchmarks.loops", *job, self.brokers, source, sink]

    @contextmanager
    def running(self, name: str, workload: Workload, source: str) -> Iterator[tuple[Contender, str]]:
        with self.topic() as sink, (self.work / "contender.log").open("wb") as log:
            process = Contender(self.command(name, workload, source, sink), log)
            try:
                yield process, sink
            finally:
                process.kill()
                process.wait()

    @contextmanager
    def prepared(self) -> Iterator[Bench]:
        with self.topic(DEAD_LETTER_TOPIC):
            yield self


class Contender(subprocess.Popen[bytes]):
    def __init__(self, command: list[str], log: BinaryIO) -> None:
        super().__init__(command, stdout=log, stderr=log)
        self._log, self._deadline = Path(log.name), time.monotonic() + _PATIENCE_SECONDS

    def cpu_seconds(self) -> float:
        """Of all its threads, to the nanosecond, from the clock that Linux keeps for each process."""
        return time.clock_gettime(~self.pid << 3 | 2)

    def peak_megabytes(self) -> float:
        return int(Path(f"/proc/{self.pid}/status").read_text().partition("VmHWM:")[2].split()[0]) * 1024 / 1e6

    def log(self) -> str:
        return self._log.read_text()

    def require_alive(self) -> None:
        if self.poll() is not None or time.monotonic() > self._deadline:
            sys.exit(f"{self.args!r} did not finish:\n{self.log()[-2000:]}")
