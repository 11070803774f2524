"""What a format must provide: a decoder to read documents, or an encoder to write events."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Protocol

from schemas.events import ErrorCode
from schemas.settings import FieldSettings
from worker.models.classifier import Classification
from worker.records.documents import Documents
from worker.records.fields import FieldReader, Fields
from worker.records.record import UNREADABLE_HEADERS, BadRecordError, Headers, Record

# Sixteen times what Kafka accepts by default.
MAX_RECORD_BYTES = 16 << 20
NOT_UTF8 = "the value is not UTF-8 text"


class Decoder(ABC):
    def __init__(self, settings: FieldSettings) -> None:
        self.settings = settings
        self.reader = FieldReader(settings)

    @abstractmethod
    def parse(self, value: bytes) -> Fields:
        """Raises `BadRecordError` if the value is not of this format."""

    @abstractmethod
    def value_of(self, text: str) -> bytes:
        """A record's value that holds this text."""

    def parse_exactly(self, value: bytes) -> Fields:
        """For a format whose quick parser may round a number."""
        return self.parse(value)

    def fields(self, value: bytes | None, headers: Headers | None = None) -> Fields:
        if not value:
            raise BadRecordError(ErrorCode.EMPTY_VALUE, "the value is empty")
        require_within_limit(len(value))
        if headers is UNREADABLE_HEADERS:
            raise BadRecordError(ErrorCode.INVALID_HEADERS, "a header's name is not UTF-8")
        fields = self.parse(value)
        # It may be a long integer that was rounded, which would give two documents one id.
        return self.parse_exactly(value) if type(self.reader.raw_id(fields)) is float else fields

    def decode(self, records: Sequence[Record], keep_fields: bool = False) -> Documents:
        texts: list[str] = []
        documents = Documents([], texts, [], [], {}, [])
        for position, record in enumerate(records):
            if record.value is None and record.key:
                documents.tombstones.append(position)
                continue
            try:
                fields = self.fields(record.value, record.headers)
                text, stated_id = self.reader.text(fields), self.reader.id(fields)
            except BadRecordError as error:
                # A copy: the tracebacks of the original would keep this frame, and so the batch, alive in a cycle.
                documents.errors[position] = BadRecordError(error.code, str(error))
                continue
            documents.ids.append(stated_id or stand_in_id(record.key, record.topic, record.partition, record.offset))
            texts.append(text)
            if self.settings.language_field:
                documents.languages.append(self.reader.language(fields))
            if keep_fields:
                documents.fields.append(fields)
        return documents


class Encoder(Protocol):
    def encode(self, documents: Documents, records: Sequence[Record], classification: Classification) -> list[bytes]:
        """An event for each document. `records` are those that the documents came from."""


def require_within_limit(size: int) -> None:
    if size > MAX_RECORD_BYTES:
        reason = f"the value has {size:,} bytes, and the limit is {MAX_RECORD_BYTES:,}"
        raise BadRecordError(ErrorCode.RECORD_TOO_LARGE, reason)


def stand_in_id(key: bytes | None, topic: str, partition: int, offset: int) -> str:
    """For a document with no id: its key, or else its position."""
    if not key:
        return f"{topic}:{partition}:{offset}"
    try:
        return key.decode()
    except UnicodeDecodeError:
        return key.hex()
