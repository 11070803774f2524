"""Sizes batches, and spaces chores, so that nothing slow keeps the worker from its group or its records for long."""

import time
from collections.abc import Iterator
from contextlib import contextmanager

_TARGET_SECONDS = 1.0
_FIRST_LIMIT = 8
_GROWTH = 4
# A quarter of a transaction's time limit.
_SLOW_DELIVERY_SECONDS = 5.0
_DELIVERY_GROWTH = 1.25
# However long a chore takes, it gets a fifth of the time at most.
_REST_FACTOR = 4


class Pacer:
    def __init__(self, most: int) -> None:
        self._most = most
        self._model: object = None
        self._limit = 1

    def limit(self, model: object) -> int:
        """How many records to ask for. A new model's speed is unknown, so it starts small."""
        if model is not self._model:
            self._model, self._limit = model, min(_FIRST_LIMIT, self._most)
        return self._limit

    @contextmanager
    def timing(self, count: int) -> Iterator[None]:
        started = time.perf_counter()
        yield
        affordable = int(count * _TARGET_SECONDS / max(time.perf_counter() - started, 1e-9))
        self._limit = max(1, min(affordable, self._limit * _GROWTH, self._most))


class DeliveryPacer:
    """Shrinks batches at once when Kafka is slow or fails, and lets them grow back gently.

    A quota lets a burst through and then stalls the writer for all of it, so one quick batch proves little.
    """

    def __init__(self, most: int) -> None:
        self.limit = self._most = most

    @contextmanager
    def timing(self, count: int) -> Iterator[None]:
        started, earlier = time.monotonic(), self.limit
        self.limit = max(count // 4, 1)  # It stays so if the delivery fails.
        yield
        seconds = time.monotonic() - started
        if seconds > _SLOW_DELIVERY_SECONDS:
            self.limit = max(count // 2, 1)
        elif seconds > _SLOW_DELIVERY_SECONDS / 2:
            self.limit = earlier
        else:
            self.limit = min(max(earlier, int(count * _DELIVERY_GROWTH) + 1), self._most)


class Schedule:
    """When a chore is next due."""

    def __init__(self, seconds: float) -> None:
        self._seconds = seconds
        self._due = 0.0

    def is_due(self) -> bool:
        return time.monotonic() >= self._due

    def now(self) -> None:
        self._due = 0.0

    @contextmanager
    def running(self) -> Iterator[None]:
        started = time.monotonic()
        yield
        ended = time.monotonic()
        self._due = ended + max(self._seconds, _REST_FACTOR * (ended - started))
