"""Sizes batches so that a slow model never keeps the worker from its group for long."""

import time
from collections.abc import Iterator
from contextlib import contextmanager

_TARGET_SECONDS = 1.0
_FIRST_LIMIT = 8
_GROWTH = 4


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
