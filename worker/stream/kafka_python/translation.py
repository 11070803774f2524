"""kafka-python's errors in our terms."""

from collections.abc import Iterator
from contextlib import contextmanager

from kafka import errors

from worker.stream.client import REQUEST_SECONDS, StreamError, TransientError

REQUEST_MS = REQUEST_SECONDS * 1000


@contextmanager
def attempt(action: str) -> Iterator[None]:
    try:
        yield
    except errors.KafkaError as failure:
        kind = TransientError if isinstance(failure, errors.RetriableError) else StreamError
        raise kind(f"cannot {action}: {failure}") from None
