"""The one place that orders writing and committing."""

from collections.abc import Callable, Sequence
from operator import ge
from typing import Protocol

from worker.records import Message, Record, columns, runs
from worker.stream.client import (
    Client,
    Consumer,
    Offsets,
    Producer,
    Transactions,
    TransientError,
    patiently,
    resume_offsets,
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
    # A broker refuses whole batches, so halve until the culprits stand alone. Later messages with the key of a
    # refused one go again too, so that the newest stays last.
    again, keys = [], set()
    for position, message in enumerate(messages):
        if position in too_large or (message.key and (message.topic, message.key) in keys):
            again.append(position)
            keys.add((message.topic, message.key))
    return [
        record
        for half in (again[: len(again) // 2], again[len(again) // 2 :])
        for record in write(producer, [records[at] for at in half], [messages[at] for at in half], smaller)
    ]


class Delivery(Protocol):
    def deliver(self, records: Sequence[Record], messages: Sequence[Message]) -> None:
        """Write the messages and commit the records. After a `TransientError`, recover and read them again."""

    def recover(self) -> None: ...

    def close(self) -> None: ...


class AtLeastOnce:
    """Commits only what the broker has acknowledged. A crash in between repeats a batch, and loses nothing."""

    def __init__(self, client: Client, consumer: Consumer, outputs: Outputs) -> None:
        self._consumer = consumer
        self._client = client
        self._producer = client.producer()
        self._outputs = outputs

    def deliver(self, records: Sequence[Record], messages: Sequence[Message]) -> None:
        write(self._producer, records, messages, self._outputs.smaller)
        self._consumer.commit(resume_offsets(records))

    def recover(self) -> None:
        self.close()
        self._producer = patiently(self._client.producer)

    def close(self) -> None:
        self._producer.close()


class ExactlyOnce:
    """A batch's events, dead letters and offsets are one transaction."""

    def __init__(self, transactions: Transactions, outputs: Outputs) -> None:
        self._transactions = transactions
        self._outputs = outputs
        self._resume_at: Offsets = {}
        self.recover()

    def deliver(self, records: Sequence[Record], messages: Sequence[Message]) -> None:
        # If the client ever handed a record over twice, no fence of the broker would notice.
        offsets = columns(records, Record).offset
        for partition, start, stop in runs(records):
            own = offsets[start:stop]
            if own[0] < self._resume_at.get(partition, 0) or any(map(ge, own, own[1:])):
                raise TransientError(f"an offset of {partition}, from {own[0]} on, was read a second time")
            self._resume_at[partition] = own[-1] + 1
        self._commit(records, messages)

    def _commit(self, records: Sequence[Record], messages: Sequence[Message]) -> None:
        if self._transactions.send_and_commit(messages, resume_offsets(records)):
            return
        if len(records) == 1:
            self._commit(records, [self._outputs.smaller(records[0], messages[0])])
            return
        middle = len(records) // 2
        self._commit(records[:middle], messages[:middle])
        self._commit(records[middle:], messages[middle:])

    def recover(self) -> None:
        self._resume_at.clear()
        patiently(self._transactions.settle)

    def close(self) -> None:
        self._transactions.close()
