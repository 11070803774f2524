import logging
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import Any

import kafka
from kafka import errors

from worker.records.record import Message, columns
from worker.stream.client import (
    REQUEST_SECONDS,
    StreamError,
)
from worker.stream.sizes import SizeLimits

_TOO_LARGE = (errors.MessageSizeTooLargeError, errors.RecordListTooLargeError)

log = logging.getLogger(__name__)


class Producer:
    def __init__(self, open_producer: Callable[[], Any], limits: SizeLimits) -> None:
        self.limits = limits
        self._open = open_producer
        self._producer = open_producer()
        self._spoilt = False

    def send(self, messages: Sequence[Message]) -> list[int]:
        return self.limits.send(messages, self._send)

    def _send(self, messages: Sequence[Message]) -> list[int]:
        if self._spoilt:  # After one refusal by the broker, it fails everything.
            self.close()
            self._producer = self._open()
        deliveries = [self._enqueue(message) for message in zip(*columns(messages, Message), strict=True)]
        started, was_split = time.monotonic(), False
        # flush() also returns normally when deliveries failed: only the futures tell.
        while waiting := sum(not delivery.is_done for delivery in deliveries):
            if time.monotonic() - started > REQUEST_SECONDS:
                log.warning("Kafka has not acknowledged %d records for %.0f s", waiting, time.monotonic() - started)
            try:
                with suppress(errors.KafkaTimeoutError):
                    self._producer.flush(REQUEST_SECONDS)
            except errors.UnknownError:  # A batch was too large, and it has split it. It would do so every time.
                was_split = True
        refused = [position for position, delivery in enumerate(deliveries) if delivery.failed()]
        for position in refused:
            if not isinstance(deliveries[position].exception, _TOO_LARGE):
                raise StreamError(f"cannot write to {messages[position].topic}: {deliveries[position].exception}")
        if was_split and not refused:
            self.limits.shrink_batches()
        self._spoilt = was_split or bool(refused)
        return refused

    def _enqueue(self, message: tuple[Any, ...]) -> Any:
        topic, value, key, headers = message
        # It cannot write a header whose value is null, nor a record with neither key nor value.
        value = b"" if value is None and key is None else value
        headers = [(name, content or b"") for name, content in headers] if headers else None
        while True:
            try:
                return self._producer.send(topic, value, key, headers)
            except errors.KafkaTimeoutError:
                log.warning("Waiting for Kafka to tell where the topic %s is", topic)
            except errors.KafkaError as failure:
                return kafka.future.Future().failure(failure)

    def close(self) -> None:
        with suppress(errors.KafkaTimeoutError):
            self._producer.close(timeout=1)
