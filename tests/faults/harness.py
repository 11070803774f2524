"""Sends records while a seeded sequence of faults hits the workers and the brokers, and then audits the topics."""

import random
import signal
import threading
import time
from collections import Counter
from contextlib import contextmanager

import orjson
from confluent_kafka import KafkaException

from tests.faults.checker import audit
from tests.faults.network import NETWORK_FAULTS, Network
from tests.support.commands import TRIAGEM, wait_until
from tests.support.kafka import ANY_TIME, EN, PT, hours_ago
from trainer.release.rollout import promote
from worker.bundles.volume import open_volume

SESSION_SECONDS = 6
WORKER_FAULTS = ["kill", "terminate", "freeze_worker", "scale", "swap_bundles"]
BROKER_FAULTS = ["kill_leader", "freeze_broker"]
BAD_VALUES = [b'{"text":', b"[]", b"\xff\xfe", b""]
# The input takes any timestamp, and the dead-letter topic demands keys. The output has Kafka's defaults.
TOPIC_SETTINGS = {"raw": ANY_TIME, "dead": {"cleanup.policy": "compact"}}
_NESTED = b"[" * 1000 + b"]" * 1000


def make_records(count, seed):
    """(key, value, timestamp). Each key has about twenty versions, so that order can go wrong.

    1% each are bad, tombstones, keyless, a month old and from tomorrow. A few are deep, in runs, or large.
    """
    chance = random.Random(seed)
    for number in range(count):
        kind, key, text = chance.randrange(100), f"k{chance.randrange(count // 20)}", chance.choice([PT, EN])
        value = orjson.dumps({"id": f"n{number}", "text": f"{text} " * (2000 if number % 2000 == 1000 else 1)})
        if number % 5000 >= 4992:
            value = b'{"id":%d.5,"text":"%b","x":%b}' % (number, text.encode(), _NESTED)
        elif kind == 0:
            value = chance.choice(BAD_VALUES)
        elif kind == 1:
            value = None
        elif kind == 2:
            key, value = None, chance.choice([value, value, None, BAD_VALUES[0]])
        yield key, value, hours_ago(chance.choices([0, 30 * 24, -24], [98, 1, 1])[0])


@contextmanager
def frozen(process):
    process.send_signal(signal.SIGSTOP)
    try:
        yield
    finally:
        process.send_signal(signal.SIGCONT)


class Harness:
    """`volume` must hold two versions of the task `topic`, to swap between. With a `proxy`, workers go through it."""

    def __init__(self, kafka, topics, workers, volume, options, seed, program=TRIAGEM, proxy=None):
        self.kafka, self.topics, self.workers, self.volume = kafka, topics, workers, volume
        self.seed, self.chance, self.program = seed, random.Random(seed), program
        self.network = Network(proxy, random.Random(seed))
        self.options = [*options, "--brokers", (proxy or kafka).brokers]
        if "consumer" not in options:  # With KIP-848 the broker sets these.
            self.options += [
                "--kafka",
                f"session.timeout.ms={SESSION_SECONDS * 1000}",
                "--kafka",
                "heartbeat.interval.ms=500",
            ]
        if "exactly-once" in options:
            self.options += ["--kafka", "transaction.timeout.ms=5000"]
        self.running, self.done = [], Counter()

    def run(self, count, faults, replicas=1, rate=2000):
        """Each fault has an equal share of the records, and the share is still arriving when the fault comes."""
        for _ in range(replicas):
            self.start_worker()
        self.count, self.allowed, self.sent = count, 0, 0
        failures = []
        reporting = {"on_delivery": lambda error, _: error and failures.append(error)}
        producer = self.topics.producer(**reporting, **{"compression.type": "zstd"})
        feeder = threading.Thread(target=self._feed, args=(producer, count, rate), daemon=True)
        feeder.start()
        try:
            for number, fault in enumerate(faults, 1):
                self.allowed = count * number // (len(faults) + 1)
                self.wait_for_progress()
                time.sleep(self.chance.uniform(0, 0.5))
                self.allowed = max(self.allowed, self.sent + rate)
                getattr(self.network if fault in NETWORK_FAULTS else self, fault)()
                self.done[fault] += 1
        finally:
            self.allowed = count
        feeder.join()
        assert producer.flush(120) == 0
        assert not failures
        wait_until(lambda: self.committed() == count, 300)
        for worker in self.running:
            worker.stop()
        result = audit(self.topics)
        assert result.records == count
        return result

    def _feed(self, producer, count, rate):
        for key, value, timestamp in make_records(count, self.seed):
            if self.sent % (rate // 100) == 0:
                # Ahead of its share it slows to a trickle, so that there is always something to lose.
                time.sleep(0.01 if self.sent < self.allowed else 0.1)
                producer.poll(0)
            producer.produce(self.topics.raw, value, key, timestamp=timestamp)
            self.sent += 1

    def committed(self):
        for worker in self.running:
            assert worker.poll() is None, f"a worker exited by itself:\n{worker.logs()[-3000:]}"
        try:
            return self.topics.committed()
        except KafkaException:  # The coordinator is moving.
            return 0

    def wait_for_progress(self):
        """Until the workers have caught up with what had been sent, on every partition."""
        sent = min(self.sent, self.count - 1)  # On a slow machine the records can run out before the faults do.
        wait_until(lambda: self.committed() > sent, 180)

    def start_worker(self):
        self.running.append(self.workers.start(self.volume, self.topics, *self.options, program=self.program))
        return self.running[-1]

    def kill(self):
        worker = self.running.pop(0)
        worker.kill()
        worker.wait()
        self.start_worker()

    def terminate(self):
        """A rolling restart's step: the new one first."""
        self.start_worker().wait_for_log("Labelling")
        time.sleep(self.chance.uniform(0, 1))
        self.running.pop(0).stop()

    def freeze_worker(self):
        """It wakes as a zombie, after another has taken over its partitions."""
        with frozen(self.running[0]):
            stand_in = self.start_worker()
            time.sleep(SESSION_SECONDS + 3)
        self.wait_for_progress()
        self.running.remove(stand_in)
        stand_in.stop()

    def scale(self):
        for worker in [self.start_worker(), self.start_worker()]:
            worker.wait_for_log("Assigned")
        self.wait_for_progress()
        for _ in range(2):
            self.running.pop(self.chance.randrange(len(self.running))).stop()

    def swap_bundles(self):
        volume = open_volume(self.volume)
        promote(volume, "topic", volume.pointer("topic").history[-2].versions.values())
        time.sleep(1.5)

    def kill_leader(self):
        """Of the input, of the output, or of the group's offsets, whose leader is its coordinator."""
        partitions = self._partitions(self.chance.choice([self.topics.raw, self.topics.labelled, "__consumer_offsets"]))
        leader = partitions[self.chance.randrange(len(partitions))].leader
        self.kafka.kill(leader)
        time.sleep(self.chance.uniform(1, 5))
        self.kafka.start(leader)
        self.kafka.wait_for(leader)
        self._wait_for_replicas()

    def freeze_broker(self):
        with frozen(self.kafka.processes[self.chance.randrange(len(self.kafka.ports))]):
            time.sleep(self.chance.uniform(2, SESSION_SECONDS + 4))
        self._wait_for_replicas()

    def _partitions(self, topic):
        return self.topics.producer().list_topics(timeout=60).topics[topic].partitions

    def _wait_for_replicas(self):
        """One broker at a time: Kafka itself promises nothing once two of three are down."""
        asker = self.topics.producer()

        def in_sync():
            topics = asker.list_topics(timeout=60).topics.values()
            return all(len(p.isrs) == len(p.replicas) for topic in topics for p in topic.partitions.values())

        wait_until(in_sync, 180)
