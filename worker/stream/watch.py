"""Asks the cluster what a consumer does not tell: to it, an outage and a replaced topic look like a quiet one."""

import logging
import time

from schemas.settings import WorkerSettings
from worker.ops.health import Health
from worker.stream.client import Admin, Consumer, TransientError, retry

_TOPICS_SECONDS = 1
# Exactly-once cannot take back what it has read of a new topic at the old one's offsets, so it looks more often.
_EXACTLY_ONCE_SECONDS = 0.1
_JOINING_SECONDS = 10

log = logging.getLogger(__name__)


class TopicReplacedError(Exception):
    """Input topics were deleted and made again, so the clients' offsets and metadata are out of date."""

    def __init__(self, topics: list[str]) -> None:
        self.topics = topics


class ClusterWatch:
    def __init__(self, admin: Admin, consumer: Consumer, settings: WorkerSettings, health: Health) -> None:
        self._admin = admin
        self._consumer = consumer
        self._settings = settings
        self._health = health
        self._topics_asked = self._in_group = time.monotonic()
        self._found = retry(lambda: admin.topic_ids(settings.input_topic))
        self.topic_ids = {topic: self._found.get(topic, "") for topic in settings.input_topic}
        health.kafka.confirm()

    @property
    def finds_every_topic(self) -> bool:
        return len(self._found) == len(self.topic_ids)

    def confirm_topics(self, at_once: bool = False) -> None:
        """Before records are trusted. It waits out an outage, and may raise `TopicReplacedError`."""
        exactly_once = self._settings.delivery == "exactly-once"
        retry(lambda: self._ask_topics(0 if at_once else _EXACTLY_ONCE_SECONDS if exactly_once else _TOPICS_SECONDS))

    def look(self) -> bool:
        """On every turn of the loop. False if Kafka does not answer, for which it does not wait."""
        try:
            self._ask_topics(_TOPICS_SECONDS)
        except TransientError as error:
            log.warning("Kafka does not answer: %s", error)
            return False
        self._note_membership()
        return True

    def _ask_topics(self, newer_than: float) -> None:
        now = time.monotonic()
        if now < self._topics_asked + newer_than:
            return
        self._found, self._topics_asked = self._admin.topic_ids(list(self.topic_ids)), now
        self._health.kafka.confirm()
        if replaced := [topic for topic, found in self._found.items() if found and found != self.topic_ids[topic]]:
            raise TopicReplacedError(replaced)
        for topic in self.topic_ids.keys() - self._found.keys():
            log.warning("The topic %s no longer exists, or may no longer be read", topic)

    def _note_membership(self) -> None:
        if self._consumer.is_member():
            self._in_group = time.monotonic()
            self._health.group.confirm()
        elif time.monotonic() > self._in_group + _JOINING_SECONDS:
            advice = "; --group-protocol consumer needs Kafka 4" * (self._settings.group_protocol == "consumer")
            log.warning("This worker is not in the group %s%s", self._settings.group, advice)
