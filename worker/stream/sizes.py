"""What a producer has learnt of its topics' `max.message.bytes`, which it may have no right to ask for."""

import logging
import time
from collections.abc import Callable, Sequence
from itertools import pairwise, starmap

from worker.records.record import Message

# The limit may be raised meanwhile.
_MEMORY_SECONDS = 60

log = logging.getLogger(__name__)


class SizeLimits:
    """The limit applies to a whole record batch, so a broker may refuse messages that would each fit alone."""

    def __init__(self, batch_bytes: int, compressed: bool) -> None:
        self.batch_bytes = batch_bytes
        self._compressed = compressed
        self._least_refused: dict[str, int] = {}
        self._forget_at = 0.0

    def send(self, messages: Sequence[Message], write: Callable[[Sequence[Message]], list[int]]) -> list[int]:
        """Both return the positions of the messages that are too large. `write` gets only those that may fit."""
        hopeless = self.too_large(messages)
        tried = sorted(set(range(len(messages))).difference(hopeless)) if hopeless else range(len(messages))
        refused = [tried[at] for at in write([messages[at] for at in tried] if hopeless else messages)]
        if refused:
            self.learn([messages[at] for at in refused])
        return sorted(hopeless + refused)

    def learn(self, refused: Sequence[Message]) -> None:
        """Some of these were too large, alone or together."""
        largest = max(map(_size, refused))
        if len(refused) > 1 and largest <= self.batch_bytes // 2:
            self.shrink_batches()
        elif len(refused) == 1 and not self._compressed:
            if time.monotonic() > self._forget_at:
                self._least_refused, self._forget_at = {}, time.monotonic() + _MEMORY_SECONDS
            topic = refused[0].topic
            self._least_refused[topic] = min(largest, self._least_refused.get(topic, largest))

    def shrink_batches(self) -> None:
        self.batch_bytes //= 2
        log.info("Kafka refused a record batch as too large; they are now up to %d bytes", self.batch_bytes)

    def pieces(self, refused: Sequence[Message]) -> list[slice]:
        """How to try several again, in order: each large one by itself, or in halves if none is large."""
        large = [at for at, message in enumerate(refused) if _size(message) > self.batch_bytes // 2]
        cuts = {cut for at in large for cut in (at, at + 1)} or {len(refused) // 2}
        return list(starmap(slice, pairwise(sorted({0, *cuts, len(refused)}))))

    def too_large(self, messages: Sequence[Message]) -> list[int]:
        """The positions of those that need not be tried, since one no larger was refused."""
        if time.monotonic() > self._forget_at:
            return []
        limits = self._least_refused
        return [at for at, sent in enumerate(messages) if sent.topic in limits and _size(sent) >= limits[sent.topic]]


def _size(message: Message) -> int:
    headers = sum(len(name) + len(value or b"") for name, value in message.headers or [])
    return len(message.value or b"") + len(message.key or b"") + headers
