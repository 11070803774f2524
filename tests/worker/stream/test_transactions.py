import sys
import threading
import time
from contextlib import closing

import pytest

from schemas.settings import KafkaSettings
from tests.support.commands import wait_until
from tests.support.kafka import documents
from tests.support.proxy import ADD_OFFSETS, END_TRANSACTION
from worker.records.record import Message
from worker.stream.checkpoints import Checkpoint
from worker.stream.client import Membership, TransientError, connect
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
        (record,) = wait_until(lambda: consumer.poll(1, 0.2))
        wait_until(lambda: not consumer._consumer.memberid())
        with pytest.raises(TransientError):
            transactions.send_and_commit([Message(topics.labelled, b"{}", b"k")], {record[:2]: Checkpoint(1)})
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
from worker.jit.cache import use_cache
use_cache()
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


# When it is told to, its client goes back on one partition and then, after the recovery, on the other.
SLIPPING_WORKER = """
import os
from triagem.cli import main
from worker.jit.cache import use_cache
use_cache()
from worker.stream.confluent.consumer import Consumer
poll, slips, waiting = Consumer.poll, [0, 1], []
def slip(self, *limits):
    if slips and not waiting and os.path.exists(os.environ["SIGNAL"]):
        self.seek({(os.environ["TOPIC"], slips.pop(0)): 11})
        waiting.append(True)
    if records := poll(self, *limits):
        waiting.clear()
    return records
Consumer.poll = slip
main()
"""


def test_a_recovery_leaves_every_partition_guarded(workers, sample_volume, make_topics, tmp_path):
    topics = make_topics(2)
    for partition in range(2):
        topics.send(documents(100, 100 * partition), partition=partition)
    options = {"program": [sys.executable, "-c", SLIPPING_WORKER]}
    options["env"] = {"SIGNAL": str(tmp_path / "signal"), "TOPIC": topics.raw}
    topics.wait_for_commit(200, worker := workers.start(sample_volume, topics, "--delivery=exactly-once", **options))
    (tmp_path / "signal").touch()
    worker.wait_for(lambda: worker.logs().count("read a second time") == 2 or len(topics.ids()) > 200)
    topics.send(documents(20, 200))
    topics.wait_for_commit(220, worker)
    assert sorted(topics.ids()) == sorted(key for key, _ in documents(220))


@pytest.mark.parametrize("fault", ["cut", "silent"])
def test_a_commit_that_arrives_late_ends_no_other_transaction(workers, sample_volume, make_topics, proxy, fault):
    """It reaches the broker when the next transaction has its events and not yet its offsets, which then get lost."""
    topics, held, released = make_topics(), [], threading.Event()
    topics.send(documents(500))
    options = ["--delivery=exactly-once", "--brokers", proxy.brokers, "--kafka=socket.timeout.ms=3000"]
    topics.wait_for_commit(500, worker := workers.start(sample_volume, topics, *options))

    def interfere(link, request):
        if request.api == END_TRANSACTION and not held:
            held.append(link.hold(request))
            if fault == "cut":
                link.cut()
        elif request.api == ADD_OFFSETS and held:
            if not released.is_set():
                held[0]()
                time.sleep(0.5)
                released.set()
            link.passes_requests = False

    proxy.on_request = interfere
    topics.send(documents(1, 500))
    topics.wait_for_commit(501, worker)
    topics.send(documents(98, 501))
    worker.wait_for(released.is_set).wait_for_log("Reading")
    proxy.mend()
    topics.wait_for_commit(599, worker)
    assert topics.ids() == [key for key, _ in documents(599)]


def test_a_commit_whose_reply_is_lost_is_not_repeated(workers, sample_volume, make_topics, proxy):
    topics = make_topics()
    topics.send(documents(10))
    worker = workers.start(sample_volume, topics, "--delivery=exactly-once", "--brokers", proxy.brokers)
    topics.wait_for_commit(10, worker)
    proxy.on_reply = lambda link, reply: reply.api == END_TRANSACTION and setattr(link, "passes_replies", False)
    topics.send(documents(10, 10))
    worker.wait_for_log("Reading")
    proxy.mend()
    topics.send(documents(10, 20))
    topics.wait_for_commit(30, worker)
    assert topics.ids() == [key for key, _ in documents(30)]
