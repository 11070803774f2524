"""A broker inside this process, for the demo and quick tests: librdkafka's mock cluster, on loopback.

It keeps only a few megabytes a partition and has no real transactions, so it proves nothing about delivery.
"""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager

import confluent_kafka

from worker.stream.client import REQUEST_SECONDS

# kafka-python cannot negotiate versions with it.
KAFKA_PYTHON_SETTINGS = {"api.version": "2.3"}


@contextmanager
def embedded_broker(topics: Sequence[str]) -> Iterator[str]:
    """Yields the broker's address."""
    with confluent_kafka.Producer({"test.mock.num.brokers": 1, "log_level": 0}) as host:
        for topic in topics:
            host.list_topics(topic, timeout=REQUEST_SECONDS)  # It creates the topics that it is asked about.
        (broker,) = host.list_topics(timeout=REQUEST_SECONDS).brokers.values()
        yield f"{broker.host}:{broker.port}"
