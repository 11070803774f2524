"""Compressed backlogs, small size limits and quotas, on real Kafka."""

import random
import subprocess
from collections import Counter

import orjson

from benchmarks.pages import templated_pages
from deploy.local_kafka import java
from tests.faults.harness import frozen
from tests.support.kafka import PT, documents
from tests.support.proxy import FETCH, NEW_EPOCH, PRODUCE
from tests.support.volumes import PT_ROWS

ZSTD = {"compression.type": "zstd", "linger.ms": 200}


def repetitive(count):
    """900 kB each, and a few hundred bytes on the broker."""
    return [("page", orjson.dumps({"text": f"{PT} " * 11_000}))] * count


def test_a_compressed_backlog_is_not_unpacked_at_once(workers, sample_volume, make_topics, setup):
    topics = make_topics(2)
    topics.send(documents(100), partition=0)
    topics.send(repetitive(800), ZSTD, partition=0)
    pages = templated_pages([row["text"] for row in PT_ROWS], 65_000, 2000)
    topics.send((("page", orjson.dumps({"text": page})) for page in pages), ZSTD, partition=1)
    worker = workers.start(sample_volume, topics, setup)
    worker.wait_for(lambda: topics.committed() == 2900 or worker.peak_bytes() > 600e6, 150)
    print(f"{setup}: at most {worker.peak_bytes() / 1e6:.0f} MB")
    assert worker.peak_bytes() < 600e6


def test_fetches_are_large_for_a_plain_backlog_and_small_again_after_it(workers, sample_volume, make_topics, proxy):
    topics, sizes = make_topics(), []
    proxy.on_reply = lambda link, reply: reply.api == FETCH and sizes.append(len(reply.content))
    topics.send(documents(300_000), {"batch.size": 8000})
    topics.wait_for_commit(300_000, worker := workers.start(sample_volume, topics, "--brokers", proxy.brokers))
    assert sizes[0] < 20_000 < 500_000 < max(sizes)
    assert Counter(message.key() for message in topics.scan(topics.labelled)).total() == 300_000
    idle_from = len(sizes)
    worker.wait_for(lambda: len(sizes) > idle_from + 6)
    with frozen(worker):
        topics.send(repetitive(800), ZSTD)
    worker.wait_for(lambda: topics.committed() == 300_800 or worker.peak_bytes() > 600e6, 150)
    assert worker.peak_bytes() < 600e6


def test_a_small_limit_on_the_output_is_learnt_once(workers, sample_volume, make_topics, proxy, setup):
    topics, written = make_topics(labelled={"max.message.bytes": "65536"}), []
    proxy.on_request = lambda link, request: request.api == PRODUCE and written.append(len(request.content))
    topics.send(documents(30_000))
    worker = workers.start(sample_volume, topics, setup, "--brokers", proxy.brokers)
    worker.wait_for(lambda: topics.committed() == 30_000, 120)
    assert max(written[len(written) // 2 :]) < 66_000
    assert topics.read(topics.dead) == []
    # The last time that each is written is in order.
    assert list(dict.fromkeys(reversed(ids := topics.ids())))[::-1] == [key for key, _ in documents(30_000)]
    assert "exactly" not in setup or len(ids) == 30_000


def test_many_events_that_are_too_large_do_not_each_cost_a_refusal(workers, sample_volume, make_topics, proxy, setup):
    topics, epochs, chance = make_topics(labelled={"max.message.bytes": "20000"}), [], random.Random(0)
    # A refusal makes it start a new producer.
    proxy.on_request = lambda link, request: request.api == NEW_EPOCH and epochs.append(1)
    ids = [f"{number}" + "x" * chance.randrange(30_000, 40_000) * (number % 3 == 0) for number in range(900)]
    topics.send((f"k{number}", orjson.dumps({"id": name, "text": PT})) for number, name in enumerate(ids))
    worker = workers.start(sample_volume, topics, setup, "--brokers", proxy.brokers)
    worker.wait_for(lambda: topics.committed() == 900 or len(epochs) > 100, 120)
    assert len(epochs) <= 100
    assert (len(set(topics.ids())), len(topics.read(topics.dead))) == (600, 300)


def test_a_quota_slows_the_worker_and_does_not_stop_it(workers, sample_volume, make_topics):
    topics = make_topics()
    quota = ["--alter", "--add-config", "producer_byte_rate=100000", "--entity-type", "clients"]
    command = java("org.apache.kafka.tools.ConfigCommand", "--bootstrap-server", topics.brokers, *quota)
    subprocess.run([*command, "--entity-name", topics.group], check=True, capture_output=True, timeout=90)
    topics.send(documents(8000))
    settings = [f"--kafka=client.id={topics.group}", "--kafka=transaction.timeout.ms=5000"]
    worker = workers.start(sample_volume, topics, "--delivery=exactly-once", *settings)
    worker.wait_for(lambda: topics.committed() == 8000, 150)
    assert topics.ids() == [key for key, _ in documents(8000)]
