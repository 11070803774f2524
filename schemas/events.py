"""What travels on the topics. The hot path writes plain dicts; tests hold them to these models."""

from enum import StrEnum
from typing import Any, Final, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, model_validator

SCHEMA_VERSION: Final = 1

ERROR_HEADER = "triagem.error"
REASON_HEADER = "triagem.reason"
SHORTENED_HEADER = "triagem.shortened"
SOURCE_TOPIC_HEADER = "triagem.source.topic"
SOURCE_PARTITION_HEADER = "triagem.source.partition"
SOURCE_OFFSET_HEADER = "triagem.source.offset"
SOURCE_TIMESTAMP_HEADER = "triagem.source.timestamp"


class Document(BaseModel):
    """An input record's value, under the default field names. Other fields are ignored."""

    model_config = ConfigDict(strict=True)

    id: str | int | float | None = None
    title: str | None = None
    text: str | None = None

    @model_validator(mode="after")
    def _has_text(self) -> Self:
        if self.title is None and self.text is None:
            raise ValueError("a document needs a text or a title")
        return self


class Contract(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)


class Status(StrEnum):
    OK = "ok"
    UNCERTAIN = "uncertain"
    NO_TEXT = "no_text"
    UNDETERMINED_LANGUAGE = "undetermined_language"
    UNSUPPORTED_LANGUAGE = "unsupported_language"
    NO_MODEL = "no_model"


class Reason(StrEnum):
    """Why an answer is `uncertain`."""

    NO_EVIDENCE = "no_evidence"
    OTHER_SUBJECT = "other_subject"
    LOW_SCORE = "low_score"
    UNFAMILIAR = "unfamiliar"
    TOO_SHORT = "too_short"


class Label(Contract):
    name: str
    score: float = Field(ge=0, le=1, description="A calibrated probability.")
    words: list[str] | None = Field(None, description="The words that decided it, strongest first, when asked for.")


class Language(Contract):
    code: str = Field(description="ISO 639, or `und` when it cannot be told.")
    confidence: float = Field(ge=0, le=1)


class Answer(Contract):
    status: Status
    reason: Reason | None = Field(None, description="Present only when the status is `uncertain`.")
    labels: list[Label] = Field(description="What to index. Empty unless the status is `ok`.")
    alternatives: list[Label] = Field([], description="Runners-up when asked for; the best guess when `uncertain`.")
    model: str | None = Field(description="The version of the bundle that answered, if one did.")


class Source(Contract):
    topic: str
    partition: int
    offset: int
    timestamp: int | None = Field(None, description="The input record's, in milliseconds, if it has one.")


class Event(Contract):
    """The labels of one document. It replaces every earlier event with the same key."""

    schema_version: Literal[1] = SCHEMA_VERSION
    id: str
    language: Language
    tasks: dict[str, Answer]
    source: Source
    document: dict[str, Any] | None = Field(None, description="The input's fields, if they were asked for.")


class ErrorCode(StrEnum):
    EMPTY_VALUE = "empty_value"
    INVALID_ENCODING = "invalid_encoding"
    INVALID_JSON = "invalid_json"
    UNSUPPORTED_FORMAT = "unsupported_format"
    NOT_AN_OBJECT = "not_an_object"
    MISSING_TEXT = "missing_text"
    WRONG_TYPE = "wrong_type"
    INVALID_HEADERS = "invalid_headers"
    RECORD_TOO_LARGE = "record_too_large"
    TOO_DEEP = "too_deep"
    EVENT_TOO_LARGE = "event_too_large"
    UNPROCESSABLE = "unprocessable"


class DeadLetter(BaseModel):
    """The headers that are added to a record that is no document. Its value, and any key, are untouched."""

    error: ErrorCode = Field(alias=ERROR_HEADER)
    reason: str = Field(alias=REASON_HEADER)
    topic: str = Field(alias=SOURCE_TOPIC_HEADER)
    partition: int = Field(alias=SOURCE_PARTITION_HEADER)
    offset: int = Field(alias=SOURCE_OFFSET_HEADER)
    timestamp: int = Field(alias=SOURCE_TIMESTAMP_HEADER, description="The record's own, in milliseconds, or -1.")
    shortened: bool = Field(False, alias=SHORTENED_HEADER, description="It did not fit; read it at its source.")


DEAD_LETTER_HEADERS = frozenset(field.alias for field in DeadLetter.model_fields.values())
