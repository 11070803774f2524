"""Retention, compaction, size limits and topics that are made again, on real Kafka."""

import time

import orjson
import pytest

from tests.faults.harness import frozen
from tests.support.commands import output_of, wait_until
from tests.support.kafka import ANY_TIME, PT, documents, hours_ago, text_headers

COMPACTED = {"cleanup.policy": "compact"}


def keys(records):
    return sorted(key for key, _ in records)


def test_a_backfill_outlives_retention_and_a_record_of_tomorrow_is_labelled(workers, sample_volume, make_topics, setup):
    topics = make_topics(raw=ANY_TIME, labelled={"message.timestamp.after.max.ms": "3600000"})
    old, future = hours_ago(30 * 24), hours_ago(-3)
    topics.send([*documents(50), ("gone", None)], timestamp=old)
    worker = workers.start(sample_volume, topics, setup)
    topics.wait_for_commit(51, worker)
    # When this one has been deleted, retention has had its look at the events too.
    witness = topics.producer()
    witness.produce(topics.dead, b"old", timestamp=old)
    assert witness.flush(30) == 0
    wait_until(lambda: not topics.read(topics.dead), 90)
    time.sleep(1)
    topics.send(documents(1, 50), timestamp=future)
    topics.wait_for_commit(52, worker)

    assert [event["source"]["timestamp"] for event in topics.events()] == [old] * 50 + [future]
    messages = topics.read(topics.labelled)
    assert all(hours_ago(1) < message.timestamp()[1] <= hours_ago(0) for message in messages)
    assert text_headers(messages[50])["triagem.source.timestamp"] == str(old)


def test_a_topic_that_is_made_again_during_a_pause_is_read_from_its_start(workers, sample_volume, make_topics, setup):
    topics = make_topics()
    topics.send(documents(1000))
    topics.wait_for_commit(1000, worker := workers.start(sample_volume, topics, setup))
    with frozen(worker):
        time.sleep(1)
        topics.delete_input()
        topics.partitions = 2
        topics.create(["raw"]).send(documents(1500, 1000), partition=0)
        topics.send(documents(10, 2500), partition=1)
    topics.wait_for_commit(1510, worker)
    assert sorted(topics.ids()) == keys(documents(2510))
    assert f"{topics.raw} was deleted and made again" in worker.logs()
    assert worker.metric("replaced_topics_total") == 1
    worker.stop()


def test_a_worker_is_not_ready_while_its_topic_is_gone(workers, sample_volume, make_topics, setup):
    topics = make_topics()
    topics.send(documents(100))
    topics.wait_for_commit(100, worker := workers.start(sample_volume, topics, setup))
    topics.delete_input()
    worker.wait_for_log("no longer exists").wait_for(lambda: worker.status("/readyz") == 503)
    topics.create(["raw"]).send(documents(30, 100))
    worker.wait_for(lambda: len(set(topics.ids())) == 130 and worker.status("/readyz") == 200)
    assert "exactly" not in setup or len(topics.ids()) == 130


def test_an_offset_that_was_committed_for_a_deleted_topic_is_ignored(workers, sample_volume, make_topics, client_name):
    """As when a worker commits to the new topic, and is killed before it notices."""
    topics, other = make_topics(), {"confluent": "kafka-python", "kafka-python": "confluent"}[client_name]
    topics.send(documents(20))
    topics.wait_for_commit(20, worker := workers.start(sample_volume, topics, "--client", other))
    worker.stop()
    with topics.consumer() as group:
        stale = group.committed(topics.inputs(), 30)
        topics.send(documents(1, 20))
        topics.wait_for_commit(21, worker := workers.start(sample_volume, topics, "--client", client_name))
        worker.stop()
        assert len(topics.ids()) == 21, "each client must know the other's offsets for its own"
        topics.delete_input()
        topics.create(["raw"]).send(documents(30, 21))
        group.commit(offsets=stale, asynchronous=False)
    topics.wait_for_commit(30, workers.start(sample_volume, topics, "--client", client_name))
    assert sorted(topics.ids()) == keys(documents(51))


def test_records_that_were_deleted_unread_are_counted_and_logged(workers, sample_volume, make_topics, setup):
    topics = make_topics()
    topics.send(documents(100))
    topics.expire(40)
    topics.wait_for_commit(100, worker := workers.start(sample_volume, topics, setup))
    worker.stop()
    assert "Skipped" not in worker.logs(), "a new group has missed nothing"

    topics.send(documents(1000, 100))
    topics.expire(1000)
    topics.wait_for_commit(1100, worker := workers.start(sample_volume, topics, setup))
    worker.wait_for_log("Skipped 900 offsets")
    with frozen(worker):
        time.sleep(1)  # The fetch that was under way ends empty.
        topics.send(documents(50, 1100))
        topics.expire(1150)
    topics.wait_for_commit(1150, worker)
    assert worker.metric("skipped_offsets_total", topic=topics.raw) == 950
    assert len(topics.ids()) == 160


def test_gaps_that_transactions_leave_are_no_loss(workers, sample_volume, make_topics, client_name):
    topics = make_topics()
    worker = workers.start(sample_volume, topics, "--client", client_name).wait_for_log("Assigned")
    producer = topics.producer(**{"transactional.id": topics.group})
    producer.init_transactions()
    for finish in (producer.commit_transaction, producer.abort_transaction) * 2:
        producer.begin_transaction()
        for key, value in documents(10):
            producer.produce(topics.raw, value, key)
        producer.flush()
        finish()
    topics.wait_for_commit(32, worker)
    time.sleep(5)
    topics.expire(44)
    topics.wait_for_commit(44, worker)
    assert worker.metric("skipped_offsets_total") == 0


def test_a_partition_with_nothing_to_read_gets_an_offset(workers, sample_volume, make_topics, setup):
    """Without one, KEDA takes its end offset for its lag."""
    topics = make_topics(2)
    topics.send(documents(30), partition=0)
    topics.expire(30)
    worker = workers.start(sample_volume, topics, setup)
    worker.wait_for(lambda: topics.offsets(absent=None) == {0: 30, 1: 0})
    worker.stop()

    topics.send(documents(5), partition=1)
    topics.wait_for_commit(35, workers.start(sample_volume, topics, setup, "--start-from", "latest"))
    assert topics.ids() == [], "a group that has read nothing is still new"


def test_an_offset_past_the_end_does_not_trip_exactly_once(workers, sample_volume, make_topics):
    """As after an unclean election has cut a partition short."""
    topics = make_topics()
    topics.send(documents(20))
    with topics.consumer() as group:
        topics.offsets()
        group.commit(offsets=topics.inputs(offset=500), asynchronous=False)
    worker = workers.start(sample_volume, topics, "--delivery=exactly-once")
    worker.wait_for(lambda: topics.committed() == 20)
    assert sorted(topics.ids()) == keys(documents(20))


@pytest.mark.parametrize("policy", ["delete", "compact"])
def test_records_with_no_key_become_dead_letters(workers, sample_volume, make_topics, setup, policy):
    topics = make_topics(labelled=COMPACTED, dead={"cleanup.policy": policy})
    topics.send([*documents(2), (None, b"not json"), (None, None), (None, orjson.dumps({"body": PT}))])
    topics.wait_for_commit(5, workers.start(sample_volume, topics, setup))
    dead = topics.read(topics.dead)
    assert [text_headers(m)["triagem.error"] for m in dead] == ["invalid_json", "empty_value", "missing_text"]
    stand_ins = [f"{topics.raw}:0:{offset}".encode() for offset in (2, 3, 4)]
    assert [message.key() for message in dead] == (stand_ins if policy == "compact" else [None] * 3)
    if policy == "compact":
        output_of("replay", "--bundles", sample_volume, *topics.options(with_group=False), "--text-field", "body")
        assert topics.ids()[2:] == [stand_ins[2].decode()]


def test_deep_records_are_labelled(workers, sample_volume, make_topics, client_name):
    topics, nested = make_topics(), b"[" * 1020 + b"]" * 1020
    topics.send([("deep", b'{"id":1.0,"text":"juros sobem","x":%b}' % nested)] * 8)
    topics.wait_for_commit(8, workers.start(sample_volume, topics, "--client", client_name, "--copy-document"))
    assert [nested in message.value() for message in topics.read(topics.labelled)] == [True] * 8
