"""Records whose value is a JSON object."""

import codecs
import json
from collections.abc import Sequence
from contextlib import suppress
from itertools import compress, repeat
from operator import is_, length_hint
from typing import Any

import numpy as np
import orjson

from schemas.events import ErrorCode
from schemas.settings import FieldSettings
from worker.records.codec import MAX_RECORD_BYTES, NOT_UTF8, Decoder, stand_in_id
from worker.records.documents import Documents
from worker.records.fields import Fields, type_name
from worker.records.json_fields import extract
from worker.records.json_strings import REFUSED
from worker.records.json_values import load_exactly
from worker.records.record import UNREADABLE_HEADERS, BadRecordError, Record, columns
from worker.text.texts import Texts

_REGISTRY_PREFIX_BYTES = 5


class JsonDecoder(Decoder):
    def __init__(self, settings: FieldSettings) -> None:
        super().__init__(settings)
        names = settings.id_field, settings.title_field, settings.text_field[0]
        at_the_top = len(set(names)) == 3 and not settings.text_field[1:] and "." not in "".join(names)
        self._top_names = [name.encode(errors="replace") for name in names if at_the_top]

    def parse(self, value: bytes) -> Fields:
        try:
            return as_fields(orjson.loads(value))
        except orjson.JSONDecodeError:
            return as_fields(_parse_leniently(value))

    def parse_exactly(self, value: bytes) -> Fields:
        return as_fields(_load_whole(value))

    def value_of(self, text: str) -> bytes:
        return orjson.dumps({self.settings.id_field: "id", self.settings.text_field[0]: text})

    def decode(self, records: Sequence[Record], keep_fields: bool = False) -> Documents:
        """Compiled code reads the records that it is sure of, and leaves the others to be parsed one by one."""
        batch = columns(records, Record)
        sizes = np.fromiter(map(length_hint, batch.value), np.int64, len(records))
        unusual = sizes.max(initial=0) > MAX_RECORD_BYTES or any(map(is_, batch.headers, repeat(UNREADABLE_HEADERS)))
        if keep_fields or unusual or self.settings.language_field or not self._top_names:
            return super().decode(records, keep_fields)
        values = batch.value if sizes.all() else [value or b"" for value in batch.value]
        ids, texts = extract(values, sizes, self._top_names)
        refused = np.flatnonzero(texts.starts == REFUSED).tolist()
        rest = super().decode([records[position] for position in refused])
        others = rest.others()
        if late := [position for at, position in enumerate(refused) if at not in others]:
            more, used = Texts.of(rest.texts), len(texts.content)
            texts.starts[late], texts.ends[late] = more.starts + used, more.ends + used
            texts = Texts(np.concatenate([texts.content, more.content]), texts.starts, texts.ends)
            for position, late_id in zip(late, rest.ids, strict=True):
                ids[position] = late_id
        if not all(ids):
            places = zip(ids, batch.key, batch.topic, batch.partition, batch.offset, strict=True)
            ids = [stated or stand_in_id(key, topic, number, offset) for stated, key, topic, number, offset in places]
        if others:
            kept = texts.starts != REFUSED
            ids, texts = list(compress(ids, kept.tolist())), Texts(texts.content, texts.starts[kept], texts.ends[kept])
        errors = {refused[at]: error for at, error in rest.errors.items()}
        return Documents(ids, texts, [], [], errors, [refused[at] for at in rest.tombstones])


def as_fields(value: object) -> Fields:
    if type(value) is not dict:
        raise BadRecordError(ErrorCode.NOT_AN_OBJECT, f"the value is {type_name(value)}, not a JSON object")
    return value


def _load_whole(value: bytes) -> Any:
    text = _unwrapped(value).decode().strip(" \t\r\n")
    loaded, end = load_exactly(text)
    if end < len(text):
        raise ValueError("something follows the value")
    return loaded


def _parse_leniently(value: bytes) -> Any:
    """A prefix spoils no document, and nor does NaN or half an emoji. orjson still has the last word on depth."""
    try:
        return orjson.loads(_unwrapped(value))
    except orjson.JSONDecodeError as error:
        with suppress(ValueError, RecursionError):
            return orjson.loads(json.dumps(_load_whole(value)))
        raise _explain(value, error) from None


def _unwrapped(value: bytes) -> bytes:
    """Without a byte-order mark, or Schema Registry's prefix (a zero and the schema's id)."""
    return value[_REGISTRY_PREFIX_BYTES:] if value[0] == 0 else value.removeprefix(codecs.BOM_UTF8)


def _explain(value: bytes, error: orjson.JSONDecodeError) -> BadRecordError:
    if value[:2] == b"\0\0" and not _unwrapped(value).startswith(b"{"):
        reason = "the value is Avro or Protobuf behind Schema Registry's prefix; only JSON is read"
        return BadRecordError(ErrorCode.UNSUPPORTED_FORMAT, reason)
    if "UTF-8" in error.msg:
        return BadRecordError(ErrorCode.INVALID_ENCODING, NOT_UTF8)
    if "depth" in error.msg or "recursion" in error.msg:
        return BadRecordError(ErrorCode.TOO_DEEP, "the JSON is nested more than 1024 levels deep")
    return BadRecordError(ErrorCode.INVALID_JSON, f"the value is not JSON: {error.msg} at character {error.pos}")
