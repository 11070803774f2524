"""The one place that orders writing and committing."""

from collections.abc import Callable, Mapping, Sequence
from typing import Protocol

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
    records: Sequence[Record],
    messages: Sequence[Message],
    smaller: Callable[[Record, Message], Message | None],
) -> list[Record]:
    """Return once the broker has acknowledged a message for every record, but for those that `smaller` gives up on."""
    too_large = set(producer.send(messages)) if messages else None
    if not too_large:
        return []
    if len(messages) == 1:
        replacement = smaller(records[0], messages[0])
        return write(producer, records, [replacement], smaller) if replacement else list(records)
    # A broker refuses whole batches, so split until the culprits stand alone. Later messages with the key of a
    # refused one go again too, so that the newest stays last.
    again, keys = [], set()
    for position, message in enumerate(messages):
        if position in too_large or (message.key and (message.topic, message.key) in keys):
            again.append(position)
            keys.add((message.topic, message.key))
    records, messages = [records[at] for at in again], [messages[at] for at in again]
    pieces = producer.limits.pieces(messages)
    return [record for piece in pieces for record in write(producer, records[piece], messages[piece], smaller)]


def _checkpoints_after(records: Sequence[Record], topic_ids: Mapping[str, str]) -> Checkpoints:
    return {p: Checkpoint(offset, topic_ids[p[0]]) for p, offset in resume_offsets(records).items()}


class Delivery(Protocol):
    def deliver(self, records: Sequence[Record], messages: Sequence[Message]) -> None:
        """Write the messages and commit the records. After a `TransientError`, recover and read them again."""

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

    def deliver(self, records: Sequence[Record], messages: Sequence[Message]) -> None:
        write(self._producer, records, messages, self._outputs.smaller)
        self.commit(_checkpoints_after(records, self._topic_ids))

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

    def deliver(self, records: Sequence[Record], messages: Sequence[Message]) -> None:
        while too_large := set(self._transactions.limits.too_large(messages)):
            messages = [
                self._outputs.smaller(records[at], m) if at in too_large else m for at, m in enumerate(messages)
            ]
        if self._transactions.send_and_commit(messages, _checkpoints_after(records, self._topic_ids)):
            return
        if len(records) == 1:
            self.deliver(records, [self._outputs.smaller(records[0], messages[0])])
            return
        for piece in self._transactions.limits.pieces(messages):
            self.deliver(records[piece], messages[piece])
            if self._transactions.limits.too_large(messages[piece]) and piece.stop < len(records):
                # That one has shown the limit, so the rest need no transaction each.
                self.deliver(records[piece.stop :], messages[piece.stop :])
                return

    def commit(self, checkpoints: Checkpoints) -> None:
        # A plain commit that came late would put the group back, behind later transactions.
        self._transactions.send_and_commit([], checkpoints)

    def recover(self) -> None:
        retry(self._transactions.settle)

    def close(self) -> None:
        self._transactions.close()
