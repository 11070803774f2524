"""Tells a document's language from its tokens, by how frequent they are in each language."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from worker.compiled import ZERO, Bytes, Floats, Hashes, Positions, compiled
from worker.models.index import HashIndex, build_index, find
from worker.text.alphabet import LETTER_BITS
from worker.text.tokens import Tokens

UNDETERMINED = "und"
# A word's evidence for a language is its log frequency above a floor, in these steps. Part of the bundle format.
STEPS_PER_NAT = 8

# Text in no listed language is a rival with this much evidence for every word, so that a few chance hits do not win.
_RIVAL_STEPS = 5 * STEPS_PER_NAT
_SAMPLE_WORDS = 32
# A sample settles a long document only with this lead for each word. Otherwise every word is read.
_CLEAR_LEAD_STEPS = 2 * STEPS_PER_NAT
# Words are not independent: a text counts as at most this many, so that a long mixed one stays in doubt.
_INDEPENDENT_WORDS = 6


@dataclass(frozen=True)
class Detections:
    """For each document: a position in the detector's `codes`, and how many words (not numbers) told it."""

    languages: Positions
    confidences: Floats
    words: Positions


class LanguageDetector:
    def __init__(self, languages: Sequence[str], words: Hashes, rows: NDArray[np.uint32], evidence: Bytes) -> None:
        """`evidence[rows[w]]` holds the evidence of `words[w]` for each language. Row 0 is for unknown words."""
        if words.ndim != 1 or rows.shape != words.shape or evidence.shape[1:] != (len(languages),):
            raise ValueError("the language table's arrays do not match")
        if rows.max(initial=0) >= len(evidence):
            raise ValueError("the language table points past its evidence")
        self.codes = (*languages, UNDETERMINED)
        self._index = build_index(words, rows)
        # Whole vector registers need no scalar loop for the remainder.
        self._evidence = np.zeros((len(evidence), -(-len(self.codes) // 16) * 16), np.uint8)
        self._evidence[:, : len(languages)] = evidence
        self._evidence[:, len(languages)] = _RIVAL_STEPS

    def detect(self, tokens: Tokens) -> Detections:
        totals = np.zeros((len(tokens), self._evidence.shape[1]), np.int32)
        words = np.empty(len(tokens), np.int64)
        _weigh_documents(tokens.hashes, tokens.starts, self._index, self._evidence, totals, words)
        totals = totals[:, : len(self.codes)]
        languages = np.where(words > 0, totals.argmax(axis=1), len(self.codes) - 1)
        nats = 1 / STEPS_PER_NAT / np.maximum(words / _INDEPENDENT_WORDS, 1)
        odds = np.exp(((totals - totals.max(axis=1, keepdims=True)) * nats[:, None]).astype(np.float32))
        confidences = np.where(languages == len(self.codes) - 1, 0, 1 / odds.sum(axis=1))
        return Detections(languages, confidences, words)


@compiled
def _add_evidence(words: Hashes, stride: int, index: HashIndex, evidence: Bytes, totals: NDArray[np.int32]) -> int:
    counted = 0
    for position in range(0, len(words), stride):
        if words[position] & LETTER_BITS != ZERO:
            row = evidence[find(index, words[position])]
            for language in range(len(totals)):
                totals[language] += row[language]
            counted += 1
    return counted


@compiled
def _lead(totals: NDArray[np.int32]) -> int:
    first = second = 0
    for total in totals:
        first, second = max(first, total), max(second, min(first, total))
    return first - second


@compiled
def _weigh_documents(
    hashes: Hashes, starts: Positions, index: HashIndex, evidence: Bytes, totals: NDArray[np.int32], counts: Positions
) -> None:
    for document in range(len(counts)):
        words, own = hashes[starts[document] : starts[document + 1]], totals[document]
        # The sample is spread over the text: its first words are often headers or a quotation.
        stride = max(len(words) // _SAMPLE_WORDS, 1)
        counted = _add_evidence(words, stride, index, evidence, own)
        if stride > 1 and _lead(own) < _CLEAR_LEAD_STEPS * _SAMPLE_WORDS:
            for language in range(len(own)):
                own[language] = 0
            counted = _add_evidence(words, 1, index, evidence, own)
        counts[document] = counted
