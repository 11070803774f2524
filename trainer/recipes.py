"""The models that can be trained."""

import warnings
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
from scipy.sparse import csr_matrix
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import LogisticRegression
from sklearn.svm import LinearSVC

from schemas.errors import TriagemError
from trainer.corpus import Corpus
from trainer.features import feature_matrix, fit_tfidf
from worker.compiled import Floats, Positions
from worker.models.tfidf import Terms, Tfidf

AUTO = "auto"

_ESTIMATORS: dict[str, Callable[[int], Any]] = {
    "tfidf-svm": lambda seed: LinearSVC(C=1, dual=True, tol=0.01, random_state=seed),
    "tfidf-logreg": lambda seed: LogisticRegression(C=30, solver="liblinear", dual=True, tol=0.1, random_state=seed),
}


@dataclass(frozen=True)
class Fitted:
    """A model whose margins are not yet calibrated."""

    features: Tfidf
    weights: Floats
    bias: Floats

    def margins(self, corpus: Corpus, rows: Positions) -> Floats:
        margins: Floats = feature_matrix(self.features, corpus.tokens, corpus.documents[rows]) @ self.weights
        return margins + self.bias


@dataclass(frozen=True)
class Recipe:
    name: str
    ngrams: Literal[1, 2]
    seed: int

    def fit(self, corpus: Corpus, rows: Positions) -> Fitted:
        documents, classes = corpus.documents[rows], len(corpus.labels)
        terms = Terms.without(corpus.stopwords, self.ngrams)
        features = fit_tfidf(terms, corpus.tokens, documents, classes)
        matrix = feature_matrix(features, corpus.tokens, documents).astype(np.float64)
        if classes == 2:
            weights, bias = self._one_against_rest(matrix, corpus.targets[rows] == 1)
            return Fitted(features, np.stack([-weights, weights], axis=1), np.array([-bias, bias], np.float32))
        columns, biases = zip(
            *(self._one_against_rest(matrix, corpus.targets[rows] == label) for label in range(classes)), strict=True
        )
        return Fitted(features, np.stack(columns, axis=1), np.array(biases, np.float32))

    def _one_against_rest(self, matrix: csr_matrix, is_member: np.ndarray) -> tuple[Floats, float]:
        if is_member.all() or not is_member.any():  # A fold can lack a tiny class.
            return np.zeros(matrix.shape[1], np.float32), 1 if is_member.any() else -1
        with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
            estimator = _ESTIMATORS[self.name](self.seed).fit(matrix, is_member)
        return estimator.coef_[0].astype(np.float32), estimator.intercept_[0]


def candidates(model: str, ngrams: Literal[1, 2] | None, seed: int) -> list[Recipe]:
    """The recipes that validation chooses among, cheapest to serve first."""
    if model != AUTO and model not in _ESTIMATORS:
        raise TriagemError(f"there is no model {model!r}; choose {', '.join([AUTO, *_ESTIMATORS])}")
    sizes: list[Literal[1, 2]] = [ngrams] if ngrams else [1, 2]
    return [Recipe(name, size, seed) for size in sizes for name in _ESTIMATORS if model in (AUTO, name)]
