"""TF-IDF with pieces of words beside it, so that a form that training never saw still gets weights."""

import numpy as np
from scipy.sparse import csr_matrix, diags, hstack, identity
from sklearn.preprocessing import normalize

from trainer.data.corpus import Corpus
from trainer.features.vectors import Features, TermVectors
from trainer.features.vocabulary import Text, Vocabulary, fit_vocabulary
from worker.jit.types import Objects

_SIZES = (3, 4, 5)
_LONGEST_WORD = 24
_BUCKET_BITS = 22
_MIXER = np.uint64(0x9E3779B97F4A7C15)


class Tfidf(Features):
    subwords: bool = False

    def vocabulary(self, corpus: Corpus, text: Text) -> Vocabulary:
        return fit_vocabulary(corpus, text, general=corpus.lexicon if self.subwords else None)

    def fit(self, vocabulary: Vocabulary, seed: int) -> TermVectors:
        if not self.subwords:
            return TermVectors(vocabulary)
        pieces, documents = _pieces(vocabulary.spellings), len(vocabulary.corpus)
        # Summing over words counts a document twice if two of its words share a piece, which is near enough.
        frequencies = np.minimum(pieces.T @ vocabulary.frequencies, documents)
        seen = np.flatnonzero(frequencies)
        weighted = pieces[:, seen] @ diags(1 + np.log((1 + documents) / (1 + frequencies[seen])))
        scaled = TermVectors(vocabulary, normalize(weighted) if len(seen) else weighted).scaled().projection
        return TermVectors(vocabulary, hstack([identity(len(vocabulary)), scaled], "csr", np.float32)).scaled()


def _pieces(spellings: Objects) -> csr_matrix:
    """Which runs of letters each word has, counting its two ends as letters. Runs are hashed to columns."""
    words = np.flatnonzero(spellings != "")
    marked = np.array([f"<{word}>" for word in spellings[words]], f"U{_LONGEST_WORD}")
    letters = marked.view(np.uint32).reshape(len(words), _LONGEST_WORD)
    runs, rows, columns = np.zeros(letters.shape, np.uint64), [], []
    for size in range(1, max(_SIZES) + 1):
        last = letters[:, size - 1 :]
        runs = (runs[:, : last.shape[1]] + last) * _MIXER
        if size in _SIZES:
            rows.append(words[np.nonzero(last)[0]])
            columns.append(runs[last != 0] >> np.uint64(64 - _BUCKET_BITS))
    places = np.concatenate(rows), np.concatenate(columns).astype(np.int32)
    return csr_matrix((np.ones(len(places[0]), np.float32), places), shape=(len(spellings), 1 << _BUCKET_BITS))
