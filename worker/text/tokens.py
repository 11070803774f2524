"""Texts to word hashes, in one compiled pass over their UTF-8 bytes."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from worker.jit.compiling import compiled
from worker.jit.types import ZERO, Bytes, Hashes, Positions
from worker.text.alphabet import character_steps
from worker.text.markup import (
    AMPERSAND,
    COLON,
    LESS,
    OPEN_BRACKET,
    SEMICOLON,
    SPACE,
    read_emoticon,
    read_entity,
    skip_bbcode,
    skip_html,
    skip_link,
)
from worker.text.plain import pair_steps, scan_plain
from worker.text.texts import Texts

# Small enough that a run's bytes, tokens and features are still in the processor's cache for the next stage.
_RUN_CHARACTERS = 1 << 19
# Several tasks' tables do not fit there together, so each gets a long turn.
_SHARED_RUN_CHARACTERS = 1 << 23


@dataclass(frozen=True)
class Tokens:
    """The words and symbols of several documents: those of document `d` are `hashes[starts[d] : starts[d + 1]]`."""

    hashes: Hashes
    starts: Positions

    def __len__(self) -> int:
        return len(self.starts) - 1

    def lengths(self, documents: Positions) -> Positions:
        return self.starts[documents + 1] - self.starts[documents]


class _Steps(NamedTuple):
    characters: Hashes
    pairs: Hashes


def tokenize(texts: Sequence[str]) -> Tokens:
    buffer = Texts.of(texts)
    # A token takes a byte or more, and the loop writes one place ahead. What is never touched takes no memory.
    hashes = np.empty((buffer.ends - buffer.starts).sum() + 1, np.uint64)
    starts = np.zeros(len(buffer) + 1, np.int64)
    _scan_documents(buffer.content, buffer.starts, buffer.ends, _Steps(character_steps(), pair_steps()), hashes, starts)
    return Tokens(hashes[: starts[-1]], starts)


def tokenize_in_runs(texts: Sequence[str], tasks: int = 1) -> Iterator[tuple[slice, Tokens]]:
    """Tokenize a stretch of the texts at a time, so that scratch memory does not grow with their number."""
    ends = np.cumsum(texts.ends - texts.starts if isinstance(texts, Texts) else list(map(len, texts)))
    start = 0
    while start < len(texts):
        stop = int(np.searchsorted(ends, ends[start] + (_RUN_CHARACTERS if tasks < 2 else _SHARED_RUN_CHARACTERS)))
        yield slice(start, stop), tokenize(texts[start:stop])
        start = stop


@compiled
def _decode_utf8(text: Bytes, start: int) -> tuple[int, int]:
    """The code point of two bytes or more at `start`, and its end. The bytes are known to be valid."""
    lead = np.int64(text[start])
    length = 2 if lead < 0xE0 else 3 if lead < 0xF0 else 4
    code_point = lead & (0x7F >> length)
    for position in range(start + 1, start + length):
        code_point = code_point << 6 | (text[position] & 0x3F)
    return code_point, start + length  # type: ignore[return-value]


@compiled
def _read_marked_up(text: Bytes, start: int, word: np.uint64) -> tuple[int, int, np.uint64]:
    """The code point that the ASCII at `start` stands for, its end, and what remains of the word before it."""
    byte = text[start]
    if byte == AMPERSAND:
        code_point, end = read_entity(text, start)
        return code_point, end, word
    if byte == LESS:
        return read_emoticon(text, start), max(skip_html(text, start), start + 1), word
    if byte == OPEN_BRACKET:
        return SPACE, max(skip_bbcode(text, start), start + 1), word
    end = skip_link(text, start, word)
    if end > start:
        return SPACE, end, ZERO
    if byte in (COLON, SEMICOLON):
        return read_emoticon(text, start), start + 1, word
    return np.int64(byte), start + 1, word  # type: ignore[return-value]


@compiled
def _scan_document(text: Bytes, steps: _Steps, hashes: Hashes, count: np.uint64) -> np.uint64:
    position, word = 0, ZERO
    while True:
        position, word, count = scan_plain(text, position, word, steps.pairs, hashes, count)
        if position == len(text):
            hashes[count] = word
            return count + np.uint64(word != ZERO)
        if text[position] >= 0x80:
            code_point, position = _decode_utf8(text, position)
        else:
            code_point, position, word = _read_marked_up(text, position, word)
        if code_point >= len(steps.characters):
            code_point = SPACE
        multiplier, value = steps.characters[code_point, 0], steps.characters[code_point, 1]
        if multiplier != ZERO:
            word = word * multiplier + value
            continue
        for finished in (word, value):
            hashes[count] = finished
            count += np.uint64(finished != ZERO)
        word = ZERO


@compiled
def _scan_documents(
    text: Bytes, firsts: Positions, ends: Positions, steps: _Steps, hashes: Hashes, starts: Positions
) -> None:
    count = ZERO
    for document in range(len(ends)):
        count = _scan_document(text[firsts[document] : ends[document]], steps, hashes, count)
        starts[document + 1] = count
