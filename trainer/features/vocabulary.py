"""Chooses a model's terms. Vectors come from the worker's own compiled pass, so training and serving cannot differ."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Annotated, Any, Literal

import numpy as np
from numpy.typing import NDArray
from pydantic import BeforeValidator, Field
from scipy.sparse import csr_matrix

from schemas.errors import TriagemError
from schemas.manifest import TextSettings, Weighting
from schemas.options import as_number
from trainer.data.corpus import Corpus
from trainer.data.lexicon import Lexicon, general_frequencies, positions_in
from trainer.hyperparameters import Hyperparameters
from worker.jit.types import Flags, Floats, Hashes, Objects, Positions
from worker.models.arrays import Arrays
from worker.models.bag import UNFAMILIAR, Bags, Vectorizer
from worker.models.model import build_features, build_terms
from worker.models.terms import Terms
from worker.text.alphabet import FIRST_WORD_HASH, LETTER_BITS
from worker.text.tokens import Tokens, tokenize

# These bound a table's memory in the worker to about 30 MB, up to 1,400 classes. Each class needs a few terms.
_MAX_TERMS = 300_000
_MAX_WEIGHTS = 6_000_000
_LEAST_TERMS_A_CLASS = 3
# With less room for each class, the commonest terms would crowd out those that tell it from the others.
_AMPLE_TERMS_A_CLASS = 100
_DISTINCTIVE_SHARE = 0.5
_CANDIDATES_PER_TERM = 5
# Candidates are drawn from this much text, and the rest is read a piece at a time.
_SAMPLED_TOKENS, _PIECE_TOKENS, _PIECE_DOCUMENTS = 8_000_000, 1_000_000, 4096
# What a word's count overstates, on average, its count in as much new text.
_DISCOUNT = 0.7
_RAREST_WORD = 1e-7


class Text(Hyperparameters):
    ngrams: Annotated[Literal[1, 2], BeforeValidator(as_number)] = 1
    stopwords: Literal["drop", "keep"] = "drop"
    negations: Literal["keep", "drop"] = "keep"
    stem: bool = False
    symbols: bool = False
    pivot: float = Field(0, ge=0, le=1000)
    min_df: int = Field(1, ge=1)
    max_terms: int | None = Field(None, ge=1, le=1_000_000)


@dataclass(frozen=True)
class Vocabulary:
    """`frequencies` counts the documents of `corpus` that have each term, and `other_frequencies` further ones."""

    corpus: Corpus
    settings: TextSettings
    arrays: Arrays
    frequencies: Positions
    spellings: Objects
    other_frequencies: Positions | int = 0

    def __len__(self) -> int:
        return len(self.frequencies)

    @property
    def all_frequencies(self) -> Positions:
        return self.frequencies + self.other_frequencies

    @cached_property
    def vectorizer(self) -> Vectorizer:
        return build_features(self.settings, self.arrays)

    @cached_property
    def training_matrix(self) -> csr_matrix:
        return _matrix(self.vectorizer, self.corpus)

    def matrix(self, corpus: Corpus) -> csr_matrix:
        return self.training_matrix if corpus is self.corpus else _matrix(self.vectorizer, corpus)

    def bags(self, corpus: Corpus) -> Iterator[Bags]:
        return _bags(self.vectorizer, corpus)

    def names(self) -> list[str]:
        """The spellings, with those of the pairs."""
        spellings, firsts, seconds = np.append("", self.spellings), *np.zeros((2, len(self) + 1), np.int64)
        for bags in self.bags(self.corpus) if self.settings.ngrams == 2 else ():
            rows, lengths = self.vectorizer.rows(bags.terms.hashes), np.diff(bags.terms.starts)
            words = np.repeat((lengths + 1) // 2, lengths)
            pairs = np.flatnonzero(np.arange(len(rows)) - np.repeat(bags.terms.starts[:-1], lengths) >= words)
            firsts[rows[pairs]], seconds[rows[pairs]] = rows[pairs - words[pairs]], rows[pairs - words[pairs] + 1]
        parts = zip(self.spellings, spellings[firsts[1:]], spellings[seconds[1:]], strict=True)
        return [spelling or (f"{first} {second}" if first and second else "") for spelling, first, second in parts]


def _bags(vectorizer: Vectorizer, corpus: Corpus) -> Iterator[Bags]:
    pieces = corpus.lengths.cumsum() // _PIECE_TOKENS + np.arange(len(corpus)) // _PIECE_DOCUMENTS
    for documents in np.split(corpus.documents, np.flatnonzero(np.diff(pieces)) + 1):
        yield vectorizer.transform(corpus.source.tokens, documents)


def _matrix(vectorizer: Vectorizer, corpus: Corpus) -> csr_matrix:
    """Written into arrays with room for every term, of which only the part that is used takes memory."""
    room = int(corpus.lengths.sum()) * (1 + vectorizer.terms.pairs)
    values, columns, starts = np.empty(room, np.float32), np.empty(room, np.int32), [np.zeros(1, np.int64)]
    for bags in _bags(vectorizer, corpus):
        stretch = slice(starts[-1][-1], starts[-1][-1] + len(bags.vectors.values))
        values[stretch], columns[stretch] = bags.vectors.values, bags.vectors.columns
        starts.append(bags.vectors.starts[1:] + stretch.start)
    used = starts[-1][-1]
    return csr_matrix((values[:used], columns[:used], np.concatenate(starts)), (len(corpus), vectorizer.size))


def _each_alone(terms: Terms, words: Hashes) -> Tokens:
    return terms.of(Tokens(words, np.arange(len(words) + 1)), np.arange(len(words)))


def term_limit(classes: int) -> int:
    return min(_MAX_TERMS, max(_MAX_WEIGHTS // classes, _LEAST_TERMS_A_CLASS * classes))


def _idf(frequencies: Positions, documents: int) -> Floats:
    return (1 + np.log((1 + documents) / (1 + frequencies))).astype(np.float32)


def fit_vocabulary(
    corpus: Corpus, text: Text, weighting: Weighting = "tfidf", general: Lexicon | None = None
) -> Vocabulary:
    """With `general`, that lexicon's general words are terms too, although the corpus may lack them."""
    lexicon, tokens = general or corpus.lexicon, corpus.source.tokens
    dropped = lexicon.stopwords.words + lexicon.stopwords.negations * (text.negations == "drop")
    settings = TextSettings(
        stopwords=dropped * (text.stopwords == "drop"),
        ngrams=text.ngrams,
        symbols=text.symbols,
        weighting=weighting,
        pivot=text.pivot,
        ignored_headers=list(corpus.source.ignored_headers),
    )
    sample = corpus.documents[:: corpus.lengths.sum() // _SAMPLED_TOKENS + 1]
    arrays = Arrays(_stems(lexicon, Terms.without([], 1).of(tokens, sample).hashes) if text.stem else {})
    terms, classes = build_terms(settings, arrays), len(corpus.labels)
    limit = text.max_terms or term_limit(classes)
    crowded = limit < _AMPLE_TERMS_A_CLASS * classes

    candidates, occurrences = np.unique(terms.of(tokens, sample).hashes, return_counts=True)
    candidates = candidates[_commonest(occurrences, _CANDIDATES_PER_TERM * (_MAX_TERMS if crowded else limit))]
    counter = Vectorizer(terms, candidates, np.ones(len(candidates), np.float32))
    counts = np.zeros(len(candidates), np.int64)
    for bags in _bags(counter, corpus):
        np.add.at(counts, bags.vectors.columns, 1)
    candidates, counts = candidates[counts >= text.min_df], counts[counts >= text.min_df]
    if not len(candidates):
        cause = f"no term is in {text.min_df} rows: lower min_df" if len(occurrences) else ""
        raise TriagemError(cause or "the rows hold nothing but stopwords")

    others = _each_alone(terms, lexicon.general.hashes[: None if general else 0]).hashes
    others = others[np.sort(np.unique(others, return_index=True)[1])]
    if crowded and len(candidates) > limit:
        kept = _distinctive(Vectorizer(terms, candidates, np.ones(len(candidates), np.float32)), corpus, counts, limit)
    else:
        kept = _commonest(counts, limit - min(len(others), limit // 4))
    others = others[~np.isin(others, candidates[kept])][: limit - len(kept)]
    vocabulary, frequencies = np.append(candidates[kept], others), np.pad(counts[kept], (0, len(others)))
    if text.stem:
        useful = np.isin(arrays["stems"], vocabulary)
        arrays.update(forms=arrays["forms"][useful], stems=arrays["stems"][useful])
    idf = _idf(frequencies, len(corpus)) if weighting == "tfidf" else np.ones(len(vocabulary), np.float32)
    arrays.update(vocabulary=vocabulary, idf=idf)
    fitted = Vocabulary(corpus, settings, arrays, frequencies, lexicon.spellings(vocabulary, text.stem))
    arrays["familiarity"] = _familiarity(fitted, lexicon)
    return fitted


def merged(first: Vocabulary, second: Vocabulary) -> Vocabulary:
    """`first` with the terms of `second` too, and IDF from the documents of both. They must agree on stemming."""
    new = ~np.isin(second.arrays["vocabulary"], first.arrays["vocabulary"])
    terms = np.append(first.arrays["vocabulary"], second.arrays["vocabulary"][new])
    frequencies = np.pad(first.frequencies, (0, int(new.sum())))
    others = np.append(second.frequencies, 0)[positions_in(second.arrays["vocabulary"], terms)]
    order = _commonest(frequencies + others, len(terms))
    idf = _idf(frequencies + others, len(first.corpus) + len(second.corpus))
    arrays = Arrays(vocabulary=terms[order], idf=idf[order])
    if "forms" in first.arrays:
        forms, stems = (np.append(first.arrays[name], second.arrays[name]) for name in ("forms", "stems"))
        distinct = np.unique(forms, return_index=True)[1]
        arrays.update(forms=forms[distinct], stems=stems[distinct])
    spellings = np.append(first.spellings, second.spellings[new])[order]
    both = Vocabulary(first.corpus, first.settings, arrays, frequencies[order], spellings, others[order])
    # `second` counts no stopwords or pairs, which does not make them rare.
    uncounted = ~content_word_mask(both, first.corpus.lexicon) & (others[order] == 0) & (order < len(first))
    arrays["idf"][uncounted] = first.arrays["idf"][order[uncounted]]
    arrays["familiarity"] = _familiarity(both, first.corpus.lexicon)
    return both


def _stems(lexicon: Lexicon, seen: Hashes) -> dict[str, NDArray[Any]]:
    """Not for words that only held-out rows have: a worker would not know them either."""
    forms = lexicon.words.hashes
    known = (np.arange(len(forms)) < len(lexicon.general.hashes)) | np.isin(forms, np.unique(seen))
    changed = known & (lexicon.stems != forms)
    return {"forms": forms[changed], "stems": lexicon.stems[changed]}


def _commonest(counts: NDArray[np.integer], limit: int) -> Positions:
    """Commonest first, which keeps the busy rows together in the cache. Terms with equal counts stay or go together."""
    order = np.argsort(-counts, kind="stable")
    if len(order) <= limit:
        return order
    return order[: np.count_nonzero(counts > counts[order[limit]]) or limit]


def _distinctive(counter: Vectorizer, corpus: Corpus, counts: Positions, limit: int) -> Positions:
    """The classes take turns to name their best term: one in many of their rows and few others. Common ones fill up."""
    present = _matrix(counter, corpus)
    present.data[:] = 1
    inside = (corpus.memberships.T.astype(np.float32) @ present).tocsr().tocoo()
    # Precision times recall, within a class.
    best_first = np.lexsort((-((inside.data - _DISCOUNT) ** 2) / counts[inside.col], inside.row))
    turns = np.arange(inside.nnz) - np.searchsorted(inside.row, inside.row)
    named = inside.col[best_first][np.argsort(turns, kind="stable")]
    chosen = named[np.sort(np.unique(named, return_index=True)[1])][: int(limit * _DISTINCTIVE_SHARE)]
    commonest = _commonest(counts, len(counts))
    is_kept = np.isin(commonest, chosen)
    is_kept[np.flatnonzero(~is_kept)[: limit - len(chosen)]] = True
    kept: Positions = commonest[is_kept]
    return kept


def content_word_mask(vocabulary: Vocabulary, lexicon: Lexicon) -> Flags:
    """Words, but for stopwords, numbers and symbols."""
    hashes = vocabulary.arrays["vocabulary"]
    words = (vocabulary.spellings != "") & (hashes & LETTER_BITS != 0) & (hashes >= FIRST_WORD_HASH)
    content_words: Flags = words & ~np.isin(hashes, tokenize(lexicon.stopwords.words).hashes)
    return content_words


def _familiarity(vocabulary: Vocabulary, lexicon: Lexicon) -> Floats:
    """The log of how much likelier each word is in an even mix of this data and general text than in the latter."""
    words, frequencies = general_frequencies(lexicon.languages)
    content = ~np.isin(words, tokenize(lexicon.stopwords.words).hashes)
    vectorizer = build_features(vocabulary.settings, vocabulary.arrays)
    terms = _each_alone(vectorizer.terms, words[content])
    shares = frequencies[content][np.diff(terms.starts) > 0] / frequencies[content].sum()
    in_general = np.bincount(vectorizer.rows(terms.hashes), shares, len(vocabulary) + 1)[1:] + _RAREST_WORD
    content_words = content_word_mask(vocabulary, lexicon)
    counts = vocabulary.all_frequencies
    here = np.maximum(counts - _DISCOUNT, 0) / max(counts[content_words].sum(), 1)
    familiarity: Floats = (content_words * (UNFAMILIAR + np.log1p(here / in_general))).astype(np.float32)
    return familiarity
