"""The whole flow in one go: start a broker, train, start a worker, send posts, and read their events."""

import os
import subprocess
import sys
import tempfile
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import islice
from pathlib import Path
from typing import Any

from schemas.errors import TriagemError
from schemas.events import Document, Event
from schemas.settings import DEAD_LETTER_TOPIC, INPUT_TOPIC, OUTPUT_TOPIC, SendSettings
from schemas.training import TrainingSettings
from trainer.files.records import RecordReader
from trainer.progress import Progress
from trainer.training import train
from worker.jit.cache import PRECOMPILED_VARIABLE
from worker.records.json_decoder import JsonDecoder
from worker.stream.client import connect
from worker.stream.console import follow, send_records
from worker.stream.embedded import KAFKA_PYTHON_SETTINGS, embedded_broker
from worker.stream.ranges import read_latest

SAMPLE = Path(__file__).with_name("sample")
TRAINING_FILES = [SAMPLE / "pt.jsonl", SAMPLE / "en.jsonl"]
FEW_ROWS = SAMPLE / "few.jsonl"
UNSEEN_POSTS = SAMPLE / "unseen.jsonl"
TASKS = ("topic", "sentiment")
_SHORTER_SEARCH = {"stem": False, "stopwords": "drop"}
_PATIENCE_SECONDS = 120


def run_demo(progress: Progress) -> list[tuple[str, Event]]:
    """Each unseen post with its event."""
    # Settings meant for a real cluster must not reach the demo.
    for name in {name for name in os.environ if name.upper().startswith("TRIAGEM_")} - {PRECOMPILED_VARIABLE}:
        del os.environ[name]
    posts = [Document.model_validate_json(line) for line in UNSEEN_POSTS.read_bytes().splitlines()]
    with (
        tempfile.TemporaryDirectory(prefix="triagem-demo-") as bundles,
        embedded_broker([INPUT_TOPIC, OUTPUT_TOPIC, DEAD_LETTER_TOPIC]) as broker,
    ):
        settings = SendSettings.model_validate({"brokers": broker, "kafka": KAFKA_PYTHON_SETTINGS})
        client = connect(settings)

        def send(file: Path) -> int:
            return send_records(client, INPUT_TOPIC, RecordReader(file, settings), JsonDecoder(settings))

        earlier = sum(map(send, TRAINING_FILES))
        common: dict[str, Any] = {"bundles": bundles, "set": _SHORTER_SEARCH}
        topic = TrainingSettings(task="topic", brokers=broker, unlabelled_topic=[INPUT_TOPIC], **common)
        train([FEW_ROWS], topic, progress, read_latest(client, [INPUT_TOPIC], earlier))
        train(TRAINING_FILES, TrainingSettings(task="sentiment", **common), progress)
        progress.begin("Labelling new posts through the embedded broker")
        with _worker(bundles, broker) as ended:
            records = islice(follow(client, OUTPUT_TOPIC, True, ended), earlier + send(UNSEEN_POSTS))
            events = {event.id: event for event in (Event.model_validate_json(found.value or "") for found in records)}
    if len(events) < (count := earlier + len(posts)):
        raise TriagemError(f"the demo's worker labelled only {len(events)} of {count} posts")
    return [(post.text or "", events[str(post.id)]) for post in posts]


@contextmanager
def _worker(bundles: str, broker: str) -> Iterator[threading.Event]:
    """The real `triagem run`. The event is set if it ends, or takes too long."""
    command = [sys.executable, "-P", "-m", "triagem", "run", "--bundles", bundles, "--brokers", broker]
    command += ["--http-port", "0", "--log-format", "text"]
    ended = threading.Event()
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:

        def watch() -> None:
            try:
                logs = process.communicate(timeout=_PATIENCE_SECONDS)[1]
                sys.stderr.write(logs if process.returncode else "")
            finally:
                ended.set()

        threading.Thread(target=watch, daemon=True).start()
        try:
            yield ended
        finally:
            process.terminate()
            ended.wait()
