"""A record's bytes to a document, or to the reason why it is none."""

import codecs
import json
from collections.abc import Callable
from typing import Any

import orjson

from schemas.events import ErrorCode
from schemas.settings import FieldSettings
from worker.records import UNREADABLE_HEADERS, BadRecordError, Record

Fields = dict[str, Any]

# Sixteen times what Kafka accepts by default.
MAX_RECORD_BYTES = 16 << 20
_REGISTRY_PREFIX_BYTES = 5
_TYPE_NAMES = {dict: "an object", list: "an array", str: "a string", bool: "a boolean", type(None): "null"}


def type_name(value: object) -> str:
    return _TYPE_NAMES.get(type(value), "a number")


def field_getter(path: str) -> Callable[[Fields], Any]:
    """Reads a dotted path, where a number picks from an array. A key that has the dots in its name wins."""
    if "." not in path:
        return lambda fields: fields.get(path)

    def get(fields: Fields) -> Any:
        value: Any = fields
        for name in [path] if path in fields else path.split("."):
            if isinstance(value, list) and name.isdecimal() and int(name) < len(value):
                value = value[int(name)]
            else:
                value = value.get(name) if isinstance(value, dict) else None
        return value

    return get


def list_fields(fields: Fields) -> str:
    return ", ".join(repr(name[:40]) for name in list(fields)[:20]) or "none"


def _unwrapped(value: bytes) -> bytes:
    """Without a byte-order mark, or Schema Registry's prefix (a zero and the schema's id)."""
    return value[_REGISTRY_PREFIX_BYTES:] if value[0] == 0 else value.removeprefix(codecs.BOM_UTF8)


def _explain(value: bytes, error: orjson.JSONDecodeError) -> BadRecordError:
    if value[:2] == b"\0\0" and not _unwrapped(value).startswith(b"{"):
        reason = "the value is Avro or Protobuf behind Schema Registry's prefix; only JSON is read"
        return BadRecordError(ErrorCode.UNSUPPORTED_FORMAT, reason)
    if "UTF-8" in error.msg:
        return BadRecordError(ErrorCode.INVALID_ENCODING, "the value is not UTF-8 text")
    if "depth" in error.msg or "recursion" in error.msg:
        return BadRecordError(ErrorCode.TOO_DEEP, "the JSON is nested more than 1024 levels deep")
    return BadRecordError(ErrorCode.INVALID_JSON, f"the value is not JSON: {error.msg} at character {error.pos}")


class DocumentReader:
    def __init__(self, settings: FieldSettings) -> None:
        self._text_fields = [(path, field_getter(path)) for path in [settings.title_field, *settings.text_field]]
        self._id_field = settings.id_field
        self._get_id = field_getter(settings.id_field)

    def parse(self, record: Record) -> Fields:
        value = record.value
        if not value:
            raise BadRecordError(ErrorCode.EMPTY_VALUE, "the value is empty")
        if len(value) > MAX_RECORD_BYTES:
            reason = f"the value has {len(value):,} bytes, and the limit is {MAX_RECORD_BYTES:,}"
            raise BadRecordError(ErrorCode.RECORD_TOO_LARGE, reason)
        if record.headers is UNREADABLE_HEADERS:
            raise BadRecordError(ErrorCode.INVALID_HEADERS, "a header's name is not UTF-8")
        try:
            fields = orjson.loads(_unwrapped(value))
        except orjson.JSONDecodeError as error:
            raise _explain(value, error) from None
        if type(fields) is not dict:
            raise BadRecordError(ErrorCode.NOT_AN_OBJECT, f"the value is {type_name(fields)}, not a JSON object")
        return fields

    def text(self, fields: Fields) -> str:
        parts = []
        for path, get in self._text_fields:
            part = get(fields)
            if type(part) is str:
                parts.append(part)
            elif part is not None:
                raise BadRecordError(ErrorCode.WRONG_TYPE, f"the field {path!r} is {type_name(part)}, not a string")
        if not parts:
            wanted = " or ".join(repr(path) for path, _ in reversed(self._text_fields))
            raise BadRecordError(ErrorCode.MISSING_TEXT, f"no text in {wanted}; the fields are {list_fields(fields)}")
        return "\n".join(parts)

    def stated_id(self, fields: Fields, record: Record) -> str | None:
        stated = self._get_id(fields)
        if type(stated) is str or stated is None:
            return stated or None
        if type(stated) is int:
            return str(stated)
        if type(stated) is float and record.value:
            # orjson rounds integers past 64 bits, which would give two documents one id. Keep the digits as written.
            return str(self._get_id(json.loads(_unwrapped(record.value), parse_int=str, parse_float=str)))
        reason = f"the field {self._id_field!r} is {type_name(stated)}, not a string or a number"
        raise BadRecordError(ErrorCode.WRONG_TYPE, reason)

    def id(self, fields: Fields, record: Record) -> str:
        """The document's own id, or else its key, or else its position."""
        if stated := self.stated_id(fields, record):
            return stated
        if not record.key:
            return f"{record.topic}:{record.partition}:{record.offset}"
        try:
            return record.key.decode()
        except UnicodeDecodeError:
            return record.key.hex()
