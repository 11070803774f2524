"""Takes the id, title and text straight from the bytes of JSON records, with no Python string on the way.

It accepts only valid JSON of the usual kind. Whatever it refuses, for any reason, is left to orjson, which also says
what is wrong with it.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from worker.jit.compiling import compiled
from worker.jit.intrinsics import BLOCK_BYTES
from worker.jit.types import Bytes, Positions
from worker.records.json_strings import QUOTE, REFUSED, is_utf8, read_string
from worker.text.markup import COLON, DIGIT_0, DOT, HYPHEN, ascii_array, starts_with
from worker.text.texts import Texts

_ID, _TITLE, _TEXT, _OTHER = range(4)
_OPEN_OBJECT, _CLOSE_OBJECT, _OPEN_ARRAY, _CLOSE_ARRAY, _COMMA, _NEWLINE = b"{}[],\n"
_TRUE, _FALSE, _NULL = ascii_array("true"), ascii_array("false"), ascii_array("null")
_IS_BLANK = np.array([byte in b" \t\r\n" for byte in range(256)])
# It ends every token and is valid nowhere, so no loop needs to know where a record ends.
_GAP = b"\0\0\0"
_DEEPEST, _LONGEST_NUMBER = 60, 18


class Extracted(NamedTuple):
    """For each value. A refused one has a text that starts at `REFUSED`; one with no id has an empty one."""

    ids: list[str]
    texts: Texts


class _Output(NamedTuple):
    text: Bytes
    starts: Positions
    ends: Positions
    ids: Bytes


def extract(values: Sequence[bytes], sizes: Positions, names: Sequence[bytes]) -> Extracted:
    """`names` are the keys of the id, the title and the text."""
    json = np.frombuffer(_GAP.join([b"", *values, bytes(2 * BLOCK_BYTES)]), np.uint8)
    # A text that comes before its title is written twice. What is never touched takes no memory.
    output = _Output(
        np.empty(2 * len(json), np.uint8), np.empty_like(sizes), np.empty_like(sizes), np.empty(len(json), np.uint8)
    )
    keys: Any = tuple(np.frombuffer(name, np.uint8) for name in names)
    text_end, ids_end = _extract(json, sizes, keys, output)
    ids = str(output.ids[:ids_end].data, "utf-8").split("\n")[:-1]
    return Extracted(ids, Texts(output.text[:text_end], output.starts, output.ends))


@compiled
def _skip_blanks(json: Bytes, position: int) -> int:
    while _IS_BLANK[json[position]]:
        position += 1
    return position


@compiled
def _skip_digits(json: Bytes, start: int) -> int:
    position = start
    while DIGIT_0 <= json[position] <= DIGIT_0 + 9:
        position += 1
    return position if 0 < position - start <= _LONGEST_NUMBER else REFUSED


@compiled
def _skip_integer(json: Bytes, start: int) -> int:
    first = start + (json[start] == HYPHEN)
    end = _skip_digits(json, first)
    return REFUSED if json[first] == DIGIT_0 and end > first + 1 else end


@compiled
def _skip_scalar(json: Bytes, start: int, text: Bytes, written: int) -> int:
    """`text` is scratch from `written` on. An exponent is not read, so what follows it is refused."""
    if json[start] == QUOTE:
        return read_string(json, start, text, written)[0]
    if starts_with(json, start, _TRUE) or starts_with(json, start, _NULL):
        return start + len(_TRUE)
    if starts_with(json, start, _FALSE):
        return start + len(_FALSE)
    end = _skip_integer(json, start)
    return _skip_digits(json, end + 1) if end != REFUSED and json[end] == DOT else end


@compiled
def _read_key(json: Bytes, start: int, text: Bytes, written: int) -> tuple[int, int]:
    """Where its value starts, and where the key ends in `text`."""
    position, end = read_string(json, start, text, written) if json[start] == QUOTE else (REFUSED, 0)
    if position == REFUSED:
        return REFUSED, end
    position = _skip_blanks(json, position)
    return _skip_blanks(json, position + 1) if json[position] == COLON else REFUSED, end


@compiled
def _skip_value(json: Bytes, position: int, text: Bytes, written: int) -> int:
    """`in_object` has a bit for each container that is open, the innermost lowest."""
    depth, in_object, due = 0, 0, True
    while position != REFUSED and (due or depth):
        position = _skip_blanks(json, position)
        byte = json[position]
        if due and byte != _OPEN_OBJECT and byte != _OPEN_ARRAY:
            position, due = _skip_scalar(json, position, text, written), False
        elif not due and byte == (_CLOSE_OBJECT if in_object & 1 else _CLOSE_ARRAY):
            position, depth, in_object = position + 1, depth - 1, in_object >> 1
        elif (due and depth < _DEEPEST) or (not due and byte == _COMMA):
            position = _skip_blanks(json, position + 1)
            if due:
                depth, in_object = depth + 1, in_object << 1 | (byte == _OPEN_OBJECT)
            # After an opening bracket, the container may be empty.
            due = not due or (json[position] != _CLOSE_OBJECT and json[position] != _CLOSE_ARRAY)
            if due and in_object & 1:
                position = _read_key(json, position, text, written)[0]
        else:
            return REFUSED
    return position


@compiled
def _role(key: Bytes, names: tuple[Bytes, Bytes, Bytes]) -> int:
    for role, name in enumerate(names):
        if len(key) == len(name) and starts_with(key, 0, name):
            return role
    return _OTHER


@compiled
def _read_id(json: Bytes, start: int, ids: Bytes, written: int) -> tuple[int, int]:
    """A string with no line break, since those part the ids; or an integer with no sign."""
    if json[start] == QUOTE:
        position, end = read_string(json, start, ids, written)
    else:
        position = REFUSED if json[start] == HYPHEN else _skip_integer(json, start)
        end = _copy(json[start : max(position, start)], ids, written)
    for byte in ids[written:end]:
        position = REFUSED if byte == _NEWLINE else position
    return position, end


@compiled
def _copy(source: Bytes, target: Bytes, start: int) -> int:
    stretch = target[start : start + len(source)]
    for at in range(len(stretch)):
        stretch[at] = source[at]
    return start + len(stretch)


@compiled
def _read_record(
    json: Bytes, start: int, end: int, names: tuple[Bytes, Bytes, Bytes], output: _Output, written: int, id_end: int
) -> tuple[int, int, int]:
    """Where its title and text, with a line break between them, start and end; and where its id ends."""
    text, position, opener = output.text, _skip_blanks(json, start), _OPEN_OBJECT
    seen, first, parts = 0, written, 0
    while json[position] == opener:
        position, key_end = _read_key(json, _skip_blanks(json, position + 1), text, written)
        role = _role(text[written:key_end], names)
        if position == REFUSED or seen & 1 << role:
            return REFUSED, 0, 0
        seen |= (role != _OTHER) << role
        if role == _OTHER or starts_with(json, position, _NULL):
            position = _skip_value(json, position, text, written)
        elif role == _ID:
            position, id_end = _read_id(json, position, output.ids, id_end)
        elif json[position] != QUOTE:
            position = REFUSED
        else:
            text[written], earlier_end = _NEWLINE, written
            position, written = read_string(json, position, text, written + parts)
            if parts and role == _TITLE:
                text[written] = _NEWLINE
                first, written = earlier_end + 1, _copy(text[first:earlier_end], text, written + 1)
            parts += 1
        if position == REFUSED:
            return REFUSED, 0, 0
        position, opener = _skip_blanks(json, position), _COMMA
    whole = parts > 0 and json[position] == _CLOSE_OBJECT and _skip_blanks(json, position + 1) == end
    return first if whole else REFUSED, written, id_end


@compiled
def _extract(json: Bytes, sizes: Positions, names: tuple[Bytes, Bytes, Bytes], output: _Output) -> tuple[int, int]:
    all_utf8, start, written, ids_end = is_utf8(json), len(_GAP), 0, 0
    for record, size in enumerate(sizes):
        first, last, id_end = REFUSED, 0, 0
        if all_utf8 or is_utf8(json[start - len(_GAP) : start + size + 1]):
            first, last, id_end = _read_record(json, start, start + size, names, output, written, ids_end)
        if first != REFUSED:
            written, ids_end = last, id_end
        output.starts[record], output.ends[record], output.ids[ids_end] = first, last, _NEWLINE
        start, ids_end = start + size + len(_GAP), ids_end + 1
    return written, ids_end
