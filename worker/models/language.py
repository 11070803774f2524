"""Tells a document's language from its tokens, by how frequent they are in each language."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from worker.jit.compiling import compiled
from worker.jit.intrinsics import prefetch
from worker.jit.memory import table
from worker.jit.types import Bytes, Floats, Hashes, Positions, Rows
from worker.models.index import HashIndex, build_index, find_all
from worker.text.alphabet import is_word
from worker.text.tokens import Tokens

UNDETERMINED = "und"
DEFAULT_LANGUAGES = ("pt", "en")
# A word's evidence for a language is its log frequency above a floor, in these steps. Part of the bundle format.
STEPS_PER_NAT = 8

# A long text is sampled, four times more densely each time, until one language leads clearly and explains the words
# nearly as well as any mix of languages would.
_FIRST_SAMPLE_WORDS = 16
_CLEAR_LEAD_STEPS = 14 * STEPS_PER_NAT
_UNMIXED_STEPS_PER_WORD = 1.25 * STEPS_PER_NAT
_LOOK_AHEAD = 24
# Words are not independent: a text counts as at most this many, so that a long mixed one stays in doubt.
_INDEPENDENT_WORDS = 6
_NEGLIGIBLE_NATS = 14
# How far a text falls behind the best mix of languages: for each word in any case, and for each foreign one.
_USUAL_SHORTFALL_NATS, _FOREIGN_WORD_NATS = 1, 6


class Detections(NamedTuple):
    """For each document: a position in the detector's `codes`, and how many words (not numbers or symbols) told it."""

    languages: Positions
    confidences: Floats
    words: Positions


class _Samples(NamedTuple):
    """Every document's first sample, and after those, room for one more of any document."""

    words: Hashes
    rows: Rows
    starts: Positions


class LanguageDetector:
    def __init__(self, languages: Sequence[str], words: Hashes, rows: Rows, evidence: Bytes, priors: Bytes) -> None:
        """`evidence[rows[w]]` holds what `words[w]` says for each language, and then for none of them.

        Row 0 is for unknown words, and `priors` is what every text starts with.
        """
        self.codes = (*languages, UNDETERMINED)
        if words.ndim != 1 or rows.shape != words.shape or not evidence.shape[1:] == priors.shape == (len(self.codes),):
            raise ValueError("the language table's arrays do not match")
        if rows.max(initial=0) >= len(evidence):
            raise ValueError("the language table points past its evidence")
        self._index = build_index(words, rows)
        # Rows are whole cache lines, and end with the most that the word gives to any language. The priors come last.
        self._evidence = table((len(evidence) + 1, (len(self.codes) // 64 + 1) * 64), np.uint8)
        self._evidence[:-1, : len(self.codes)], self._evidence[-1, : len(self.codes)] = evidence, priors
        self._evidence[:, -1] = self._evidence[:, : len(languages)].max(axis=1)

    def detect(self, tokens: Tokens, stated: Sequence[str | None] = ()) -> Detections:
        """Where `stated` gives a document one of the `codes`, that is its language."""
        count = len(tokens)
        found = Detections(np.empty(count, np.int64), np.empty(count, np.float32), np.empty(count, np.int64))
        lengths = np.diff(tokens.starts)
        room = np.minimum(lengths, 2 * _FIRST_SAMPLE_WORDS).sum() + lengths.max(initial=0)
        samples = _Samples(np.empty(room, np.uint64), np.empty(room, np.uint32), np.zeros(count + 1, np.int64))
        totals = np.empty(self._evidence.shape[1], np.int32)
        _detect(tokens.hashes, tokens.starts, self._index, self._evidence, len(self.codes), samples, totals, found)
        for code in set(stated).intersection(self.codes[:-1]):
            documents = np.array(stated, object) == code
            found.languages[documents], found.confidences[documents] = self.codes.index(code), 1
        return found


@compiled
def _sample(tokens: Hashes, stride: int, words: Hashes) -> int:
    """Words spread over the text, since its first ones are often headers or a quotation."""
    size = 0
    for position in range(0, len(tokens), stride):
        words[size] = tokens[position]
        size += is_word(tokens[position])
    return size


@compiled
def _first_stride(tokens: Hashes) -> int:
    return max(len(tokens) // _FIRST_SAMPLE_WORDS, 1)


@compiled
def _add_evidence(rows: Rows, count: int, evidence: Bytes, totals: NDArray[np.int32]) -> None:
    """Of the first `count` rows. Those after them come next."""
    for language in range(len(totals)):
        totals[language] = evidence[len(evidence) - 1, language]
    for position in range(count):
        prefetch(evidence, rows[min(position + _LOOK_AHEAD, len(rows) - 1)] * len(totals))
        word = evidence[rows[position]]
        for language in range(len(totals)):
            totals[language] += word[language]


@compiled
def _leader(totals: NDArray[np.int32]) -> tuple[int, int]:
    """The language with the most evidence, and its lead. Each loop is simple enough to be vectorised."""
    first, second, leader = np.int32(0), np.int32(0), len(totals)
    for language in range(len(totals)):
        first = max(first, totals[language])
    for language in range(len(totals)):
        leader = min(leader, language if totals[language] == first else len(totals))
    for language in range(len(totals)):
        second = max(second, np.int32(0) if language == leader else totals[language])
    return leader, first - second  # type: ignore[return-value]


@compiled
def _confidence(totals: NDArray[np.int32], leader: int, words: int, shortfall: int) -> float:
    """The chance that the leader is right, times the share of the text that seems to be in it."""
    nats_per_step, odds = 1 / STEPS_PER_NAT / max(words / _INDEPENDENT_WORDS, 1), 0.0
    first = totals[leader]
    negligible = np.int64(np.floor(first - _NEGLIGIBLE_NATS / nats_per_step))
    for total in totals:
        if total > negligible:
            odds += np.exp(np.float32((total - first) * nats_per_step))
    foreign_share = max(shortfall / STEPS_PER_NAT / words - _USUAL_SHORTFALL_NATS, 0) / _FOREIGN_WORD_NATS
    return max(1 - foreign_share, 0) / odds


@compiled
def _detect(
    hashes: Hashes,
    starts: Positions,
    index: HashIndex,
    evidence: Bytes,
    codes: int,
    samples: _Samples,
    all_totals: NDArray[np.int32],
    found: Detections,
) -> None:
    """The first samples, which mostly suffice, are looked up together, so that their waits for memory overlap."""
    totals, undetermined, used = all_totals[:codes], codes - 1, 0
    for document in range(len(found.words)):
        tokens = hashes[starts[document] : starts[document + 1]]
        used += _sample(tokens, _first_stride(tokens), samples.words[used:])
        samples.starts[document + 1] = used
    find_all(index, samples.words[:used], samples.rows)
    for document in range(len(found.words)):
        tokens = hashes[starts[document] : starts[document + 1]]
        stride, rows = _first_stride(tokens), samples.rows[samples.starts[document] : used]
        counted = samples.starts[document + 1] - samples.starts[document]
        while True:
            _add_evidence(rows, counted, evidence, all_totals)
            leader, lead = _leader(totals)
            shortfall = all_totals[-1] - totals[leader]
            unmixed = shortfall <= _UNMIXED_STEPS_PER_WORD * counted
            if stride == 1 or (lead >= _CLEAR_LEAD_STEPS and unmixed and leader != undetermined):
                break
            stride = max(stride // 4, 1)
            counted = _sample(tokens, stride, samples.words[used:])
            rows = samples.rows[used : used + counted]
            find_all(index, samples.words[used : used + counted], rows)
        confidence = _confidence(totals, leader, counted, shortfall) if counted else 0
        # A weak guess at a few words is no reason to turn them away as foreign. Served languages have a prior.
        foreign_guess = confidence < 0.5 and counted < _INDEPENDENT_WORDS and evidence[len(evidence) - 1, leader] == 0
        known = counted > 0 and leader != undetermined and not foreign_guess
        found.languages[document] = leader if known else undetermined
        found.confidences[document] = confidence if known else 0
        found.words[document] = counted
