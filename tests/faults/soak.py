"""A worker's memory over ever-new words and bundle swaps: python -m tests.faults.soak [--records N] [--swaps N]"""

import argparse
import statistics
import sys
import tempfile
from pathlib import Path

import orjson
import psutil

from deploy.local_kafka import LocalKafka
from tests.support.commands import Workers, wait_until
from tests.support.kafka import EN, PT, Topics
from tests.support.volumes import train_sample

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--records", type=int, default=5_000_000)
parser.add_argument("--swaps", type=int, default=50)
parser.add_argument("--client", default="confluent")
arguments = parser.parse_args()
share, megabytes = arguments.records // arguments.swaps, []

with tempfile.TemporaryDirectory() as scratch, LocalKafka(optimised=True) as kafka, Workers(Path(scratch)) as workers:
    volume, topics = Path(scratch, "volume"), Topics(kafka.brokers, "soak", 6).create()
    train_sample(volume, "topic")
    worker = workers.start(volume, topics, "--client", arguments.client)
    for swap in range(arguments.swaps):
        numbers = range(swap * share, (swap + 1) * share)
        topics.send((f"k{n}", orjson.dumps({"text": f"{(PT, EN)[n % 2]} #tag{n:x} novo{n}"})) for n in numbers)
        worker.wait_for_log(train_sample(volume, "topic", model="tfidf-svm", ngrams=2, seed=swap)["pt"])
        wait_until(lambda: topics.committed() == numbers.stop)  # noqa: B023
        megabytes.append(psutil.Process(worker.pid).memory_info().rss / 1e6)
    worker.stop()

fifth = len(megabytes) // 5
medians = [statistics.median(megabytes[start : start + fifth]) for start in range(0, 5 * fifth, fifth)]
print("Resident MB, the median of each fifth:", *(f"{m:.1f}" for m in medians), f"(at most {max(megabytes):.1f})")
sys.exit(medians[-1] > 1.05 * medians[0])
