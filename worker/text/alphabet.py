"""What each character does to the hash of the word being read.

A word's hash is `hash * BASE + value` over its folded letters. Bundles store these hashes, so the arithmetic here is
part of the bundle format.
"""

import unicodedata
from functools import cache

import numpy as np

from worker.jit.compiling import compiled
from worker.jit.types import ZERO, Hashes

# A small base is one cheap instruction. The mixing comes from the letters' values, which look random.
BASE = np.uint64(5)
# Digits leave these bits clear, so a hash tells by itself that its word is a number.
LETTER_BITS = np.uint64(0xFFFFFF)
# Later planes hold only rare ideographs and private characters; they separate words.
CODE_POINTS = 0x20000
# A symbol (`!`, `?` or an emoji) has its code point for a hash, so it too tells what it is.
FIRST_WORD_HASH = np.uint64(CODE_POINTS)

# Chinese and Japanese put no space between words, so each of their characters is a word.
_UNSPACED = (range(0x3040, 0x3100), range(0x3400, 0xA000))
_EMOJI = (range(0x2600, 0x27C0), range(0x1F300, 0x1FB00))
_LETTERS_AND_DIGITS = frozenset({"Lu", "Ll", "Lt", "Lo", "Nd"})
_MARKS_AND_INVISIBLES = frozenset({"Mn", "Mc", "Me", "Cf"})


def _letter_values(code_points: Hashes) -> Hashes:
    """SplitMix64 of each code point."""
    values: Hashes = code_points * np.uint64(0x9E3779B97F4A7C15)
    values = (values ^ (values >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    values = (values ^ (values >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    values ^= values >> np.uint64(31)
    is_digit = (code_points >= ord("0")) & (code_points <= ord("9"))
    values[is_digit] &= ~LETTER_BITS
    return values


def _fold(character: str) -> str:
    folded = unicodedata.normalize("NFKD", unicodedata.normalize("NFKD", character).casefold())
    return "".join([part for part in folded if unicodedata.category(part) in _LETTERS_AND_DIGITS])


@cache
def character_steps(code_points: int = CODE_POINTS) -> Hashes:
    """A (multiplier, value) row for each code point: reading it turns `hash` into `hash * multiplier + value`.

    Accents and invisible characters are (1, 0), separators (0, 0), and characters that are a token alone (0, value).
    """
    characters = list(map(chr, range(code_points)))
    categories = list(map(unicodedata.category, characters))
    is_letter = np.array([category in _LETTERS_AND_DIGITS for category in categories])
    steps = np.zeros((code_points, 2), np.uint64)
    steps[[category in _MARKS_AND_INVISIBLES for category in categories], 0] = 1

    letters = np.flatnonzero(is_letter)
    folded = [_fold(characters[code_point]) for code_point in letters.tolist()]
    width = max(map(len, folded))
    parts = np.array(folded, f"U{width}").view(np.uint32).reshape(-1, width).astype(np.uint64)
    steps[letters, 0] = 1
    for part in parts.T:
        longer = letters[part != 0]
        steps[longer] *= BASE
        steps[longer, 1] += _letter_values(part[part != 0])
    for block in _UNSPACED:
        steps[letters[(parts[:, 0] >= block.start) & (parts[:, 0] < block.stop)], 0] = 0
    emoji = [at for block in _EMOJI for at in block if at < code_points and categories[at] == "So"]
    steps[[*b"!?", *emoji], 1] = [*b"!?", *emoji]
    return steps


@compiled
def is_word(token: np.uint64) -> bool:
    """Neither a number nor a symbol."""
    return (token & LETTER_BITS != ZERO) & (token >= FIRST_WORD_HASH)  # type: ignore[no-any-return]


_ASCII_STEPS = character_steps(128)
ASCII_VALUES = np.concatenate([np.where(_ASCII_STEPS[:, 0], _ASCII_STEPS[:, 1], ZERO), np.zeros(128, np.uint64)])


def hash_word(letters: str) -> np.uint64:
    """Of a word in ASCII."""
    word = 0
    for letter in letters.encode():
        word = (word * int(BASE) + ASCII_VALUES.item(letter)) % 2**64
    return np.uint64(word)
