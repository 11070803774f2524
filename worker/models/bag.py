"""Terms to weighted vectors, such as TF-IDF, for the trainer and the worker alike."""

from typing import NamedTuple, get_args

import numpy as np

from schemas.manifest import Weighting
from worker.jit.compiling import compiled
from worker.jit.intrinsics import prefetch
from worker.jit.memory import table
from worker.jit.types import ONE, ZERO, Floats, Hashes, Positions, Rows
from worker.models.index import build_index, find_all
from worker.models.terms import Terms
from worker.text.alphabet import is_word
from worker.text.tokens import Tokens

# The familiarity of a word that training never saw. Part of the bundle format.
UNFAMILIAR = float(np.log(0.5))

_LOOK_AHEAD = 64
_IDF, _FAMILIARITY = range(2)
_TFIDF, _COUNTS, _MEAN = range(3)
_SUBLINEAR_TF = (1 + np.log(np.maximum(np.arange(256), 1))).astype(np.float32)


class SparseRows(NamedTuple):
    """A matrix in compressed sparse rows."""

    values: Floats
    columns: Rows
    starts: Positions


class VocabularyStats(NamedTuple):
    """How well the vocabulary covers each document.

    `content_words` counts its distinct known words that are not stopwords. `familiarity` is the mean, over those and
    the unknown ones, of how much likelier a word is in the training data than in the language at large, in nats.
    """

    words: Positions
    unknown_words: Positions
    content_words: Positions
    familiarity: Floats


class Bags(NamedTuple):
    terms: Tokens
    vectors: SparseRows
    stats: VocabularyStats


class Vectorizer:
    """Terms outside the vocabulary are ignored.

    `tfidf` is sublinear term frequency times IDF, scaled to unit length. `counts` is the count times IDF, and `mean`
    is that scaled to a sum of one. With a `pivot`, the TF-IDF of a few words stays short, so that they cannot sway a
    model as a whole document would.
    """

    def __init__(
        self,
        terms: Terms,
        vocabulary: Hashes,
        idf: Floats,
        familiarity: Floats | None = None,
        weighting: Weighting = "tfidf",
        pivot: float = 0,
    ) -> None:
        if idf.shape != vocabulary.shape:
            raise ValueError("the vocabulary and its IDF differ in size")
        self.terms = terms
        self.size = len(vocabulary)
        # A term's numbers sit side by side, so that one cache miss brings both.
        self._entries = table((len(idf) + 1, 2), np.float32)
        self._entries[1:, _IDF], self._entries[1:, _FAMILIARITY] = idf, 1 if familiarity is None else familiarity
        self._weighting = get_args(Weighting).index(weighting), float(pivot**2 * (weighting == "tfidf"))
        self._index = build_index(vocabulary)

    def transform(self, tokens: Tokens, documents: Positions) -> Bags:
        terms = self.terms.of(tokens, documents)
        rows = SparseRows(np.empty(len(terms.hashes), np.float32), self.rows(terms.hashes), np.zeros_like(terms.starts))
        words, unknown_words, content_words = np.empty((3, len(terms)), np.int64)
        stats = VocabularyStats(words, unknown_words, content_words, np.empty(len(terms), np.float32))
        counts = np.zeros(len(self._entries), np.uint32)
        _vectorize(terms.hashes, terms.starts, self.terms.pairs, self._entries, counts, self._weighting, rows, stats)
        used = rows.starts[-1]
        return Bags(terms, SparseRows(rows.values[:used], rows.columns[:used], rows.starts), stats)

    def rows(self, terms: Hashes) -> Rows:
        """One more than each term's column, or 0 if it is unknown."""
        rows = np.empty(len(terms), np.uint32)
        find_all(self._index, terms, rows)
        return rows


@compiled
def _count_words(terms: Hashes, rows: Rows) -> tuple[int, int]:
    words = unknown = 0
    for position in range(len(terms)):
        words += is_word(terms[position])
        unknown += is_word(terms[position]) & (rows[position] == 0)
    return words, unknown


@compiled
def _count_distinct(found: Rows, size: int, entries: Floats, counts: Rows, rows: Rows) -> int:
    """Count each known row of the first `size` found in `counts`, and list those in `rows`, once each.

    `rows` may overlap `found` if it starts no later.
    """
    known, last = ZERO, len(found) - 1
    for position in range(size):
        coming = found[np.uint64(min(position + _LOOK_AHEAD, last))]
        prefetch(entries, 2 * coming)
        prefetch(counts, coming)
        row = rows[known] = found[position]
        known += np.uint64(row != 0)
    distinct = ZERO
    for row in rows[:known]:
        rows[distinct] = row
        distinct += np.uint64(counts[row] == 0)
        counts[row] += np.uint32(1)
    return np.int64(distinct)  # type: ignore[return-value]


@compiled
def _weigh(
    columns: Rows, entries: Floats, counts: Rows, weighting: int, size: float, values: Floats
) -> tuple[int, float]:
    """Turn the rows in `columns` into columns with their values, and leave the counts clear for the next document.

    Returns how many of them are content words, and the sum of their familiarity.
    """
    familiarity, content_words = 0.0, 0
    for position in range(len(columns)):
        row = columns[position]
        count = counts[row]
        frequency = np.float32(count)
        if weighting == _TFIDF:
            frequency = _SUBLINEAR_TF[count] if count < len(_SUBLINEAR_TF) else np.float32(1 + np.log(count))
        value = frequency * entries[row, _IDF]
        counts[row], columns[position], values[position] = 0, row - ONE, value
        size += value * value if weighting == _TFIDF else value
        familiarity += entries[row, _FAMILIARITY]
        content_words += entries[row, _FAMILIARITY] != 0
    scale = np.float32(1 / np.sqrt(size) if weighting == _TFIDF else 1 / size if weighting == _MEAN else 1)
    for position in range(len(columns)):
        values[position] *= scale
    return content_words, familiarity


@compiled
def _vectorize(
    terms: Hashes,
    term_starts: Positions,
    pairs: bool,
    entries: Floats,
    counts: Rows,
    weighting: tuple[int, float],
    rows: SparseRows,
    stats: VocabularyStats,
) -> None:
    """`rows.columns` comes with each term's row. A document's columns are never more than its terms."""
    for row in range(len(term_starts) - 1):
        document, start = terms[term_starts[row] : term_starts[row + 1]], rows.starts[row]
        found = rows.columns[term_starts[row] :]
        words, unknown = _count_words(document[: (len(document) + pairs) >> pairs], found)
        stop = start + _count_distinct(found, len(document), entries, counts, rows.columns[start:])
        content_words, familiarity = _weigh(
            rows.columns[start:stop], entries, counts, weighting[0], weighting[1], rows.values[start:stop]
        )
        rows.starts[row + 1] = stop
        stats.words[row], stats.unknown_words[row], stats.content_words[row] = words, unknown, content_words
        stats.familiarity[row] = (familiarity + unknown * UNFAMILIAR) / max(content_words + unknown, 1)
