import sys
import threading
from contextlib import closing

import pytest

from schemas.settings import KafkaSettings
from tests.support.commands import wait_until
from tests.support.kafka import documents
from worker.records import Message
from worker.stream.client import Membership, TransientError, connect, resume_offsets
from worker.stream.confluent import producer


def test_a_worker_that_knows_it_was_evicted_cannot_commit_a_transaction(kafka, topics):
    """Its member id is blank by then, which the broker would let through."""
    topics.send(documents(1))
    limits = ["max.poll.interval.ms=1500", "session.timeout.ms=1500", "heartbeat.interval.ms=300"]
    client = connect(KafkaSettings(brokers=kafka.brokers, client="confluent", kafka=limits))
    with closing(client.consumer(Membership(topics.group))) as consumer:
        transactions = client.transactions(consumer, topics.group)
        transactions.settle()
        consumer.subscribe([topics.raw])
        records = wait_until(lambda: consumer.poll(1, 0.2))
        wait_until(lambda: not consumer._consumer.memberid())
        with pytest.raises(TransientError):
            transactions.send_and_commit([Message(topics.labelled, b"{}", b"k")], resume_offsets(records))
        transactions.settle()
    assert (topics.committed(), topics.read(topics.labelled)) == (0, [])


def test_a_call_that_ignores_its_time_limit_is_given_up(monkeypatch):
    monkeypatch.setattr(producer, "REQUEST_SECONDS", 0)
    released = threading.Event()
    with pytest.raises(TransientError, match="does not answer"):
        producer._in_time(lambda _timeout: released.wait())
    released.set()


STUTTERING_WORKER = """
from triagem.cli import main
from worker.stream.confluent.consumer import Consumer
poll, seen = Consumer.poll, []
def stutter(self, *limits):
    records = poll(self, *limits)
    seen.extend([records] if records else [])
    return [*seen[1], *records] if records and len(seen) == 3 else records
Consumer.poll = stutter
main()
"""


def test_records_that_the_client_hands_over_twice_are_written_once(workers, sample_volume, topics):
    topics.send(documents(200))
    program = [sys.executable, "-c", STUTTERING_WORKER]
    worker = workers.start(sample_volume, topics, "--delivery", "exactly-once", program=program)
    topics.wait_for_commit(200, worker)
    assert sorted(event["id"] for event in topics.events()) == sorted(key for key, _ in documents(200))
    assert "read a second time" in worker.logs()
