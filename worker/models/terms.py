"""Tokens to terms: what is dropped, what stands for its stem, and pairs."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from worker.jit.compiling import compiled
from worker.jit.intrinsics import choose
from worker.jit.types import ZERO, Hashes, Positions, Rows
from worker.models.index import HashIndex, build_index, find_all
from worker.text.alphabet import FIRST_WORD_HASH
from worker.text.tokens import Tokens, tokenize

# Both are part of the bundle format. The rotation keeps a pair's hash from being that of a word.
_PAIR_MIXER = np.uint64(0x9FB21C651E98DF25)
_ROTATION = np.uint64(32)
_NONE = np.empty(0, np.uint64)


class Terms(NamedTuple):
    """A document's terms are the tokens that are kept and then, with `pairs`, each two of those in a row."""

    replaced: HashIndex
    replacements: Hashes
    least_kept: np.uint64
    pairs: bool
    replaces: bool

    @classmethod
    def without(
        cls, stopwords: Sequence[str], ngrams: int, symbols: bool = False, forms: Hashes = _NONE, stems: Hashes = _NONE
    ) -> Terms:
        """Each of `forms` reads as its stem. A stopword reads as zero, which is never kept."""
        if forms.shape != stems.shape:
            raise ValueError("the forms and their stems differ in number")
        dropped = tokenize(stopwords).hashes
        keys, first = np.unique(np.concatenate([dropped, forms]), return_index=True)
        distinct, rows = np.unique(np.concatenate([np.zeros_like(dropped), stems])[first], return_inverse=True)
        least_kept = np.uint64(1) if symbols else FIRST_WORD_HASH
        return cls(build_index(keys, rows + 1), np.append(ZERO, distinct), least_kept, ngrams == 2, len(keys) > 0)

    def of(self, tokens: Tokens, documents: Positions) -> Tokens:
        lengths = tokens.lengths(documents)
        terms = np.empty(lengths.sum() * (1 + self.pairs), np.uint64)
        rows = np.zeros(lengths.max(initial=0), np.uint32)
        starts = np.zeros(len(documents) + 1, np.int64)
        _list_terms(tokens.hashes, tokens.starts, documents, self, rows, terms, starts)
        return Tokens(terms[: starts[-1]], starts)


@compiled
def _pair_hash(first: np.uint64, second: np.uint64) -> np.uint64:
    mixed = first * _PAIR_MIXER
    return (mixed << _ROTATION | mixed >> _ROTATION) + second


@compiled
def _keep(tokens: Hashes, rules: Terms, rows: Rows, kept: Hashes) -> int:
    """With nothing to replace, nothing is looked up, so `rows` must come as zeros."""
    replacements, least_kept, count = rules.replacements, rules.least_kept, ZERO
    find_all(rules.replaced, tokens[: len(tokens) * rules.replaces], rows)
    for position in range(len(tokens)):
        term = replacements[rows[position]] + choose(rows[position] == 0, tokens[position], ZERO)
        kept[count] = term
        count += np.uint64(term >= least_kept)
    return np.int64(count)  # type: ignore[return-value]


@compiled
def _list_terms(
    tokens: Hashes,
    token_starts: Positions,
    documents: Positions,
    rules: Terms,
    rows: Rows,
    terms: Hashes,
    term_starts: Positions,
) -> None:
    for row, document in enumerate(documents):
        listed = terms[term_starts[row] :]
        kept = _keep(tokens[token_starts[document] : token_starts[document + 1]], rules, rows, listed)
        pairs = listed[kept : kept + max(kept - 1, 0) * rules.pairs]
        for first in range(len(pairs)):
            pairs[first] = _pair_hash(listed[first], listed[first + 1])
        term_starts[row + 1] = term_starts[row] + kept + len(pairs)
