import logging
import threading
import time
from collections.abc import Callable, Sequence
from concurrent.futures import Future
from itertools import repeat
from typing import Any

import confluent_kafka
from confluent_kafka import KafkaError, KafkaException

from worker.records.record import Message, columns
from worker.stream.client import REQUEST_SECONDS, Checkpoints, TransientError
from worker.stream.confluent.consumer import Consumer
from worker.stream.confluent.translation import attempt, failure_to, to_commits
from worker.stream.sizes import SizeLimits

_TOO_LARGE = (KafkaError.MSG_SIZE_TOO_LARGE, KafkaError.RECORD_LIST_TOO_LARGE)

log = logging.getLogger(__name__)


def _in_time(call: Callable[..., None], *arguments: object) -> None:
    """Adding offsets to a transaction can ignore its time limit, and hang for good, when the group's coordinator dies.

    The thread that is left behind can do no harm: the producer's successor fences it.
    """
    outcome: Future[None] = Future()

    def run() -> None:
        try:
            call(*arguments, REQUEST_SECONDS)
            outcome.set_result(None)
        except Exception as error:
            outcome.set_exception(error)

    threading.Thread(target=run, name="offsets", daemon=True).start()
    try:
        outcome.result(REQUEST_SECONDS + 1)
    except TimeoutError:
        raise TransientError("the group's coordinator does not answer") from None


class Producer:
    def __init__(self, config: dict[str, Any]) -> None:
        self._failures: list[tuple[KafkaError, Any]] = []
        self._config = {**config, "on_delivery": lambda *failure: self._failures.append(failure)}
        codec = config.get("compression.type", config.get("compression.codec", "none"))
        self.limits = SizeLimits(int(config["batch.size"]), compressed=codec != "none")
        self._open()

    def _open(self) -> None:
        self._config["batch.size"] = self.limits.batch_bytes
        self._producer = confluent_kafka.Producer(self._config)

    def send(self, messages: Sequence[Message]) -> list[int]:
        too_large = self.limits.send(messages, self._send)
        if self._config["batch.size"] != self.limits.batch_bytes:
            self._open()
        return too_large

    def _send(self, messages: Sequence[Message]) -> list[int]:
        self._failures.clear()
        too_large = self._enqueue(messages)
        started = time.monotonic()
        # flush() also returns normally when deliveries failed: only the reports tell.
        with attempt("write"):
            while waiting := self._producer.flush(REQUEST_SECONDS):
                log.warning("Kafka has not acknowledged %d records for %.0f s", waiting, time.monotonic() - started)
        if not self._failures:
            return too_large
        for error, message in self._failures:
            if error.code() not in _TOO_LARGE:
                raise failure_to(f"write to {message.topic()}", error)
        # A callback for each message would name it exactly, at a cost to every record. Equal ones are all sent again.
        refused = {(message.topic(), message.value(), message.key()) for _, message in self._failures}
        return sorted({*too_large, *(position for position, message in enumerate(messages) if message[:3] in refused)})

    def _enqueue(self, messages: Sequence[Message]) -> list[int]:
        """Returns the positions of those that are too large. No Python runs for a message that is taken."""
        too_large: list[int] = []
        done: list[None] = []
        topics, values, keys, headers = columns(messages, Message)
        # Between the key and the headers: any partition, no callbacks, and the time of writing, read once for all.
        defaults = repeat(-1), repeat(None), repeat(None), repeat(time.time_ns() // 1_000_000)
        while len(done) < len(topics):
            *contents, left_headers = (
                column[len(done) :] if done else column for column in (topics, values, keys, headers)
            )
            try:
                # By position, which is far quicker.
                done.extend(map(self._producer.produce, *contents, *defaults, left_headers, strict=False))
            except BufferError:
                self._producer.poll(0.01)
            except KafkaException as failure:
                if failure.args[0].code() not in _TOO_LARGE:
                    raise failure_to(f"write to {topics[len(done)]}", failure.args[0]) from None
                too_large.append(len(done))
                done.append(None)
        return too_large

    def close(self) -> None:
        # What is still queued belongs to a send that failed, and its offsets were not committed.
        self._producer.purge(blocking=False)


class _ConnectionLog:
    """Stands in for librdkafka's logger, the only place where it tells of broken connections and late replies."""

    def __init__(self) -> None:
        self.broken = False

    def log(self, level: int, template: str, facility: str, client: str, message: str) -> None:
        # One that was never made has carried no request.
        self.broken |= facility in ("FAIL", "REQTMOUT") and "in state CONNECT" not in message
        if level >= logging.ERROR:
            log.log(level, template, facility, client, message)


class Transactions(Producer):
    """A producer's transactions share its epoch, so the broker cannot tell which one a request belongs to (KIP-890).

    A request that timed out, or whose connection broke, may still arrive, and would then end the next transaction half
    way. So the next one begins under a new epoch, and the broker refuses whatever comes from the old.
    """

    def __init__(self, config: dict[str, Any], consumer: Consumer) -> None:
        self._connections = _ConnectionLog()
        super().__init__(config | {"logger": self._connections, "log_level": 6, "log.connection.close": True})
        self._consumer = consumer

    def settle(self) -> None:
        # A successor with the same id makes the broker finish the open transaction, one way or the other. Aborting
        # would keep the gap that a refused batch leaves in the sequence numbers, and fail the next transaction too.
        self.close()
        self._open()
        self._connections.broken = False
        with attempt("start transactions"):
            self._producer.init_transactions(REQUEST_SECONDS)

    def send_and_commit(self, messages: Sequence[Message], checkpoints: Checkpoints) -> bool:
        with attempt("commit a transaction"):
            self._producer.poll(0)  # It hands its log over only when asked.
            if self._connections.broken:
                log.info("A request to Kafka may be astray, so transactions go on under a new epoch")
                self.settle()
            self._producer.begin_transaction()
            if not self._fits(messages):
                self.limits.learn(messages)
                self.settle()
                return False
            _in_time(self._producer.send_offsets_to_transaction, to_commits(checkpoints), self._consumer.membership())
            self._producer.commit_transaction(REQUEST_SECONDS)
        return True

    def _fits(self, messages: Sequence[Message]) -> bool:
        try:
            return not self._send(messages)
        except TransientError:
            # A refusal purges the transaction, and the reports then tell only of that. Any call on it tells the cause.
            try:
                self._producer.begin_transaction()
            except KafkaException as failure:
                cause = failure.args[0]
                # The broker sees a gap in the sequence where it has refused a batch.
                if cause.code() in _TOO_LARGE or (
                    cause.code() == KafkaError.OUT_OF_ORDER_SEQUENCE_NUMBER and messages[1:]
                ):
                    return False
                if cause.txn_requires_abort():
                    topics = " and ".join(sorted({message.topic for message in messages}))
                    raise failure_to(f"write to {topics}", cause) from None
            raise
