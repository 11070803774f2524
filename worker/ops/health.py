"""Liveness and readiness. Only the poll loop vouches for either: a thread of its own would outlive a hang."""

import time

# Longer than a broker's failover takes.
_SILENT_SECONDS = 12


class Contact:
    """True for a while after each confirmation, so that it also lapses when the loop is stuck waiting for Kafka."""

    def __init__(self) -> None:
        self._until = 0.0

    def confirm(self) -> None:
        self._until = time.monotonic() + _SILENT_SECONDS

    def holds(self) -> bool:
        return time.monotonic() < self._until


class Health:
    def __init__(self, stall_seconds: float) -> None:
        self._stall_seconds = stall_seconds
        self._turned = time.monotonic()
        self._ready = False
        self.kafka, self.group = Contact(), Contact()

    def turn(self, ready: bool) -> None:
        self._turned, self._ready = time.monotonic(), ready

    def still_seconds(self) -> float:
        """Since the loop's last iteration, or else since the start."""
        return time.monotonic() - self._turned

    def is_live(self) -> bool:
        return self.still_seconds() < self._stall_seconds

    def is_ready(self) -> bool:
        return self._ready and self.is_live() and self.kafka.holds() and self.group.holds()
