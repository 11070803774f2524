"""scikit-learn's linear models, one class against the rest. With their features' vectors they fold into one table."""

import warnings
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from pydantic import Field
from scipy.sparse import csr_matrix, issparse
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import LogisticRegression
from sklearn.naive_bayes import ComplementNB, MultinomialNB
from sklearn.svm import LinearSVC

from schemas.errors import TriagemError
from schemas.manifest import HeadSettings
from trainer.features.vectors import TermVectors
from trainer.heads.balancing import Balancing, Rows
from trainer.heads.head import FittedModel, Head
from worker.jit.types import Flags
from worker.models.arrays import Arrays


class _Solved(NamedTuple):
    weights: NDArray[np.floating]
    bias: Any


class _Linear(Head):
    def fit(self, vectors: TermVectors, balancing: Balancing, seed: int) -> FittedModel:
        corpus = vectors.vocabulary.corpus
        rows = balancing.balanced(vectors.matrix(corpus), corpus, seed)
        with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
            weights, bias = self._solve(rows, corpus.multi_label, seed)
        table = weights if vectors.projection is None else vectors.projection @ weights
        arrays = Arrays(weights=np.ascontiguousarray(table, np.float32), bias=np.array(bias, np.float32))
        return FittedModel(vectors.vocabulary, HeadSettings(), arrays)

    def _solve(self, rows: Rows, multi_label: bool, seed: int) -> _Solved:
        members = rows.memberships.tocsc()
        binary = members.shape[1] == 2 and not multi_label
        labels = [1] if binary else range(members.shape[1])
        rows = rows._replace(inputs=_in_doubles(rows.inputs))
        solved = [self._one_class(rows, members[:, label].toarray().ravel(), seed) for label in labels]
        signs = [(-1, solved[0]), (1, solved[0])] if binary else [(1, solution) for solution in solved]
        return _Solved(
            np.stack([sign * solution.weights.astype(np.float32) for sign, solution in signs], axis=1),
            [sign * solution.bias for sign, solution in signs],
        )

    def _one_class(self, rows: Rows, is_member: Flags, seed: int) -> _Solved:
        if is_member.all() or not is_member.any():  # A fold can lack a tiny class.
            return _Solved(np.zeros(rows.inputs.shape[1]), 1 if is_member.any() else -1)
        return self._separate(rows, is_member, seed)

    def _separate(self, rows: Rows, is_member: Flags, seed: int) -> _Solved:
        raise NotImplementedError


def _in_doubles(inputs: Any) -> Any:
    """Once for all classes, and without copying the indices."""
    if issparse(inputs):
        return csr_matrix((inputs.data.astype(np.float64), inputs.indices, inputs.indptr), inputs.shape)
    return inputs.astype(np.float64)


class _Discriminative(_Linear):
    c: float = Field(1, gt=0, le=1e6, description="Less regularises more.")
    nb_weighting: bool = Field(False, description="Scale each term by how much it favours one side in naive Bayes.")

    def _estimator(self, seed: int) -> Any:
        raise NotImplementedError

    def _separate(self, rows: Rows, is_member: Flags, seed: int) -> _Solved:
        if not self.nb_weighting:
            estimator = self._estimator(seed).fit(rows.inputs, is_member, rows.weights)
            return _Solved(estimator.coef_[0], estimator.intercept_[0])
        if not issparse(rows.inputs):
            raise TriagemError("nb_weighting needs terms as features, not word vectors")
        size = rows.inputs.shape[1]
        inside, outside = np.ones((2, size))
        of_member = np.repeat(is_member, np.diff(rows.inputs.indptr))
        np.add.at(inside, rows.inputs.indices[of_member], 1.0)
        np.add.at(outside, rows.inputs.indices[~of_member], 1.0)
        seen = inside + outside > 2
        scales = np.sqrt(np.abs(np.log(inside / inside[seen].sum() / (outside / outside[seen].sum()))))
        values = scales[rows.inputs.indices]
        values *= rows.inputs.data
        scaled = csr_matrix((values, rows.inputs.indices, rows.inputs.indptr), rows.inputs.shape)
        estimator = self._estimator(seed).fit(scaled, is_member, rows.weights)
        return _Solved(estimator.coef_[0] * scales, estimator.intercept_[0])


class Svm(_Discriminative):
    def _estimator(self, seed: int) -> Any:
        return LinearSVC(C=self.c, dual=True, tol=0.1, max_iter=200, random_state=seed)


class Logistic(_Discriminative):
    def _estimator(self, seed: int) -> Any:
        return LogisticRegression(C=self.c, solver="liblinear", dual=True, tol=0.1, random_state=seed)


class NaiveBayes(_Linear):
    alpha: float = Field(1, gt=0, le=1e6, description="Smoothing.")
    complement: bool = Field(False, description="Score a class by how unlike all the others a document is.")

    def _solve(self, rows: Rows, multi_label: bool, seed: int) -> _Solved:
        # Terms that no row has are left out, or smoothing would give them to the smallest class.
        seen = np.flatnonzero(rows.inputs.getnnz(axis=0))
        inputs, classes = (
            rows.inputs[:, seen] if len(seen) < rows.inputs.shape[1] else rows.inputs,
            rows.memberships.shape[1],
        )
        if multi_label:
            weights, bias = super()._solve(rows._replace(inputs=inputs), multi_label, seed)
        else:
            estimator = (ComplementNB if self.complement else MultinomialNB)(alpha=self.alpha)
            # A class that a fold lacks gets a tiny prior in place of the logarithm of zero.
            estimator.class_prior = (rows.memberships.T @ _or_ones(rows) + 1e-9) / _or_ones(rows).sum()
            estimator.partial_fit(_in_doubles(inputs), rows.memberships.indices, np.arange(classes), rows.weights)
            # What all classes share changes no probability, and would swamp float32.
            weights = (estimator.feature_log_prob_ - estimator.feature_log_prob_.mean(axis=0)).T
            bias = estimator.class_log_prior_ * (not self.complement)
        table = np.zeros((rows.inputs.shape[1], classes), np.float32)
        table[seen] = weights
        return _Solved(table, bias)

    def _separate(self, rows: Rows, is_member: Flags, seed: int) -> _Solved:
        estimator = MultinomialNB(alpha=self.alpha).fit(rows.inputs, is_member, rows.weights)
        weights, bias = np.diff(estimator.feature_log_prob_, axis=0)[0], np.diff(estimator.class_log_prior_)[0]
        return _Solved(weights, bias)


def _or_ones(rows: Rows) -> NDArray[np.float64]:
    return np.ones(rows.memberships.shape[0]) if rows.weights is None else rows.weights
