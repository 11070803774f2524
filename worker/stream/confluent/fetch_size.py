"""Chooses how much to ask for in one fetch.

Kafka's limits count compressed bytes, and librdkafka unpacks a whole fetch at once: a megabyte of repetitive pages can
be gigabytes. Small fetches are safe, but take a round trip for each record batch. So a reader starts with small ones,
and asks for large ones only while it is behind on records that it has seen expand little.
"""

from typing import Any

import orjson

SMALL_FETCH, LARGE_FETCH = 16 << 10, 1 << 20
STATISTICS_MS = 250

_MOST_EXPANSION = 24
# One partition of many may be the one that expands, and the overall ratio would hide it.
_MOST_PARTITION_EXPANSION = 100
_BEHIND_RECORDS = 256
_QUIET_BYTES_A_SECOND, _QUIET_SECONDS = 1 << 20, 1


class FetchMeter:
    """Follows one consumer's statistics, and says when the other size would suit it better."""

    def __init__(self, size: int) -> None:
        self.size = self.wanted = size
        self._earlier: dict[str, Any] = {"rx": 0, "rx_bytes": 0, "rxmsg_bytes": 0, "age": 0, "topics": {}}

    def __call__(self, statistics: str) -> None:
        now = orjson.loads(statistics)
        fetches, received, unpacked, microseconds = (
            now[name] - self._earlier[name] for name in ("rx", "rx_bytes", "rxmsg_bytes", "age")
        )
        before, partitions = _partitions(self._earlier), _partitions(now)
        # Until every partition has had its turn, or for long enough to call the topic quiet.
        if fetches < 2 * len(partitions) if self.size == SMALL_FETCH else microseconds < _QUIET_SECONDS * 1e6:
            return
        self._earlier = now
        gains = [found["rxbytes"] - before.get(name, {"rxbytes": 0})["rxbytes"] for name, found in partitions.items()]
        most_in_a_fetch = max(gains, default=0) * sum(map(bool, gains)) / max(fetches, 1)
        expands = unpacked > _MOST_EXPANSION * received or most_in_a_fetch > _MOST_PARTITION_EXPANSION * self.size
        lag = sum(max(found["ls_offset"] - found["next_offset"], 0) for found in partitions.values())
        busy = self.size == LARGE_FETCH and received * 1e6 > _QUIET_BYTES_A_SECOND * microseconds
        self.wanted = LARGE_FETCH if not expands and (busy or (unpacked and lag > _BEHIND_RECORDS)) else SMALL_FETCH


def _partitions(statistics: dict[str, Any]) -> dict[tuple[str, str], Any]:
    return {
        (topic, number): partition
        for topic, found in statistics["topics"].items()
        for number, partition in found["partitions"].items()
        if partition["desired"]
    }
