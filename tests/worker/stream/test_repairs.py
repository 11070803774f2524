import orjson

from tests.support.commands import output_of
from tests.support.kafka import ANY_TIME, PT, documents, hours_ago, text_headers


def repair(command, volume, topics, *options):
    return output_of(command, "--bundles", volume, *topics.options(with_group=False), *options).decode()


def test_replay_labels_dead_letters_with_corrected_fields(workers, sample_volume, make_topics, client_name):
    topics = make_topics(raw=ANY_TIME, dead={"max.message.bytes": "5000"})
    wrong = [(key, orjson.dumps({"body": PT * size})) for key, size in (("short", 1), ("long", 200))]
    topics.send([*documents(1), *wrong, ("junk", b"[]")], headers=[("trace", b"t")], timestamp=1_790_000_000_000)
    # Transactions leave a marker as the topic's last offset, which no reader is ever handed.
    worker = workers.start(sample_volume, topics, "--delivery", "exactly-once")
    topics.wait_for_commit(4, worker)

    options = ["--client", client_name, "--text-field", "body"]
    printed = repair("replay", sample_volume, topics, *options, "--error", "not_an_object")
    assert printed == "Wrote 0 events and 0 tombstones. Left: not_an_object 1.\n"
    assert repair("replay", sample_volume, topics, *options, "--error", "missing_text").startswith("Wrote 2 events")

    assert [(e["id"], e["source"]["topic"], e["source"]["offset"]) for e in topics.events()] == [
        (key, topics.raw, offset) for offset, key in enumerate(["d0", "short", "long"])
    ]
    for message in topics.read(topics.labelled):
        assert text_headers(message) == {"trace": "t"}
        assert message.timestamp()[1] > hours_ago(1)
    assert {event["source"]["timestamp"] for event in topics.events()} == {1_790_000_000_000}
    assert (topics.committed(), len(topics.read(topics.raw)), len(topics.read(topics.dead))) == (4, 4, 3)


def test_relabel_covers_its_stretch_whatever_the_order_of_the_timestamps(sample_volume, make_topics, client_name):
    topics = make_topics(3, raw=ANY_TIME)
    records = [*documents(5), ("d1", None), ("junk", b"[]")]
    for record, second in zip(records, [0, 10, 30, 19, 20, 11, 12], strict=True):
        topics.send([record], partition=0, timestamp=(1_790_000_000 + second) * 1000)
    stretch = ["--since", "2026-09-21T14:13:30", "--until", "2026-09-21T14:13:40Z"]
    printed = repair("relabel", sample_volume, topics, "--client", client_name, *stretch)
    assert printed == "Wrote 2 events and 1 tombstones. Left: not_an_object 1.\n"
    assert sorted((event["id"], event["source"]["offset"]) for event in topics.events()) == [("d1", 1), ("d3", 3)]
    assert [message.value() is None for message in topics.read(topics.labelled) if message.key() == b"d1"] == [
        False,
        True,
    ]
    assert all(message.timestamp()[1] > hours_ago(1) for message in topics.read(topics.labelled))
    assert (topics.committed(), topics.read(topics.dead)) == (0, [])


def test_every_command_takes_the_workers_client_settings(sample_volume, topics):
    shared = {"env": {"TRIAGEM_KAFKA": "queued.max.messages.kbytes=4096 max.in.flight=5 transaction.timeout.ms=9000"}}
    place, options = ["--brokers", topics.brokers, "--topic"], ["--bundles", sample_volume, *topics.options(False)]
    output_of("send", "-", *place, topics.raw, stdin=documents(1)[0][1], **shared)
    assert output_of("relabel", *options, "--since", "2020-01-01", **shared).startswith(b"Wrote 1 events")
    assert output_of("replay", *options, **shared).startswith(b"Wrote 0 events")
    assert b'"d0"' in output_of("tail", *place, topics.labelled, "--from-beginning", "--count=1", **shared)
