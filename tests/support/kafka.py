"""A test's own topics, written and read with plain confluent-kafka and none of Triagem's code."""

import threading
import time
from contextlib import closing, contextmanager, suppress

import orjson
from confluent_kafka import Consumer, KafkaError, KafkaException, Producer, TopicPartition
from confluent_kafka.admin import AdminClient, NewTopic

from tests.support.commands import wait_until

PT = "O time venceu o jogo de ontem com dois gols e a torcida comemorou o campeonato"
EN = "The central bank raised interest rates again as inflation hit the markets"

# All else is as in production. These only shorten waits, so that an eviction or a deletion takes seconds.
SHORT_WAITS = {
    "group.min.session.timeout.ms": 1000,
    "group.consumer.min.session.timeout.ms": 6000,
    "group.consumer.session.timeout.ms": 6000,
    "group.consumer.min.heartbeat.interval.ms": 500,
    "group.consumer.heartbeat.interval.ms": 500,
    "transaction.abort.timed.out.transaction.cleanup.interval.ms": 1000,
    "log.retention.check.interval.ms": 1000,
}
# For a topic that is given records of long ago, or of tomorrow.
ANY_TIME = {"retention.ms": "-1", "message.timestamp.after.max.ms": str(2**63 - 1)}


def hours_ago(hours):
    """As a record's timestamp."""
    return round((time.time() - hours * 3600) * 1000)


def documents(count, start=0):
    """(key, value) pairs, in the two languages by turns."""
    return [(f"d{n}", orjson.dumps({"id": f"d{n}", "text": (PT, EN)[n % 2]})) for n in range(start, start + count)]


def text_headers(message):
    return {name: value.decode() for name, value in message.headers()}


class Topics:
    def __init__(self, brokers, name, partitions=3, config=None):
        self.brokers, self.group, self.partitions = brokers, name, partitions
        self.raw, self.labelled, self.dead = f"{name}.raw", f"{name}.labelled", f"{name}.dead"
        self.config = {"bootstrap.servers": brokers, "log_level": 0, **(config or {})}

    def create(self, roles=("raw", "labelled", "dead"), **configs):
        """`configs` are topic settings, under `raw`, `labelled` or `dead`."""
        admin = AdminClient(self.config)
        wanted = [NewTopic(getattr(self, role), self.partitions, config=configs.get(role, {})) for role in roles]
        for created in admin.create_topics(wanted).values():
            created.result()
        wait_until(lambda: {self.raw, self.labelled, self.dead} <= set(admin.list_topics(timeout=10).topics))
        return self

    def delete_input(self):
        admin = AdminClient(self.config)
        admin.delete_topics([self.raw])[self.raw].result()
        wait_until(lambda: self.raw not in admin.list_topics(timeout=10).topics)

    def expire(self, before, partition=0):
        """What retention does to the input."""
        admin = AdminClient(self.config)
        for deleted in admin.delete_records([TopicPartition(self.raw, partition, before)]).values():
            deleted.result()

    def options(self, with_group=True):
        topics = ["--input-topic", self.raw, "--output-topic", self.labelled, "--dead-letter-topic", self.dead]
        return ["--brokers", self.brokers, *topics, *["--group", self.group] * with_group]

    def producer(self, **config):
        defaults = {"enable.idempotence": True, "message.max.bytes": 50 << 20, "partitioner": "murmur2_random"}
        return Producer(self.config | defaults | config)

    def send(self, records, config=None, **options):
        failures = []
        producer = self.producer(on_delivery=lambda error, _: error and failures.append(error), **(config or {}))
        for key, value in records:
            while len(producer) > 50_000:
                producer.poll(0.05)
            producer.produce(self.raw, value, key, **options)
        assert producer.flush(120) == 0
        assert not failures

    @contextmanager
    def load(self, each_tick=100):
        """Sends documents every 10 ms meanwhile. Yields the list of their keys, which grows."""
        producer, done, sent = self.producer(), threading.Event(), []

        def feed():
            while not done.wait(0.01) and len(sent) < 1_000_000:
                for key, value in documents(each_tick, len(sent)):
                    producer.produce(self.raw, value, key)
                    sent.append(key)

        (feeder := threading.Thread(target=feed)).start()
        try:
            yield sent
        finally:
            done.set()
            feeder.join()
        assert producer.flush(30) == 0

    def consumer(self, group=None):
        reading = {"enable.partition.eof": True, "fetch.wait.max.ms": 20, "fetch.queue.backoff.ms": 10}
        return closing(Consumer(self.config | reading | {"group.id": group or self.group, "enable.auto.commit": False}))

    def inputs(self, **details):
        return [TopicPartition(self.raw, partition, **details) for partition in range(self.partitions)]

    def scan(self, topic):
        """Every committed record that is there now."""
        with self.consumer("checker") as consumer:
            unfinished = set(consumer.list_topics(topic, timeout=30).topics[topic].partitions)
            consumer.assign([TopicPartition(topic, partition, -2) for partition in unfinished])
            while unfinished:
                for message in consumer.consume(10_000, 0.05):
                    if not message.error():
                        yield message
                    elif message.error().code() == KafkaError._PARTITION_EOF:
                        unfinished.discard(message.partition())

    def read(self, topic):
        return list(self.scan(topic))

    def events(self):
        return [orjson.loads(message.value()) for message in self.scan(self.labelled) if message.value()]

    def ids(self):
        return [event["id"] for event in self.events()]

    def offsets(self, group=None, topic=None, absent=0):
        """How far the workers' group, or another, has committed in each partition."""
        with self.consumer(group) as consumer:
            wanted = [TopicPartition(topic or self.raw, partition) for partition in range(self.partitions)]

            def ask():
                # A new cluster makes its topic of offsets when it is first asked, and has no coordinator until then.
                with suppress(KafkaException):
                    return consumer.committed(wanted, 60)

            return {found.partition: found.offset if found.offset >= 0 else absent for found in wait_until(ask)}

    def committed(self, group=None, topic=None):
        return sum(self.offsets(group, topic).values())

    def wait_for_commit(self, count, worker):
        wait_until(lambda: worker.poll() is not None or self.committed() >= count)
        assert self.committed() == count, worker.logs()
