"""A committed offset, with what Triagem keeps in its metadata."""

import re
from typing import NamedTuple

# Beside an offset that only says where reading starts: one that --start-from chose, or a partition's earliest.
CHOSEN_START, EARLIEST_START = "triagem.start", "triagem.earliest"
# Nothing is read to the end: confluent-kafka adds a NUL to what it writes, and stray bytes to what others wrote.
_TOPIC_ID = re.compile(r"triagem\.topic=([^;]*);")


class Checkpoint(NamedTuple):
    """`topic_id` is the cluster's id and the topic's, with a slash between them, or empty if they are not known."""

    offset: int
    topic_id: str = ""
    start: str = ""

    @classmethod
    def stored(cls, offset: int, metadata: str | None) -> Checkpoint:
        text = metadata or ""
        start = next((mark for mark in (CHOSEN_START, EARLIEST_START) if text.startswith(mark)), "")
        return cls(offset, found[1] if (found := _TOPIC_ID.search(text)) else "", start)

    @property
    def metadata(self) -> str:
        return f"{self.start} triagem.topic={self.topic_id};".lstrip() if self.topic_id else self.start

    def is_stale(self, topic_id: str) -> bool:
        """True if it is of a deleted topic of the same name. Offsets mirrored from another cluster are trusted."""
        clusters = {known.rpartition("/")[0] for known in (self.topic_id, topic_id)}
        return len(clusters) == 1 and self.topic_id != topic_id
