"""The one place that orders writing and committing."""

from collections.abc import Callable, Mapping, Sequence
from typing import Protocol

from worker.records.batch import LabelledBatch, OutcomeCounts
from worker.records.record import Message, Record
from worker.stream.checkpoints import Checkpoint
from worker.stream.client import (
    Checkpoints,
    Client,
    Consumer,
    Producer,
    Transactions,
    resume_offsets,
    retry,
)
from worker.stream.messages import Outputs


def write(
    producer: Producer,
    messages: Sequence[Message],
    numbers: Sequence[int],
    smaller: Callable[[int, Message], Message] | None = None,
) -> list[int]:
    """Returns once the broker has acknowledged every message that fits, with the `numbers` of those that do not.

    `smaller` gives what to write in place of such a message.
    """
    too_large = set(producer.send(messages)) if messages else None
    if not too_large:
        return []
    if len(messages) == 1:
        if smaller:
            write(producer, [smaller(numbers[0], messages[0])], numbers, smaller)
        return list(numbers)
    # A broker refuses whole batches, so split until the culprits stand alone. Later messages with the key of a
    # refused one go again too, so that the newest stays last.
    again, keys = [], set()
    for position, message in enumerate(messages):
        if position in too_large or (message.key and (message.topic, message.key) in keys):
            again.append(position)
            keys.add((message.topic, message.key))
    messages, numbers = [messages[at] for at in again], [numbers[at] for at in again]
    pieces = producer.limits.pieces(messages)
    return [number for piece in pieces for number in write(producer, messages[piece], numbers[piece], smaller)]


def _checkpoints_after(records: Sequence[Record], topic_ids: Mapping[str, str]) -> Checkpoints:
    return {p: Checkpoint(offset, topic_ids[p[0]]) for p, offset in resume_offsets(records).items()}


class Delivery(Protocol):
    def deliver(self, batch: LabelledBatch) -> OutcomeCounts:
        """Write a message for each record, and commit. After a `TransientError`, recover and read them again."""

    def commit(self, checkpoints: Checkpoints) -> None:
        """Offsets that no message goes with."""

    def recover(self) -> None: ...

    def close(self) -> None: ...


class AtLeastOnce:
    """Commits only what the broker has acknowledged. A crash in between repeats a batch, and loses nothing."""

    def __init__(self, client: Client, consumer: Consumer, outputs: Outputs, topic_ids: Mapping[str, str]) -> None:
        self._topic_ids = topic_ids
        self._consumer = consumer
        self._client = client
        self._producer = retry(client.producer)
        self._outputs = outputs

    def deliver(self, batch: LabelledBatch) -> OutcomeCounts:
        def smaller(position: int, refused: Message) -> Message:
            return self._outputs.smaller(batch.records[position], refused)

        too_large = write(self._producer, self._outputs.messages(batch), range(len(batch.records)), smaller)
        self.commit(_checkpoints_after(batch.records, self._topic_ids))
        return batch.counts(too_large)

    def commit(self, checkpoints: Checkpoints) -> None:
        self._consumer.commit(checkpoints)

    def recover(self) -> None:
        self.close()
        self._producer = retry(self._client.producer)

    def close(self) -> None:
        self._producer.close()


class ExactlyOnce:
    """A batch's events, dead letters and offsets are one transaction."""

    def __init__(self, transactions: Transactions, outputs: Outputs, topic_ids: Mapping[str, str]) -> None:
        self._transactions = transactions
        self._outputs = outputs
        self._topic_ids = topic_ids
        self.recover()

    def deliver(self, batch: LabelledBatch) -> OutcomeCounts:
        return batch.counts(self._transact(batch.records, self._outputs.messages(batch), 0))

    def _transact(self, records: Sequence[Record], messages: Sequence[Message], first: int) -> set[int]:
        """Returns the positions, counted from `first`, of the messages that had to be replaced by smaller ones."""
        limits, replaced = self._transactions.limits, set()
        while too_large := set(limits.too_large(messages)):
            messages = [
                self._outputs.smaller(records[at], m) if at in too_large else m for at, m in enumerate(messages)
            ]
            replaced |= {first + at for at in too_large}
        if self._transactions.send_and_commit(messages, _checkpoints_after(records, self._topic_ids)):
            return replaced
        if len(records) == 1:
            return {first} | self._transact(records, [self._outputs.smaller(records[0], messages[0])], first)
        for piece in limits.pieces(messages):
            replaced |= self._transact(records[piece], messages[piece], first + piece.start)
            if limits.too_large(messages[piece]) and piece.stop < len(records):
                # That one has shown the limit, so the rest need no transaction each.
                return replaced | self._transact(records[piece.stop :], messages[piece.stop :], first + piece.stop)
        return replaced

    def commit(self, checkpoints: Checkpoints) -> None:
        # A plain commit that came late would put the group back, behind later transactions.
        self._transactions.send_and_commit([], checkpoints)

    def recover(self) -> None:
        retry(self._transactions.settle)

    def close(self) -> None:
        self._transactions.close()
