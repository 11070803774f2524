"""Makes sure that topics exist before any work starts, since clients wait in silence for one that does not."""

import logging
import time
from collections.abc import Sequence

from worker.stream.client import REQUEST_SECONDS, Client, Partition, StreamError

log = logging.getLogger(__name__)


def create_missing(client: Client, topics: Sequence[str]) -> None:
    if missing := sorted(set(topics) - set(client.topics())):
        client.create_topics(missing)
        log.info("Created %s", ", ".join(missing))
        deadline = time.monotonic() + REQUEST_SECONDS
        while set(missing) - set(client.topics()) and time.monotonic() < deadline:
            time.sleep(0.1)


def partitions_to_read(client: Client, topics: Sequence[str]) -> list[Partition]:
    partitions = existing_partitions(client, topics)
    for topic in topics:
        if (topic, 0) not in partitions:
            raise missing_topic(topic)
    return partitions


def existing_partitions(client: Client, topics: Sequence[str]) -> list[Partition]:
    existing = client.topics()
    return [(topic, partition) for topic in topics for partition in range(existing.get(topic, 0))]


def require_writable(client: Client, topics: Sequence[str]) -> None:
    existing = client.topics()
    for topic in topics:
        if topic not in existing:
            if not client.can_write(topic):
                raise missing_topic(topic)
            log.warning("The topic %s did not exist, and has now been created", topic)


def missing_topic(topic: str) -> StreamError:
    return StreamError(f"the topic {topic} does not exist, or may not be used; `triagem run --create-topics` makes it")
