"""JSON's strings, from bytes to bytes."""

import numpy as np

from worker.jit.compiling import compiled
from worker.jit.intrinsics import BLOCK_BYTES, copy_until_special
from worker.jit.types import Bytes
from worker.text.markup import read_number

REFUSED = -1
QUOTE, _BACKSLASH, _LETTER_U = b'"\\u'
_UNESCAPED = np.frombuffer(
    bytes(dict(zip(b'"\\/bfnrt', b'"\\/\b\f\n\r\t', strict=True)).get(at, 0) for at in range(256)), np.uint8
)


@compiled
def is_utf8(content: Bytes) -> bool:
    """Of all but the first three bytes, which must be ASCII, as must the last. No branch, so that it is vectorised."""
    wrong, bytes_now, before, earlier, earliest = False, content[3:], content[2:], content[1:], content
    for at in range(len(bytes_now)):
        byte, lead = bytes_now[at], before[at]
        due = (lead >= 0xC0) | (earlier[at] >= 0xE0) | (earliest[at] >= 0xF0)
        wrong |= (due != ((byte >= 0x80) & (byte < 0xC0))) | (byte == 0xC0) | (byte == 0xC1) | (byte > 0xF4)
        wrong |= ((lead == 0xE0) & (byte < 0xA0)) | ((lead == 0xED) & (byte >= 0xA0))
        wrong |= ((lead == 0xF0) & (byte < 0x90)) | ((lead == 0xF4) & (byte >= 0x90))
    return not wrong


@compiled
def _read_unit(json: Bytes, start: int) -> int:
    """The value of `\\uXXXX`."""
    unit, end = read_number(json[: start + 6], start + 2, 16)
    return unit if json[start] == _BACKSLASH and json[start + 1] == _LETTER_U and end == start + 6 else REFUSED


@compiled
def _write_utf8(code_point: int, text: Bytes, start: int) -> int:
    more = (code_point >= 0x80) + (code_point >= 0x800) + (code_point >= 0x10000)
    text[start] = (0xFF80 >> more if more else 0) & 0xFF | code_point >> 6 * more
    for at in range(1, more + 1):
        text[start + at] = 0x80 | code_point >> 6 * (more - at) & 0x3F
    return start + more + 1


@compiled
def read_string(json: Bytes, start: int, text: Bytes, written: int) -> tuple[int, int]:
    """Unescape the string that opens at `start`. Returns the ends of both, or `REFUSED`.

    A control character must follow the JSON, and both arrays need a block of room after that.
    """
    position = start + 1
    while True:
        plain = copy_until_special(json, position, text, written)
        position, written = position + plain, written + plain
        if plain == BLOCK_BYTES:
            continue
        if json[position] != _BACKSLASH:
            return position + 1 if json[position] == QUOTE else REFUSED, written
        text[written] = _UNESCAPED[json[position + 1]]
        if text[written] != 0:
            position, written = position + 2, written + 1
            continue
        code_point, position = _read_unit(json, position), position + 6
        low = _read_unit(json, position) if code_point >> 10 == 0xD800 >> 10 else REFUSED
        if low >> 10 == 0xDC00 >> 10:
            code_point, position = 0x10000 + (code_point - 0xD800 << 10) + low - 0xDC00, position + 6
        if code_point == REFUSED or 0xD800 <= code_point < 0xE000:
            return REFUSED, written
        written = _write_utf8(code_point, text, written)
