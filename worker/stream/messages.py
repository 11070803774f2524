"""What is written for each record: an event, a tombstone or a dead letter."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from schemas import events
from schemas.events import DeadLetter, ErrorCode
from worker.records.batch import LabelledBatch
from worker.records.record import BadRecordError, Columns, Headers, Message, Record, columns
from worker.stream.client import StreamError

_SHORTENED_BYTES = 256


@dataclass(frozen=True)
class Outputs:
    events_topic: str
    dead_letter_topic: str
    # A compacted topic refuses a record with no key. It is asked only when there is one.
    dead_letters_need_keys: Callable[[], bool] = bool

    def messages(self, batch: LabelledBatch) -> Sequence[Message]:
        """One for each record. They are made as if all were events, and then the few that are not are put right."""
        records, documents = columns(batch.records, Record), batch.documents
        others, ids, values = sorted(documents.others()), list(documents.ids), list(batch.events)
        for position in others:
            ids.insert(position, "")
            values.insert(position, b"")
        keys = records.key
        if not all(keys):
            keys = [key or document_id.encode() for key, document_id in zip(keys, ids, strict=True)]
        lists: list[list[Any]] = [[self.events_topic] * len(keys), values, list(keys), list(records.headers)]
        for position in others:
            record, error = batch.records[position], documents.errors.get(position)
            message = self._dead_letter(record, error) if error else self._tombstone(record)
            for column, value in zip(lists, message, strict=True):
                column[position] = value
        return Columns(Message, *lists)

    def _tombstone(self, record: Record) -> Message:
        return Message(self.events_topic, None, record.key, _with_source(record, {}))

    def smaller(self, record: Record, refused: Message) -> Message:
        """What to write in place of a message that is too large for its topic."""
        if refused.topic == self.events_topic:
            reason = f"with its key and headers, the event is too large for {self.events_topic}"
            return self._dead_letter(record, BadRecordError(ErrorCode.EVENT_TOO_LARGE, reason))
        ours = {name: value for name, value in refused.headers or [] if name in events.DEAD_LETTER_HEADERS}
        if events.SHORTENED_HEADER in ours:
            raise StreamError(f"cannot write to {refused.topic}: its max.message.bytes is too small for any record")
        value, key = (part and part[:_SHORTENED_BYTES] for part in (refused.value, refused.key))
        return Message(refused.topic, value, key, [*ours.items(), (events.SHORTENED_HEADER, b"true")])

    def _dead_letter(self, record: Record, problem: BadRecordError) -> Message:
        headers = _with_source(record, {events.ERROR_HEADER: problem.code.value, events.REASON_HEADER: problem})
        if record.key is None and self.dead_letters_need_keys():
            # With a key, a null value would be a tombstone.
            return Message(self.dead_letter_topic, record.value or b"", _stand_in_key(record), headers)
        return Message(self.dead_letter_topic, record.value, record.key, headers)


def _stand_in_key(record: Record) -> bytes:
    return f"{record.topic}:{record.partition}:{record.offset}".encode()


def _with_source(record: Record, details: dict[str, object]) -> Headers:
    ours = details | {
        events.SOURCE_TOPIC_HEADER: record.topic,
        events.SOURCE_PARTITION_HEADER: record.partition,
        events.SOURCE_OFFSET_HEADER: record.offset,
        events.SOURCE_TIMESTAMP_HEADER: record.timestamp,
    }
    return [*_their_headers(record), *((name, str(value).encode()) for name, value in ours.items())]


def original_record(dead_letter: Record) -> tuple[Record, DeadLetter]:
    """The input record that a dead letter holds. Raises `ValueError` if it was not written by a worker."""
    headers = dead_letter.headers or []
    letter = DeadLetter.model_validate({name: value for name, value in headers if name in events.DEAD_LETTER_HEADERS})
    position = letter.topic, letter.partition, letter.offset
    record = Record(*position, dead_letter.value, dead_letter.key, _their_headers(dead_letter), letter.timestamp)
    return record._replace(key=None) if record.key == _stand_in_key(record) else record, letter


def _their_headers(record: Record) -> Headers:
    return [header for header in record.headers or [] if header[0] not in events.DEAD_LETTER_HEADERS]
