"""Fits TF-IDF. The vectors come from the worker's own compiled pass, so training and serving cannot drift apart."""

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_matrix

from schemas.errors import TriagemError
from worker.compiled import Positions
from worker.models.tfidf import Terms, Tfidf
from worker.text.tokens import Tokens

# These bound a model's memory in the worker to about 30 MB, whatever the corpus.
_MAX_TERMS = 300_000
_MAX_WEIGHTS = 6_000_000
_CANDIDATES_PER_TERM = 5


def fit_tfidf(terms: Terms, tokens: Tokens, documents: Positions, classes: int) -> Tfidf:
    limit = min(_MAX_TERMS, _MAX_WEIGHTS // classes)
    candidates, occurrences = np.unique(terms.of(tokens, documents).hashes, return_counts=True)
    if not len(candidates):
        raise TriagemError("the rows hold nothing but stopwords")
    candidates = candidates[_commonest(occurrences, _CANDIDATES_PER_TERM * limit)]
    columns = Tfidf(terms, candidates, np.ones(len(candidates), np.float32)).transform(tokens, documents).columns
    frequencies = np.bincount(columns, minlength=len(candidates))
    kept = _commonest(frequencies, limit)
    idf = 1 + np.log((1 + len(documents)) / (1 + frequencies[kept]))
    return Tfidf(terms, candidates[kept], idf.astype(np.float32))


def _commonest(counts: NDArray[np.integer], limit: int) -> Positions:
    """Commonest first, which keeps the busy rows together in the cache. Terms with equal counts stay or go together."""
    order = np.argsort(-counts, kind="stable")
    if len(order) <= limit:
        return order
    return order[: np.count_nonzero(counts > counts[order[limit]]) or limit]


def feature_matrix(features: Tfidf, tokens: Tokens, documents: Positions) -> csr_matrix:
    rows = features.transform(tokens, documents)
    return csr_matrix((rows.values, rows.columns, rows.starts), shape=(len(documents), len(features.vocabulary)))
