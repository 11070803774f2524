import uuid

import orjson

from tests.support.commands import output_of
from tests.support.kafka import PT, Topics, documents, text_headers


def repair(command, volume, topics, *options):
    return output_of(command, "--bundles", volume, *topics.options(with_group=False), *options).decode()


def test_replay_labels_dead_letters_with_corrected_fields(workers, sample_volume, kafka, client_name):
    topics = Topics(kafka.brokers, uuid.uuid4().hex, 1).create(dead={"max.message.bytes": "5000"})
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
        assert (text_headers(message), message.timestamp()[1]) == ({"trace": "t"}, 1_790_000_000_000)
    assert (topics.committed(), len(topics.read(topics.raw)), len(topics.read(topics.dead))) == (4, 4, 3)


def test_relabel_covers_its_stretch_whatever_the_order_of_the_timestamps(sample_volume, topics, client_name):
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
    assert (topics.committed(), topics.read(topics.dead)) == (0, [])
