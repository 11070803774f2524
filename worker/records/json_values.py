"""JSON with nothing rounded. orjson is quicker, but takes no integer past 64 bits and writes only 254 levels."""

import json
import re
import sys
from typing import Any

import orjson

# orjson reads 1,024 levels, and the standard library takes a frame for each.
sys.setrecursionlimit(max(sys.getrecursionlimit(), 2500))

_SURROGATE = re.compile(r"\\u[dD][89a-fA-F]")
_DECODER = json.JSONDecoder(parse_constant=lambda _: None)


def load_exactly(text: str, start: int = 0) -> tuple[Any, int]:
    """The value at `start`, and its end. NaN, which Python writes, is null. Half an emoji, from JavaScript, is `?`."""
    value, end = _DECODER.raw_decode(text, start)
    if _SURROGATE.search(text, start, end):
        value = json.loads(json.dumps(value, ensure_ascii=False).encode(errors="replace"))
    return value, end


def dump_exactly(value: object) -> bytes:
    try:
        return orjson.dumps(value)
    except orjson.JSONEncodeError:
        return json.dumps(value).encode()
