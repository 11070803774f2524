"""Finds a document's id, text and language among its fields, whichever format or file they came from."""

import re
from collections.abc import Callable
from operator import methodcaller
from typing import Any

from schemas.events import ErrorCode
from schemas.settings import FieldSettings
from worker.records.record import BadRecordError

Fields = dict[str, Any]
_LANGUAGE_NAMES = {"por": "pt", "portuguese": "pt", "português": "pt", "portugues": "pt"}
_LANGUAGE_NAMES |= {"eng": "en", "english": "en", "inglês": "en", "ingles": "en"}
_TYPE_NAMES = {dict: "an object", list: "an array", str: "a string", bool: "a boolean", type(None): "null"}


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


class FieldReader:
    def __init__(self, settings: FieldSettings) -> None:
        self._get_language = field_getter(settings.language_field) if settings.language_field else None
        self._text_fields = [(path, field_getter(path)) for path in [settings.title_field, *settings.text_field]]
        self._id_field = settings.id_field
        self.raw_id = field_getter(settings.id_field)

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

    def id(self, fields: Fields) -> str | None:
        stated = self.raw_id(fields)
        if type(stated) is str or stated is None:
            return stated or None
        if type(stated) in (int, float):
            return str(stated)
        reason = f"the field {self._id_field!r} is {type_name(stated)}, not a string or a number"
        raise BadRecordError(ErrorCode.WRONG_TYPE, reason)
