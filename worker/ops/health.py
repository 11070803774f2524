"""Liveness and readiness. Only the poll loop vouches for either: a thread of its own would outlive a hang."""

import time


class Health:
    def __init__(self, stall_seconds: float) -> None:
        self._stall_seconds = stall_seconds
        self._turned = time.monotonic()
        self._ready = False

    def turn(self, ready: bool) -> None:
        self._turned, self._ready = time.monotonic(), ready

    def still_seconds(self) -> float:
        """Since the loop last went round, or else since the start."""
        return time.monotonic() - self._turned

    def is_live(self) -> bool:
        return self.still_seconds() < self._stall_seconds

    def is_ready(self) -> bool:
        return self._ready and self.is_live()
