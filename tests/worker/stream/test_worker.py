"""`triagem run` on real Kafka."""

import subprocess
import sys
import time
import uuid

import orjson
import psutil

from benchmarks.corpora import read_rows
from deploy.local_kafka import java
from schemas.events import DeadLetter, Event
from tests.support.commands import complaint_of, json_lines, output_of, parse_lines, wait_until
from tests.support.kafka import PT, Topics, documents, hours_ago, text_headers
from tests.support.proxy import PRODUCE
from tests.support.volumes import train_sample


def test_every_record_ends_as_an_event_a_tombstone_or_a_dead_letter(workers, sample_volume, topics, client_name):
    records = [
        (b"\xff", orjson.dumps({"id": 1, "text": PT})),
        (None, orjson.dumps({"id": "no-key", "text": PT})),
        (b"bad", b'{"text":'),
        (b"empty", b""),
        (b"gone", None),
    ]
    topics.send(records, partition=1, headers=[("trace", b"t-1")], timestamp=(sent_at := hours_ago(1)))
    worker = workers.start(sample_volume, topics, "--client", client_name)
    topics.wait_for_commit(5, worker)
    worker.stop()

    written = {message.key(): message for message in topics.read(topics.labelled)}
    assert set(written) == {b"\xff", b"no-key", b"gone"}
    assert {text_headers(message)["trace"] for message in written.values()} == {"t-1"}
    event = Event.model_validate_json(written[b"\xff"].value())
    assert (event.id, event.source.partition, event.source.offset, event.source.timestamp) == ("1", 1, 0, sent_at)
    assert (set(event.tasks), event.tasks["topic"].labels[0].name) == ({"sentiment", "topic"}, "sport")
    assert written[b"gone"].value() is None
    assert text_headers(written[b"gone"])["triagem.source.offset"] == "4"

    dead = {(m.key(), m.value()): DeadLetter.model_validate(text_headers(m)) for m in topics.read(topics.dead)}
    assert {record: (letter.error, letter.topic, letter.offset) for record, letter in dead.items()} == {
        records[2]: ("invalid_json", topics.raw, 2),
        records[3]: ("empty_value", topics.raw, 3),
    }


def test_what_is_too_large_for_its_topic_is_not_lost(workers, sample_volume, make_topics, setup):
    small = {"max.message.bytes": "5000"}
    topics = make_topics(labelled=small, dead={"max.message.bytes": "9000"})
    long_id = orjson.dumps({"id": "x" * 6000, "text": PT})
    topics.send([*documents(40), ("long id", long_id), ("junk", b"{" * 20_000), *documents(40, 40)])
    worker = workers.start(sample_volume, topics, setup)
    topics.wait_for_commit(82, worker)

    assert sorted(event["id"] for event in topics.events()) == sorted(key for key, _ in documents(80))
    dead = {m.key(): (m.value(), DeadLetter.model_validate(text_headers(m))) for m in topics.read(topics.dead)}
    assert {key: (value, letter.error, letter.shortened, letter.offset) for key, (value, letter) in dead.items()} == {
        b"long id": (long_id, "event_too_large", False, 40),
        b"junk": (b"{" * 256, "invalid_json", True, 41),
    }


def test_nothing_is_committed_that_the_broker_refused(workers, sample_volume, make_topics, proxy, setup):
    topics = make_topics(3, labelled={"message.timestamp.before.max.ms": "1"})
    topics.send(documents(20))
    proxy.on_request = lambda link, request: time.sleep(0.01) if request.api == PRODUCE else None
    worker = workers.start(sample_volume, topics, setup, "--brokers", proxy.brokers)
    assert worker.wait(60) == 1
    assert f"triagem: cannot write to {topics.labelled}" in worker.logs()
    assert (topics.committed(), topics.read(topics.dead)) == (0, [])


def test_a_bundle_published_under_load_takes_over_between_batches(workers, volume, make_topics):
    topics = make_topics()
    worker = workers.start(volume, topics)
    with topics.load() as sent:
        wait_until(topics.committed)
        new = list(train_sample(volume, "topic", model="tfidf-logreg").values())
        published = time.time()
        worker.wait_for_log(new[0])
        time.sleep(0.5)
    topics.wait_for_commit(len(sent), worker)

    messages = topics.read(topics.labelled)
    assert [message.key().decode() for message in messages] == sent
    # The languages alternate, so a swap that mixed versions would show as more than one change.
    is_new = [orjson.loads(message.value())["tasks"]["topic"]["model"] in new for message in messages]
    assert is_new == sorted(is_new)
    assert (is_new[0], is_new[-1]) == (False, True)
    delay = orjson.loads(messages[is_new.index(True)].value())["source"]["timestamp"] / 1000 - published
    print(f"{len(sent):,} records; those sent from {delay:.2f} s after publishing have the new version")
    assert delay < 5


def best_guess(answer):
    """As `evaluate` counts: an uncertain answer has its guess among the alternatives."""
    return next((guess["name"] for guess in answer["labels"] + answer.get("alternatives", [])), None)


def test_two_corpora_on_one_topic(workers, long_volume, topics, corpora, tmp_path):
    wanted = {"pt": read_rows(corpora, "port10", "test"), "en": read_rows(corpora, "newsgroups_bydate", "test")}
    rows = sorted(wanted["pt"] + wanted["en"], key=lambda row: row["text"][-9::-1][:40])
    topics.send((row["id"], orjson.dumps({"id": row["id"], "text": row["text"]})) for row in rows)
    worker = workers.start(long_volume, topics, env={"NUMBA_CACHE_DIR": str(tmp_path / "cold")})
    topics.wait_for_commit(len(rows), worker)
    peak = worker.peak_bytes()
    print(f"resident: {psutil.Process(worker.pid).memory_info().rss / 1e6:.0f} MB, at most {peak / 1e6:.0f} MB")
    assert peak < 330e6

    events = topics.events()
    assert sorted(event["id"] for event in events) == sorted(row["id"] for row in rows)
    by_id = {event["id"]: event for event in events}
    for language, least in (("pt", 0.895), ("en", 0.855)):
        pairs = [(by_id[row["id"]], row["label"]) for row in wanted[language]]
        routed = sum(event["language"]["code"] == language for event, _ in pairs) / len(pairs)
        right = sum(best_guess(event["tasks"]["topic"]) == label for event, label in pairs) / len(pairs)
        print(f"{language}: {len(pairs):,} documents, {routed:.2%} in the right language, {right:.2%} guessed right")
        assert routed >= 0.995
        assert right >= least


def test_a_worker_imports_no_training_library(workers, sample_volume, topics, client_name):
    topics.send(documents(10))
    program = [sys.executable, "-v", "-m", "triagem"]
    worker = workers.start(sample_volume, topics, "--client", client_name, program=program)
    topics.wait_for_commit(10, worker)
    worker.stop()
    imported = {line.split("'")[1].split(".")[0] for line in worker.logs().splitlines() if line.startswith("import '")}
    assert {"numba", "worker"} <= imported
    assert not imported & {"sklearn", "tensorflow", "keras", "gensim", "nltk", "pandas", "wordfreq", "trainer"}


def test_kafkas_own_console_tools_work_with_it(workers, sample_volume, topics):
    connection = ["--bootstrap-server", topics.brokers, "--topic"]
    producer = java("org.apache.kafka.tools.ConsoleProducer", *connection, topics.raw)
    subprocess.run(producer, input=b"\n".join(value for _, value in documents(2)), check=True, timeout=90)
    workers.start(sample_volume, topics)
    consumer = java("org.apache.kafka.tools.consumer.ConsoleConsumer", *connection, topics.labelled)
    printed = subprocess.check_output([*consumer, "--from-beginning", "--max-messages", "2"], timeout=90)
    events = parse_lines(b"\n".join(line for line in printed.splitlines() if line.startswith(b"{")))
    assert {event["id"]: event["tasks"]["topic"]["labels"][0]["name"] for event in events} == {
        "d0": "sport",
        "d1": "economy",
    }


def test_a_first_run_with_send_and_tail(workers, sample_volume, kafka, client_name):
    topics = Topics(kafka.brokers, uuid.uuid4().hex, 6)
    assert f"{topics.raw} does not exist" in complaint_of("run", "--bundles", sample_volume, *topics.options())
    worker = workers.start(sample_volume, topics, "--create-topics", "--client", client_name).wait_for_log("Labelling")
    environment = {"TRIAGEM_BROKERS": kafka.brokers, "TRIAGEM_CLIENT": client_name}
    output_of("send", "-", "--topic", topics.raw, stdin=json_lines([{"id": "n-1", "text": PT}, []]), env=environment)
    topics.wait_for_commit(2, worker)

    event, dead = (
        orjson.loads(output_of("tail", "--topic", topic, "--from-beginning", "--count", 1, env=environment))
        for topic in (topics.labelled, topics.dead)
    )
    assert {message.key() for message in topics.read(topics.raw)} == {b"n-1", None}
    assert (event["id"], dead["value"], dead["headers"]["triagem.error"]) == ("n-1", "[]", "not_an_object")
