"""A record's bytes to a document, or to the reason why it is none."""

import codecs
import json
import re
import sys
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from itertools import compress, repeat
from operator import is_, length_hint, methodcaller
from typing import Any, NamedTuple

import numpy as np
import orjson

from schemas.events import ErrorCode
from schemas.settings import FieldSettings
from worker.records.json_fields import extract
from worker.records.json_strings import REFUSED
from worker.records.record import UNREADABLE_HEADERS, BadRecordError, Record, columns
from worker.text.texts import Texts

Fields = dict[str, Any]

# Sixteen times what Kafka accepts by default.
MAX_RECORD_BYTES = 16 << 20
_REGISTRY_PREFIX_BYTES = 5
_NOT_UTF8 = "the value is not UTF-8 text"
_LANGUAGE_NAMES = {"por": "pt", "portuguese": "pt", "português": "pt", "portugues": "pt"}
_LANGUAGE_NAMES |= {"eng": "en", "english": "en", "inglês": "en", "ingles": "en"}
_TYPE_NAMES = {dict: "an object", list: "an array", str: "a string", bool: "a boolean", type(None): "null"}

# orjson reads 1,024 levels. What it cannot do exactly goes to the standard library, which takes a frame for each.
sys.setrecursionlimit(max(sys.getrecursionlimit(), 2500))


def type_name(value: object) -> str:
    return _TYPE_NAMES.get(type(value), "a number")


def field_getter(path: str) -> Callable[[Fields], Any]:
    """Reads a dotted path, where a number picks from an array. A key that has the dots in its name wins."""
    if "." not in path:
        return methodcaller("get", path)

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


def parse_exactly(value: bytes) -> Any:
    """Slower than orjson, which rounds integers past 64 bits."""
    return json.loads(_unwrapped(value).decode(), parse_constant=lambda _: None)


def exact_json(value: object) -> bytes:
    try:
        return orjson.dumps(value, _as_text)
    except orjson.JSONEncodeError:  # It writes no integer past 64 bits, and nothing deeper than 254 levels.
        return json.dumps(value, default=_as_text).encode()


def _as_text(value: object) -> str:
    return value.decode(errors="replace") if isinstance(value, bytes) else str(value)


def _parse_leniently(value: bytes) -> Any:
    """A prefix spoils no document. Nor does NaN, which Python writes, or half an emoji, which JavaScript leaves."""
    try:
        return orjson.loads(_unwrapped(value))
    except orjson.JSONDecodeError as error:
        with suppress(ValueError, RecursionError):
            return orjson.loads(json.dumps(parse_exactly(value), ensure_ascii=False).encode(errors="replace"))
        raise _explain(value, error) from None


def _explain(value: bytes, error: orjson.JSONDecodeError) -> BadRecordError:
    if value[:2] == b"\0\0" and not _unwrapped(value).startswith(b"{"):
        reason = "the value is Avro or Protobuf behind Schema Registry's prefix; only JSON is read"
        return BadRecordError(ErrorCode.UNSUPPORTED_FORMAT, reason)
    if "UTF-8" in error.msg:
        return BadRecordError(ErrorCode.INVALID_ENCODING, _NOT_UTF8)
    if "depth" in error.msg or "recursion" in error.msg:
        return BadRecordError(ErrorCode.TOO_DEEP, "the JSON is nested more than 1024 levels deep")
    return BadRecordError(ErrorCode.INVALID_JSON, f"the value is not JSON: {error.msg} at character {error.pos}")


class Documents(NamedTuple):
    """A batch's documents, in order. `others` has the positions of its other records: why, or None for a tombstone."""

    ids: list[str]
    texts: Sequence[str]
    fields: list[Fields]
    others: dict[int, BadRecordError | None]


class DocumentReader:
    def __init__(self, settings: FieldSettings, plain_text: bool = False) -> None:
        self._plain_field = settings.text_field[0] if plain_text else None
        self._get_language = field_getter(settings.language_field) if settings.language_field else None
        self._text_fields = [(path, field_getter(path)) for path in [settings.title_field, *settings.text_field]]
        self._id_field = settings.id_field
        self._get_id = field_getter(settings.id_field)
        names = settings.id_field, settings.title_field, settings.text_field[0]
        at_the_top = len(set(names)) == 3 and not settings.text_field[1:] and "." not in "".join(names)
        self._top_names = (
            tuple(name.encode(errors="replace") for name in names) if at_the_top and not plain_text else None
        )

    def read(self, records: Sequence[Record], keep_fields: bool = False) -> Documents:
        """Usual records are read by compiled code, and the others by `parse`."""
        batch = columns(records, Record)
        sizes = np.fromiter(map(length_hint, batch.value), np.int64, len(records))
        unusual = sizes.max(initial=0) > MAX_RECORD_BYTES or any(map(is_, batch.headers, repeat(UNREADABLE_HEADERS)))
        if keep_fields or unusual or not self._top_names:
            return self._read_each(enumerate(records), keep_fields)
        ids, texts = extract(
            batch.value if sizes.all() else [value or b"" for value in batch.value], sizes, self._top_names
        )
        refused = np.flatnonzero(texts.starts == REFUSED).tolist()
        rest = self._read_each((position, records[position]) for position in refused)
        if late := [position for position in refused if position not in rest.others]:
            more, used = Texts.of(rest.texts), len(texts.content)
            texts.starts[late], texts.ends[late] = more.starts + used, more.ends + used
            texts = Texts(np.concatenate([texts.content, more.content]), texts.starts, texts.ends)
            for position, own in zip(late, rest.ids, strict=True):
                ids[position] = own
        if not all(ids):
            places = zip(ids, batch.key, batch.topic, batch.partition, batch.offset, strict=True)
            ids = [own or _stand_in_id(key, topic, partition, offset) for own, key, topic, partition, offset in places]
        if rest.others:
            kept = texts.starts != REFUSED
            ids, texts = list(compress(ids, kept.tolist())), Texts(texts.content, texts.starts[kept], texts.ends[kept])
        return Documents(ids, texts, [], rest.others)

    def _read_each(self, records: Iterable[tuple[int, Record]], keep_fields: bool = False) -> Documents:
        texts: list[str] = []
        found = Documents([], texts, [], {})
        for position, record in records:
            if record.value is None and record.key:
                found.others[position] = None
                continue
            try:
                fields = self.parse(record)
                text, own_id = self.text(fields), self.id(fields, record)
            except BadRecordError as problem:
                # A copy: the tracebacks of the original would keep this frame, and so the batch, alive in a cycle.
                found.others[position] = BadRecordError(problem.code, str(problem))
            else:
                found.ids.append(own_id)
                texts.append(text)
                if keep_fields:
                    found.fields.append(fields)
        return found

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
            fields = {self._plain_field: value.decode()} if self._plain_field else orjson.loads(value)
        except UnicodeDecodeError:
            raise BadRecordError(ErrorCode.INVALID_ENCODING, _NOT_UTF8) from None
        except orjson.JSONDecodeError:
            fields = _parse_leniently(value)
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

    def language(self, fields: Fields) -> str | None:
        """The code in the trusted field, if there is one: `pt` for "pt-BR"."""
        stated = self._get_language and self._get_language(fields)
        if type(stated) is not str:
            return None
        code = re.split("[-_]", stated.strip().lower())[0]
        return _LANGUAGE_NAMES.get(code, code)

    def stated_id(self, fields: Fields, record: Record) -> str | None:
        stated = self._get_id(fields)
        if type(stated) is str or stated is None:
            return stated or None
        if type(stated) is int:
            return str(stated)
        if type(stated) is float and record.value:
            # It may be a long integer that was rounded, which would give two documents one id.
            return str(self._get_id(parse_exactly(record.value)))
        reason = f"the field {self._id_field!r} is {type_name(stated)}, not a string or a number"
        raise BadRecordError(ErrorCode.WRONG_TYPE, reason)

    def id(self, fields: Fields, record: Record) -> str:
        """The document's own id, or else its key, or else its position."""
        return self.stated_id(fields, record) or _stand_in_id(record.key, record.topic, record.partition, record.offset)


def _stand_in_id(key: bytes | None, topic: str, partition: int, offset: int) -> str:
    if not key:
        return f"{topic}:{partition}:{offset}"
    try:
        return key.decode()
    except UnicodeDecodeError:
        return key.hex()
