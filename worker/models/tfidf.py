"""Tokens to TF-IDF vectors of words and word pairs, for the trainer and the worker alike."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from worker.compiled import ONE, ZERO, Floats, Hashes, Positions, compiled
from worker.models.index import HashIndex, build_index, find, find_all
from worker.models.machine import prefetch, table
from worker.text.tokens import Tokens, tokenize

# Both are part of the bundle format. The rotation keeps a pair's hash from being that of a word.
_PAIR_MIXER = np.uint64(0x9FB21C651E98DF25)
_ROTATION = np.uint64(32)
_COUNT, _IDF = 0, 1
_SUBLINEAR_TF = (1 + np.log(np.maximum(np.arange(256), 1))).astype(np.float32)


class SparseRows(NamedTuple):
    """A matrix in compressed sparse rows."""

    values: Floats
    columns: NDArray[np.uint32]
    starts: Positions


@dataclass(frozen=True)
class Terms:
    """Which terms a document has: its words but for the stopwords and, for `ngrams=2`, each pair of those in a row."""

    stopwords: HashIndex
    ngrams: int

    @classmethod
    def without(cls, stopwords: Sequence[str], ngrams: int) -> "Terms":
        return cls(build_index(np.unique(tokenize(stopwords).hashes)), ngrams)

    def of(self, tokens: Tokens, documents: Positions) -> Tokens:
        terms = np.empty(tokens.lengths(documents).sum() * self.ngrams, np.uint64)
        starts = np.zeros(len(documents) + 1, np.int64)
        _list_terms(tokens.hashes, tokens.starts, documents, self.stopwords, self.ngrams == 2, terms, starts)
        return Tokens(terms[: starts[-1]], starts)


class Tfidf:
    """Sublinear term frequency times IDF, scaled to unit length. Terms outside the vocabulary are ignored."""

    def __init__(self, terms: Terms, vocabulary: Hashes, idf: Floats) -> None:
        if vocabulary.ndim != 1 or idf.shape != vocabulary.shape:
            raise ValueError("the vocabulary and its IDF differ in size")
        self.terms = terms
        self.vocabulary = vocabulary
        # A term's count in the document at hand sits beside its IDF, so that one cache miss brings both.
        # That makes a Tfidf usable by one thread at a time.
        self._entries = table((len(idf) + 1, 2), np.float32)
        self._entries[1:, _IDF] = idf
        self.idf = idf
        self._index = build_index(vocabulary)

    def transform(self, tokens: Tokens, documents: Positions) -> SparseRows:
        terms = self.terms.of(tokens, documents)
        values = np.empty(len(terms.hashes), np.float32)
        rows = SparseRows(values, np.empty(len(values), np.uint32), np.zeros_like(terms.starts))
        _vectorize(terms.hashes, terms.starts, self._index, self._entries, rows)
        return SparseRows(rows.values[: rows.starts[-1]], rows.columns[: rows.starts[-1]], rows.starts)


@compiled
def _pair_hash(first: np.uint64, second: np.uint64) -> np.uint64:
    mixed = first * _PAIR_MIXER
    return (mixed << _ROTATION | mixed >> _ROTATION) + second


@compiled
def _drop_stopwords(words: Hashes, stopwords: HashIndex, kept: Hashes) -> int:
    count = ZERO
    for word in words:
        kept[count] = word
        count += np.uint64(find(stopwords, word) == ZERO)
    return np.int64(count)  # type: ignore[return-value]


@compiled
def _list_terms(
    words: Hashes,
    word_starts: Positions,
    documents: Positions,
    stopwords: HashIndex,
    with_pairs: bool,
    terms: Hashes,
    term_starts: Positions,
) -> None:
    for row, document in enumerate(documents):
        own = terms[term_starts[row] :]
        kept = _drop_stopwords(words[word_starts[document] : word_starts[document + 1]], stopwords, own)
        pairs = own[kept : kept + max(kept - 1, 0) * with_pairs]
        for first in range(len(pairs)):
            pairs[first] = _pair_hash(own[first], own[first + 1])
        term_starts[row + 1] = term_starts[row] + kept + len(pairs)


@compiled
def _count_distinct(rows: NDArray[np.uint32], entries: Floats) -> int:
    """Count each known row in `entries`, and move those rows to the front, once each."""
    known = ZERO
    for row in rows:
        prefetch(entries, 2 * row)
        rows[known] = row
        known += np.uint64(row != 0)
    distinct = ZERO
    for row in rows[:known]:
        rows[distinct] = row
        distinct += np.uint64(entries[row, _COUNT] < 1)
        entries[row, _COUNT] += np.float32(1)
    return np.int64(distinct)  # type: ignore[return-value]


@compiled
def _weigh(columns: NDArray[np.uint32], entries: Floats, values: Floats) -> None:
    """Turn the rows in `columns` into columns with their values, and leave the counts clear for the next document."""
    squares = 0.0
    for position in range(len(columns)):
        row = columns[position]
        count = np.uint32(entries[row, _COUNT])
        frequency = _SUBLINEAR_TF[count] if count < len(_SUBLINEAR_TF) else np.float32(1 + np.log(count))
        value = frequency * entries[row, _IDF]
        entries[row, _COUNT], columns[position], values[position] = 0, row - ONE, value
        squares += value * value
    scale = np.float32(1 / np.sqrt(squares))
    for position in range(len(columns)):
        values[position] *= scale


@compiled
def _vectorize(terms: Hashes, term_starts: Positions, index: HashIndex, entries: Floats, rows: SparseRows) -> None:
    for row in range(len(term_starts) - 1):
        own, start = terms[term_starts[row] : term_starts[row + 1]], rows.starts[row]
        found = rows.columns[start : start + len(own)]
        find_all(index, own, found)
        stop = start + _count_distinct(found, entries)
        _weigh(rows.columns[start:stop], entries, rows.values[start:stop])
        rows.starts[row + 1] = stop
