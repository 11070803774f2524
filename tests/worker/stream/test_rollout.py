"""Changing models under load, on real Kafka."""

import time

import orjson

from tests.support.bundles import DAMAGE, clone, folder_of
from tests.support.commands import output_of
from tests.support.volumes import train_sample
from worker.bundles.volume import open_volume


def test_publish_shadow_promote_and_roll_back_with_two_workers(workers, volume, topics):
    stored = open_volume(volume)
    pair = [workers.start(volume, topics, "--task", "topic", "--kafka", "heartbeat.interval.ms=300") for _ in range(2)]

    def on_both(condition):
        for worker in pair:
            worker.wait_for(lambda: condition(worker))  # noqa: B023

    def more(name, **labels):
        before = {worker: worker.metric(name, **labels) or 0 for worker in pair}
        on_both(lambda worker: (worker.metric(name, **labels) or 0) > before[worker] + 50)

    def takes_effect(step, state, version):
        on_both(lambda worker: worker.metric("bundle_info", state=state, version=version))
        print(f"{step}: on both workers in {time.time() - (volume / 'topic' / 'live.json').stat().st_mtime:.2f} s")
        more("records_total")

    def bundles(*arguments):
        output_of("bundles", *arguments, "--bundles", volume, "--task", "topic")

    with topics.load(each_tick=20) as sent:
        more("records_total")
        first, published = stored.pointer("topic").live["pt"], train_sample(volume, "topic", model="tfidf-svm")["pt"]
        takes_effect("Publish", "live", published)

        candidate = clone(volume, contrary=True)
        bundles("shadow", candidate, "--share", 0.5)
        takes_effect("Shadow", "shadow", candidate)
        more("shadow_answers_total", result="different")
        on_both(lambda worker: worker.metric("shadow_answers_total", result="same") == 0)
        shadowed = topics.offsets()

        bundles("promote")
        takes_effect("Promote", "live", candidate)
        on_both(lambda worker: not worker.metric("bundle_info", state="shadow"))
        bundles("rollback")
        takes_effect("Roll back", "live", published)

        # `bundles promote` would refuse these, so the pointer is moved without it.
        for spoilt, (cause, spoil) in [(clone(volume), damage) for damage in DAMAGE.values()]:
            spoil(folder_of(stored.bundle("topic", "pt", spoilt)))
            pointer = stored.pointer("topic")
            stored.swap_pointer("topic", pointer.model_copy(update={"live": pointer.live | {"pt": spoilt}}))
            on_both(lambda worker: any(spoilt in line and cause in line for line in worker.logs().splitlines()))  # noqa: B023
            more("records_total")
            for worker in pair:
                assert worker.metric("bundle_info", state="wanted", version=spoilt) == 1
                assert worker.metric("bundle_info", state="live", version=published) == 1
                assert worker.metric("bundle_failing", role="live") == 1
    topics.wait_for_commit(len(sent), pair[0])

    messages = topics.read(topics.labelled)
    assert sorted(message.key().decode() for message in messages) == sorted(sent)
    events = [orjson.loads(message.value()) for message in messages]
    answers = [event["tasks"]["topic"] for event in events if event["language"]["code"] == "pt"]
    right = {(answer["model"], answer["labels"][0]["name"] == "sport") for answer in answers}
    assert right == {(first, True), (published, True), (candidate, False)}
    early = [event for event in events if event["source"]["offset"] < shadowed.get(event["source"]["partition"], 0)]
    assert {event["tasks"]["topic"]["model"] for event in early if event["language"]["code"] == "pt"} == {
        first,
        published,
    }
    print(f"{len(sent):,} records, each with one event")
