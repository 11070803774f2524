"""Starting, stopping and bad weather, on real Kafka."""

import signal
import sys
import time
import uuid

import orjson
import psutil
import pytest

from tests.faults.harness import frozen
from tests.support.commands import complaint_of, parse_lines, triagem, wait_until
from tests.support.kafka import ANY_TIME, PT, Topics, documents

WRONG_FIELD = orjson.dumps({"body": PT, "url": "u"})
SLOW_WORKER = """
import time
from triagem.cli import main
from worker.jit.cache import use_cache
use_cache()
from worker.models.classifier import Classifier
classify = Classifier.classify
Classifier.classify = lambda self, texts, *rest: time.sleep(0.1 * len(texts)) or classify(self, texts, *rest)
main()
"""


def test_a_new_group_does_not_turn_a_topic_into_dead_letters(workers, sample_volume, topics):
    topics.send([(None, WRONG_FIELD)] * 1500)
    options = ["--bundles", sample_volume, *topics.options(), "--start-from", "2020-01-01"]
    for _ in range(2):
        assert "the fields are 'body', 'url'" in complaint_of("run", *options)
    assert (topics.committed(), topics.read(topics.dead)) == (0, [])
    topics.wait_for_commit(1500, workers.start(sample_volume, topics, "--allow-bad-start"))
    assert len(topics.read(topics.dead)) == 1500


def test_bad_first_records_are_held_until_a_document_comes(workers, sample_volume, topics, client_name):
    topics.send([(f"bad{n}", WRONG_FIELD) for n in range(30)])
    worker = workers.start(sample_volume, topics, "--client", client_name).wait_for_log("Committing nothing")
    assert (topics.committed(), topics.read(topics.dead)) == (0, [])
    assert (worker.status("/healthz"), worker.status("/readyz")) == (200, 503)
    topics.send(documents(1))
    topics.wait_for_commit(31, worker)
    worker.wait_for(lambda: worker.status("/readyz") == 200)
    topics.send([(None, WRONG_FIELD)] * 1500)
    topics.wait_for_commit(1531, worker)
    assert (len(topics.events()), len(topics.read(topics.dead))) == (1, 1530)
    assert "New dead letters" in worker.logs()
    assert PT not in worker.logs()


@pytest.mark.parametrize(("start", "expected"), [("latest", 5), ("2026-09-21T11:13:25-03:00", 15)])
def test_a_new_group_starts_where_it_is_told_and_only_once(
    workers, sample_volume, make_topics, client_name, start, expected
):
    topics = make_topics(3, raw=ANY_TIME)
    topics.send(documents(10), timestamp=1_790_000_000_000)
    topics.send(documents(10, 10), timestamp=1_790_000_009_000)
    options = ["--start-from", start, "--client", client_name]
    workers.start(sample_volume, topics, *options).wait_for_log("Labelling").stop()
    topics.send(documents(5, 20))
    topics.wait_for_commit(25, workers.start(sample_volume, topics, *options))
    assert sorted(int(event["id"][1:]) for event in topics.events()) == list(range(25 - expected, 25))


def test_a_dry_run_shows_events_and_changes_nothing(sample_volume, topics, client_name):
    topics.send([*documents(4), ("bad", b"[]")])
    command = ["run", "--bundles", sample_volume, *topics.options(), "--client", client_name, "--dry-run"]
    result = triagem(*command)
    assert result.returncode == 0, result.stderr
    assert sorted(event["id"] for event in parse_lines(result.stdout)) == ["d0", "d1", "d2", "d3"]
    assert b"not_an_object" in result.stderr
    complaint = complaint_of(*command, "--text-field", "body", "--output-topic", "absent")
    assert "absent does not exist" in complaint
    assert "the fields are 'id', 'text'" in complaint
    assert (topics.committed(), topics.read(topics.labelled), topics.read(topics.dead)) == (0, [], [])


def test_a_slow_model_shrinks_the_batch_and_keeps_its_partitions(workers, sample_volume, topics):
    topics.send(documents(70))
    limits = ["max.poll.interval.ms=3000", "session.timeout.ms=3000", "heartbeat.interval.ms=500"]
    worker = workers.start(
        sample_volume, topics, *(f"--kafka={limit}" for limit in limits), program=[sys.executable, "-c", SLOW_WORKER]
    )
    topics.wait_for_commit(70, worker)
    assert len(topics.events()) == 70
    assert "Lost" not in worker.logs()


def test_an_outage_is_waited_out_and_a_stop_during_it_has_a_deadline(workers, sample_volume, kafka):
    """One freeze of the broker serves both clients, and both the workers that stay and those that are stopped."""
    runs = {}
    for client in ("confluent", "kafka-python"):
        for stays in (True, False):
            topics = Topics(kafka.brokers, uuid.uuid4().hex).create()
            topics.send(documents(30_000))
            options = ["--client", client, "--shutdown-seconds", 2, "--batch-records", 2000 if stays else 1]
            runs[client, stays] = topics, workers.start(sample_volume, topics, *options)
    for topics, worker in runs.values():
        wait_until(topics.committed)
        worker.send_signal(signal.SIGSTOP)
    for (_, stays), (topics, worker) in runs.items():
        topics.send(documents(10_000, 30_000) if stays else [])
        worker.send_signal(signal.SIGCONT)
    with frozen(kafka.processes[0]):
        time.sleep(1)
        for (_, stays), (_, worker) in runs.items():
            if not stays:
                worker.terminate()
                assert worker.wait(30) == 1
                assert "Could not stop cleanly in 2 s" in worker.logs()
        time.sleep(8)
        assert all(psutil.Process(w.pid).memory_info().rss < 300e6 for (_, stays), (_, w) in runs.items() if stays)
    for (_, stays), (topics, worker) in runs.items():
        if stays:
            topics.wait_for_commit(40_000, worker)
            assert len({event["id"] for event in topics.events()}) == 40_000


def test_a_header_that_is_not_utf8_never_stalls_in_silence(workers, sample_volume, topics):
    from kafka import KafkaProducer

    class Undecodable(str):
        def encode(self, *_):
            return b"\xff"

    topics.send(documents(1), partition=0)
    producer = KafkaProducer(bootstrap_servers=topics.brokers)
    producer.send(topics.raw, documents(1)[0][1], partition=0, headers=[(Undecodable("x"), b"")]).get(30)
    producer.close()
    stuck = workers.start(sample_volume, topics, "--client", "kafka-python")
    assert stuck.wait(60) == 1
    assert "--client confluent can get past it" in stuck.logs()
    topics.wait_for_commit(2, workers.start(sample_volume, topics))
    assert [dict(message.headers())["triagem.error"] for message in topics.read(topics.dead)] == [b"invalid_headers"]


@pytest.mark.parametrize("option", ["--delivery=exactly-once", "--group-protocol=consumer"])
def test_what_kafka_python_cannot_do_is_refused_with_the_reason(option):
    assert "needs --client confluent: kafka-python" in complaint_of(
        "run", "--bundles=unused", "--brokers=unused", "--client=kafka-python", option
    )
