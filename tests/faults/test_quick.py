"""The quick form of the fault harness, on one broker."""

import sys
from pathlib import Path

import pytest

from tests.faults.harness import TOPIC_SETTINGS, Harness
from tests.faults.network import NETWORK_FAULTS
from tests.support.volumes import train_sample

FAULTS = ["kill", "swap_bundles", "freeze_worker", "scale"]


@pytest.fixture
def harness(kafka, make_topics, workers, volume):
    topics = make_topics(3, **TOPIC_SETTINGS)
    train_sample(volume, "topic", model="tfidf-svm")
    return lambda *options, **more: Harness(kafka, topics, workers, volume, options, seed=1, **more)


def test_at_least_once_loses_nothing_and_keeps_the_order(harness, client_name):
    audit = harness("--client", client_name).run(25_000, FAULTS)
    assert (audit.missing, audit.out_of_order, audit.wrong) == (0, 0, 0)


def test_exactly_once_loses_and_repeats_nothing(harness):
    audit = harness("--delivery", "exactly-once").run(25_000, FAULTS)
    assert (audit.missing, audit.repeated, audit.out_of_order, audit.wrong) == (0, 0, 0, 0)


def test_a_bad_network_loses_nothing(harness, proxy, setup):
    audit = harness(*setup.split("="), proxy=proxy).run(30_000, NETWORK_FAULTS)
    assert (audit.missing, audit.out_of_order, audit.wrong) == (0, 0, 0)
    assert "exactly" not in setup or audit.repeated == 0


@pytest.mark.parametrize(
    "options", ["--client confluent", "--client kafka-python", "--group-protocol consumer"], ids=lambda o: o.split()[1]
)
def test_a_rolling_restart_repeats_nothing(harness, options, request):
    if "consumer" in options:
        request.getfixturevalue("kafka_4")
    audit = harness(*options.split()).run(16_000, ["terminate"] * 3, replicas=2)
    assert (audit.missing, audit.repeated, audit.out_of_order, audit.wrong) == (0, 0, 0, 0)


def test_the_harness_catches_a_worker_that_commits_before_it_flushes(harness):
    careless = [sys.executable, Path(__file__).with_name("careless_worker.py")]
    audit = harness("--instance-id", "only", program=careless).run(12_000, ["kill"] * 4)
    print(audit)
    assert audit.missing > 0
