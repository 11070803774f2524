"""The tokenizer's quick path: Latin letters, digits and ordinary separators, two bytes at a step."""

from functools import cache

import numpy as np

from worker.jit.compiling import compiled
from worker.jit.intrinsics import choose
from worker.jit.types import ONE, ZERO, Bytes, Hashes
from worker.text.alphabet import character_steps
from worker.text.markup import WWW

# It leads the two bytes of each of À to ÿ. No other lead is plain, so a byte from 0x80 to 0xBF ends one of those.
_LATIN_LEAD = 0xC3
_IS_PLAIN = np.array([(byte < 0xC0 and byte not in b"<&[:;!?") or byte == _LATIN_LEAD for byte in range(256)])
# More than a row needs, or the letters of every row would compete for the same few places in the cache.
_ROW = 256 + 26
_TWO = np.uint64(2)


@cache
def pair_steps() -> Hashes:
    """For each two bytes, two (multiplier, value) steps from the hash so far: to the next, and to the word that ends.

    At most one word ends in two bytes. Those that are not plain seem to end `www`, so one test finds both.
    """
    latin = character_steps()[:256]
    byte_steps = np.concatenate([latin[:0x80], latin[0xC0:], np.zeros((0x40, 2), np.uint64)])
    byte_steps[_LATIN_LEAD] = 1, 0
    first, second = byte_steps[:, None], byte_steps[None, :]
    steps = np.zeros((256, _ROW, 4), np.uint64)
    going_on, ending = steps[:, :256, :2], steps[:, :256, 2:]
    going_on[:] = first * second[..., :1]
    going_on[..., 1] += second[..., 1]
    ending[:] = first * (second[..., :1] == 0)
    ending[byte_steps[:, 0] == 0] = 1, 0
    ending[~_IS_PLAIN] = ending[:, ~_IS_PLAIN] = ZERO, WWW
    return steps.ravel()


@compiled
def _step(word: np.uint64, steps: Hashes, first: int, second: int) -> tuple[np.uint64, np.uint64]:
    at = np.uint64(4 * (first * _ROW + second))
    return word * steps[at] + steps[at + ONE], word * steps[at + _TWO] + steps[at + _TWO + ONE]


@compiled
def scan_plain(
    text: Bytes, start: int, word: np.uint64, steps: Hashes, hashes: Hashes, count: np.uint64
) -> tuple[int, np.uint64, np.uint64]:
    """Read for as long as the text is plain. Nothing branches on where words end, which no processor predicts."""
    position, end = np.uint64(start), np.uint64(len(text))
    while position + ONE < end:
        following, finished = _step(word, steps, text[position], text[position + ONE])
        if finished == WWW:
            break
        hashes[count] = finished
        position, word, count = position + _TWO, following, count + np.uint64(finished != ZERO)
    # A lead does nothing: it can fill a pair up, and be read again with the rest of its character.
    if position < end:
        following, finished = _step(word, steps, text[position], _LATIN_LEAD)
        hashes[count], plain = finished, finished != WWW
        position, word = position + np.uint64(plain), choose(plain, following, word)
        count += np.uint64(plain & (finished != ZERO))
    within_character = position < end and text[position] & 0xC0 == 0x80
    return np.int64(position) - within_character, word, count  # type: ignore[return-value]
