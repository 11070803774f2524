"""The one place that orders writing and committing."""

from collections.abc import Sequence

from worker.records import Message, Record
from worker.stream.client import Consumer, Producer, resume_offsets
from worker.stream.messages import Outputs


def write(producer: Producer, outputs: Outputs, records: Sequence[Record], messages: Sequence[Message]) -> None:
    """Return once the broker has acknowledged something for every record."""
    too_large = set(producer.send(messages)) if messages else None
    if not too_large:
        return
    if len(messages) == 1:
        write(producer, outputs, records, [outputs.smaller(records[0], messages[0])])
        return
    # A broker refuses whole batches, so halve until the culprits stand alone. Later messages with the key of a
    # refused one go again too, so that the newest stays last.
    again, keys = [], set()
    for position, message in enumerate(messages):
        if position in too_large or (message.key and (message.topic, message.key) in keys):
            again.append(position)
            keys.add((message.topic, message.key))
    for half in (again[: len(again) // 2], again[len(again) // 2 :]):
        write(producer, outputs, [records[position] for position in half], [messages[position] for position in half])


class AtLeastOnce:
    """Commits only what the broker has acknowledged. A crash in between repeats a batch, and loses nothing."""

    def __init__(self, consumer: Consumer, producer: Producer, outputs: Outputs) -> None:
        self._consumer = consumer
        self._producer = producer
        self._outputs = outputs

    def deliver(self, records: Sequence[Record], messages: Sequence[Message]) -> None:
        write(self._producer, self._outputs, records, messages)
        self._consumer.commit(resume_offsets(records))
