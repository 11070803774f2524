"""One suite for both clients, on real Kafka."""

import uuid
from contextlib import closing

import pytest

from schemas.errors import TriagemError
from schemas.settings import KafkaSettings
from tests.support.commands import triagem, wait_until
from tests.support.kafka import ANY_TIME, documents, hours_ago
from worker.records.record import Message
from worker.stream.checkpoints import Checkpoint
from worker.stream.client import EARLIEST, LATEST, Membership, StreamError, TransientError, connect, resume_offsets
from worker.stream.confluent.translation import attempt
from worker.stream.topics import create_missing, partitions_to_read, require_writable


@pytest.fixture
def client(kafka, client_name):
    return connect(KafkaSettings(brokers=kafka.brokers, client=client_name))


def take(consumer, count, limit=1000):
    records = []

    def enough():
        batch = consumer.poll(min(limit, count - len(records)), 0.2)
        assert len(batch) <= limit
        records.extend(batch)
        return len(records) == count

    wait_until(enough)
    return records


def test_what_is_sent_is_read_back_whole(client, topics):
    sent = [
        Message(topics.raw, b"value", b"k", [("trace", b"\xff"), ("trace", b"2")]),
        Message(topics.raw, b"", b"k"),
        Message(topics.raw, None, b"k"),
    ]
    with closing(client.producer()) as producer, closing(client.consumer(Membership(topics.group))) as consumer:
        assert producer.send(sent) == []
        consumer.subscribe([topics.raw])
        records = take(consumer, 3)
    assert [Message(r.topic, r.value, r.key, r.headers or None) for r in records] == sent
    assert all(hours_ago(0.1) < record.timestamp <= hours_ago(0) for record in records)
    assert [record.offset for record in records] == [0, 1, 2]


def test_lag_is_what_is_left_to_read_in_each_partition(client, topics):
    topics.send(documents(30), partition=1)
    with closing(client.consumer(Membership(topics.group))) as consumer:
        consumer.subscribe([topics.raw])
        take(consumer, 10, limit=5)
        assert consumer.lags()[topics.raw, 1] == 20
        take(consumer, 20)
        wait_until(lambda: not consumer.poll(1, 0.2) and len(consumer.lags()) == 3)
        assert consumer.lags() == {(topics.raw, partition): 0 for partition in range(3)}


def test_only_an_explicit_commit_moves_the_group(client, topics):
    topics.send(documents(30))
    with closing(client.consumer(Membership(topics.group))) as consumer:
        consumer.subscribe([topics.raw])
        records = take(consumer, 30, limit=7)
        checkpoints = {p: Checkpoint(offset, "cluster/topic") for p, offset in resume_offsets(records[:12]).items()}
        consumer.commit(checkpoints)
    assert topics.committed() == 12
    with closing(client.consumer(Membership(topics.group))) as consumer:
        assert consumer.committed(partitions_to_read(client, [topics.raw])) == checkpoints
        consumer.subscribe([topics.raw])
        assert sorted(take(consumer, 18)) == sorted(records[12:])


def test_aborted_records_are_not_read(client, topics):
    producer = topics.producer(**{"transactional.id": topics.group})
    producer.init_transactions()
    for value, finish in ((b"aborted", producer.abort_transaction), (b"kept", producer.commit_transaction)):
        producer.begin_transaction()
        producer.produce(topics.raw, value, b"k")
        producer.flush()
        finish()
    with closing(client.consumer(Membership(topics.group))) as consumer:
        consumer.subscribe([topics.raw])
        assert take(consumer, 1)[0].value == b"kept"


def test_keys_go_to_the_partitions_that_java_would_choose(client, topics):
    with closing(client.producer()) as producer:
        producer.send([Message(topics.labelled, value, key.encode()) for key, value in documents(50)])
    topics.send(documents(50))
    ours, theirs = ({m.key(): m.partition() for m in topics.read(topic)} for topic in (topics.labelled, topics.raw))
    assert ours == theirs


def test_a_message_too_large_is_named_and_the_producer_goes_on(client, topics):
    with closing(client.producer()) as producer:
        for size in (2 << 20, 40 << 20):
            assert producer.send([Message(topics.raw, b"small", b"k"), Message(topics.dead, b"x" * size, b"k")]) == [1]
        assert producer.send([Message(topics.dead, b"after", b"k")]) == []
    assert [message.value() for message in topics.read(topics.dead)] == [b"after"]


def test_a_refused_write_is_an_error(client, make_topics):
    topics = make_topics(3, labelled={"cleanup.policy": "compact"})
    with closing(client.producer()) as producer, pytest.raises(StreamError, match=f"cannot write to {topics.labelled}"):
        producer.send([Message(topics.labelled, b"a compacted topic needs a key")])


def test_offsets_are_found_by_time(client, make_topics):
    topics = make_topics(2, raw=ANY_TIME)
    for second in range(3):
        topics.send([("k", b"v")], partition=0, timestamp=1_700_000_000_000 + second * 1000)
    first, empty = (topics.raw, 0), (topics.raw, 1)
    with closing(client.consumer()) as consumer:
        for time, offset in ((EARLIEST, 0), (1_700_000_000_001, 1), (1_700_000_009_000, 3), (LATEST, 3)):
            assert consumer.offsets_at([first, empty], time) == {first: offset, empty: 0}
        consumer.assign({first: 2})
        assert take(consumer, 1)[0].offset == 2


@pytest.mark.parametrize("codec", ["gzip", "snappy", "lz4", "zstd"])
def test_compressed_input_is_read(client, topics, codec):
    topics.send(documents(200), {"compression.type": codec, "linger.ms": 100}, partition=0)
    with closing(client.consumer()) as consumer:
        consumer.assign({(topics.raw, 0): 0})
        assert [record.value for record in take(consumer, 200)] == [value for _, value in documents(200)]


def test_a_burst_that_ends_a_quiet_spell_comes_as_one_batch(client, topics):
    with closing(client.consumer()) as consumer:
        consumer.assign({(topics.raw, 0): 0})
        assert not consumer.poll(1000, 0.2)
        topics.send(documents(50), {"linger.ms": 1000}, partition=0)
        assert len(wait_until(lambda: consumer.poll(1000, 0.2))) > 1


def test_a_missing_topic_is_an_error_until_it_is_created(client):
    topic = uuid.uuid4().hex
    for check in (partitions_to_read, require_writable):
        with pytest.raises(StreamError, match=f"{topic} does not exist"):
            check(client, [topic])
    create_missing(client, [topic])
    client.create_topics([topic])
    assert len(partitions_to_read(client, [topic])) == 6


@pytest.mark.parametrize("setting", ["acks=1", "enable_auto_commit=true", "topic.auto.offset.reset=latest"])
def test_settings_that_void_the_guarantee_are_refused(client_name, setting):
    with pytest.raises(TriagemError, match="cannot be set"):
        connect(KafkaSettings(brokers="unused", client=client_name, kafka=[setting]))


def test_settings_reach_either_client_under_either_name(kafka, client_name, topics):
    for name in ("max.request.size", "message.max.bytes"):
        client = connect(KafkaSettings(brokers=kafka.brokers, client=client_name, kafka=[f"{name}=2000"]))
        with closing(client.producer()) as producer:
            assert producer.send([Message(topics.raw, b"x" * 5000)]) == [0]
    with pytest.raises(TriagemError, match=r"no\.such\.thing"):
        connect(KafkaSettings(brokers=kafka.brokers, client=client_name, kafka=["no.such.thing=1"])).topics()


@pytest.mark.parametrize("setting", ["message.max.bytes=20000000", "fetch.max.bytes=100000"])
def test_a_size_limit_needs_no_other_to_go_with_it(kafka, client_name, topics, setting):
    topics.send(documents(1), partition=0)
    client = connect(KafkaSettings(brokers=kafka.brokers, client=client_name, kafka=[setting]))
    with closing(client.consumer(Membership(topics.group))) as consumer:
        consumer.subscribe([topics.raw])
        assert take(consumer, 1)[0].key == b"d0"


@pytest.mark.parametrize("name", ["max.in.flight", "max.in.flight.requests.per.connection"])
def test_kafka_python_keeps_one_request_in_flight(name):
    with pytest.raises(TriagemError, match="could lose or reorder"):
        connect(KafkaSettings(brokers="unused", client="kafka-python", kafka=[f"{name}=5"]))
    assert connect(KafkaSettings(brokers="unused", client="kafka-python", kafka=[f"{name}=1"]))


@pytest.mark.parametrize(
    "slip",
    [
        ["sasl.password:SeCrEt=="],
        ["sasl.password.secretword=="],
        ["sasl.password SeCrEt=="],
        ["sasl.password=", "SeCrEt"],
        ["sasl.password=", "--kafka", "SeCrEt=="],
        ["fetch.min.bytes=5,sasl.password=SeCrEt"],
        ["sasl.mechanism=PLAIN,sasl.password=SeCrEt", "--kafka", "security.protocol=sasl_plaintext"],
        ["security.protocol=ssl,sasl.password=SeCrEt"],
    ],
    ids=range(8),
)
def test_a_mistyped_setting_is_not_echoed(kafka, client_name, slip):
    result = triagem("tail", "--brokers", kafka.brokers, "--client", client_name, "--kafka", *slip)
    (line,) = result.stderr.decode().splitlines()
    assert "secret" not in line.lower()
    assert line.startswith("triagem: ")


def test_a_fatal_error_that_confluent_drops_is_tried_again():
    with pytest.raises(TransientError, match="cannot write"), attempt("write"):
        raise SystemError("<method 'flush' of 'cimpl.Producer' objects> returned NULL without setting an exception")
