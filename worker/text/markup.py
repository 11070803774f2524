"""Recognises what is not prose: HTML, entities, BBCode, links and emoticons.

Each `skip_` function returns the position after the construct, or its own `start` if there is none. Every search
stops at the next opener of its kind, so that the time stays linear however many are left unclosed.
"""

from html.entities import html5

import numpy as np

from worker.jit.compiling import compiled
from worker.jit.intrinsics import BLOCK_BYTES, count_until_either
from worker.jit.types import ZERO, Bytes, Hashes
from worker.text.alphabet import ASCII_VALUES, BASE, hash_word


def ascii_array(text: str) -> Bytes:
    return np.frombuffer(text.encode(), np.uint8).copy()


LESS, GREATER, SLASH, EQUALS, BANG, QUESTION, HYPHEN, COLON, DOT, SPACE = b"<>/=!?-:. "
AMPERSAND, HASH, SEMICOLON, OPEN_BRACKET, CLOSE_BRACKET, DIGIT_0, LETTER_A, LETTER_X = b"&#;[]0ax"
WWW = hash_word("www")

_LOWER_CASE = 0x20
_TEAR, _GLAD, _SAD, _GRIN, _THREE = b"')(D3"
_SMILE, _FROWN, _HEART = map(ord, "🙂🙁❤")
_LONGEST_REFERENCE = 8
# Code, and the furniture that a page has around every article.
_SKIPPED_NAMES = "script style svg template noscript nav aside footer button select time"
_SKIPPED_ELEMENTS = np.array([hash_word(name) for name in _SKIPPED_NAMES.split()])
_HTTP, _HTTPS, _FTP = hash_word("http"), hash_word("https"), hash_word("ftp")
_COMMENT_OPENER, _COMMENT_CLOSER, _SCHEME_END = ascii_array("<!--"), ascii_array("-->"), ascii_array("://")
_ENDS_LINK = np.array([byte <= SPACE or byte in b'<>"[])' for byte in range(256)])
_BBCODE_NAMES = "b i u s url img quote code color size font center left right list spoiler email youtube table tr td"
_BBCODE_TAGS = np.array([hash_word(name) for name in _BBCODE_NAMES.split()])
# Names are matched without case. Sorting puts the lower-case spelling last, so it wins.
_ENTITIES = {
    hash_word(name[:-1].lower()): ord(text) for name, text in sorted(html5.items()) if name[-1] == ";" and not text[1:]
}
_ENTITY_NAMES = np.array(sorted(_ENTITIES))
_ENTITY_CODE_POINTS = np.array([_ENTITIES[name] for name in _ENTITY_NAMES])


@compiled
def _byte_at(text: Bytes, position: int) -> int:
    return np.int64(text[position]) if position < len(text) else -1  # type: ignore[return-value]


@compiled
def starts_with(text: Bytes, start: int, prefix: Bytes) -> bool:
    matched = 0
    while matched < len(prefix) and _byte_at(text, start + matched) == prefix[matched]:
        matched += 1
    return matched == len(prefix)


@compiled
def _is_among(name: np.uint64, names: Hashes) -> bool:
    found = False
    for candidate in names:
        found |= candidate == name
    return found


@compiled
def _read_name(text: Bytes, start: int) -> tuple[np.uint64, int]:
    """The hash and the end of a run of ASCII letters and digits."""
    name, position = ZERO, start
    while position < len(text) and ASCII_VALUES[text[position]] != ZERO:
        name = name * BASE + ASCII_VALUES[text[position]]
        position += 1
    return name, position


@compiled
def _find(text: Bytes, position: int, one: int, other: int) -> int:
    """The next of either byte, or the end."""
    while position + BLOCK_BYTES <= len(text):
        before = count_until_either(text, position, one, other)
        if before < BLOCK_BYTES:
            return position + before  # type: ignore[no-any-return]
        position += BLOCK_BYTES
    while position < len(text) and text[position] != one and text[position] != other:
        position += 1
    return position


@compiled
def _skip_comment(text: Bytes, start: int) -> int:
    position = start + len(_COMMENT_OPENER)
    while position < len(text) and not starts_with(text, position, _COMMENT_OPENER):
        if starts_with(text, position, _COMMENT_CLOSER):
            return position + len(_COMMENT_CLOSER)
        position = _find(text, position + 1, HYPHEN, LESS)
    return start


@compiled
def _skip_content(text: Bytes, start: int, element: np.uint64) -> int:
    """From after an opening tag to its closing one."""
    position = _find(text, start, LESS, LESS)
    while position < len(text):
        closing = _byte_at(text, position + 1) == SLASH
        if _read_name(text, position + 1 + closing)[0] == element:
            return position if closing else start
        position = _find(text, position + 1, LESS, LESS)
    return start


@compiled
def _is_bare(inside: Bytes) -> bool:
    for byte in inside:  # noqa: SIM110 (Numba has no all)
        if byte > SPACE and byte != SLASH:
            return False
    return True


@compiled
def skip_html(text: Bytes, start: int) -> int:
    """A tag is a name alone or with an `=` after it, which leaves `a <b and c> d` and `<user@host>` as words."""
    if starts_with(text, start, _COMMENT_OPENER):
        return _skip_comment(text, start)
    marker = _byte_at(text, start + 1)
    declaration = marker in (BANG, QUESTION)
    name_start = start + 1 + (declaration or marker == SLASH)
    if not 0 <= (_byte_at(text, name_start) | _LOWER_CASE) - LETTER_A < 26:
        return start
    name, name_end = _read_name(text, name_start)
    while _byte_at(text, name_end) in (HYPHEN, COLON):
        name, name_end = ZERO, _read_name(text, name_end + 1)[1]
    position = _find(text, name_end, GREATER, LESS)
    if _byte_at(text, position) != GREATER:
        return start
    assigns = text[name_end] <= SPACE and _find(text, name_end, EQUALS, GREATER) < position
    if not (assigns or declaration or _is_bare(text[name_end:position])):
        return start
    if name_start == start + 1 and _is_among(name, _SKIPPED_ELEMENTS):
        return _skip_content(text, position + 1, name)
    return position + 1


@compiled
def skip_bbcode(text: Bytes, start: int) -> int:
    name, position = _read_name(text, start + 1 + (_byte_at(text, start + 1) == SLASH))
    known = _is_among(name, _BBCODE_TAGS)
    if known and _byte_at(text, position) == EQUALS:
        while position < len(text) and text[position] != CLOSE_BRACKET and text[position] != OPEN_BRACKET:
            position += 1
    return position + 1 if known and _byte_at(text, position) == CLOSE_BRACKET else start


@compiled
def skip_link(text: Bytes, start: int, word: np.uint64) -> int:
    """The rest of a link, if `word`, which ends at `start`, begins one."""
    has_scheme = word in (_HTTP, _HTTPS, _FTP) and starts_with(text, start, _SCHEME_END)
    position = start
    if has_scheme or (word == WWW and text[start] == DOT):
        while position < len(text) and not _ENDS_LINK[text[position]]:
            position += 1
    return position


@compiled
def read_number(text: Bytes, start: int, radix: int) -> tuple[int, int]:
    number = 0
    for position in range(start, start + _LONGEST_REFERENCE):
        byte = _byte_at(text, position)
        if 0 <= byte - DIGIT_0 < 10:
            number = number * radix + byte - DIGIT_0
        elif radix == 16 and 0 <= (byte | _LOWER_CASE) - LETTER_A < 6:
            number = number * radix + (byte | _LOWER_CASE) - LETTER_A + 10
        else:
            return number, position
    return number, start + _LONGEST_REFERENCE


@compiled
def _named_code_point(name: np.uint64) -> int:
    low, high = 0, len(_ENTITY_NAMES) - 1
    while low < high:
        middle = (low + high) // 2
        low, high = (middle + 1, high) if _ENTITY_NAMES[middle] < name else (low, middle)
    return _ENTITY_CODE_POINTS[low] if _ENTITY_NAMES[low] == name else 0


@compiled
def read_entity(text: Bytes, start: int) -> tuple[int, int]:
    """The code point that `&atilde;`, `&#227;` or `&#xE3;` stands for, and its end; or else the ampersand alone."""
    if _byte_at(text, start + 1) == HASH:
        hexadecimal = _byte_at(text, start + 2) | _LOWER_CASE == LETTER_X
        code_point, end = read_number(text, start + 2 + hexadecimal, 16 if hexadecimal else 10)
    else:
        name, end = _read_name(text, start + 1)
        code_point = _named_code_point(name)
    if code_point and _byte_at(text, end) == SEMICOLON:
        return code_point, end + 1
    return AMPERSAND, start + 1


@compiled
def read_emoticon(text: Bytes, start: int) -> int:
    """The emoji that `:)`, `;-)`, `:D`, `:(`, `:'(` or `<3` stands for, or a space. Its characters are still read."""
    position = start + 1 + (_byte_at(text, start + 1) in (HYPHEN, _TEAR))
    mouth, ends = _byte_at(text, position), _read_name(text, position)[1] == position + 1
    if text[start] == LESS:
        return _HEART if mouth == _THREE and ends and position == start + 1 else SPACE
    if mouth == _GLAD or (mouth == _GRIN and ends):
        return _SMILE
    return _FROWN if mouth == _SAD else SPACE
