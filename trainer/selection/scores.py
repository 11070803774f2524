"""Scores guesses against the truth. Both are matrices with a row for each document and a column for each class."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray
from pydantic import BaseModel
from scipy.sparse import csr_matrix

from schemas.manifest import Scores
from worker.jit.types import Flags, Positions
from worker.models.decision import NO_GUESS


class ClassScores(BaseModel):
    precision: float
    recall: float
    f1: float
    documents: int


def best_guesses(margins: NDArray[Any], multi_label: bool) -> csr_matrix:
    """The likeliest class. In a multi-label task, with every other that is more likely than not."""
    shape, rows = margins.shape, np.arange(len(margins) + 1)
    best = csr_matrix((np.ones(len(margins), bool), margins.argmax(axis=1), rows), shape)
    return best + csr_matrix(margins > 0) if multi_label else best


def guess_matrix(guesses: Positions, best: Positions, classes: int, multi_label: bool) -> csr_matrix:
    """What the model holds most likely, whether or not it is sure. The guesses must have no alternatives."""
    chosen = guesses if multi_label else best[:, None]
    rows, ranks = np.nonzero(chosen != NO_GUESS)
    return csr_matrix((np.ones(len(rows), bool), (rows, chosen[rows, ranks])), shape=(len(best), classes))


def right_rows(truth: csr_matrix, guesses: csr_matrix, multi_label: bool) -> Flags:
    """One guess is right if it is among the row's labels. Several must be just those."""
    right: Flags = (truth != guesses).getnnz(axis=1) == 0 if multi_label else truth.multiply(guesses).getnnz(axis=1) > 0
    return right


def _counts(truth: csr_matrix, guesses: csr_matrix) -> tuple[NDArray[np.int64], ...]:
    return tuple(matrix.getnnz(axis=0) for matrix in (truth.multiply(guesses), guesses, truth))


def score(truth: csr_matrix, guesses: csr_matrix, multi_label: bool) -> Scores:
    right, given, due = _counts(truth, guesses)
    met = given + due > 0
    accuracy = float(right_rows(truth, guesses, multi_label).mean())
    # With one label a document, one that gets no guess is as wrong as any.
    attempts = given.sum() if multi_label else truth.shape[0]
    return Scores(
        documents=truth.shape[0],
        accuracy=accuracy,
        macro_f1=np.mean(2 * right[met] / (given + due)[met]) if met.any() else accuracy,
        micro_f1=2 * right.sum() / (attempts + due.sum()) if met.any() else accuracy,
    )


def class_scores(truth: csr_matrix, guesses: csr_matrix, labels: Sequence[str]) -> dict[str, ClassScores]:
    return {
        label: ClassScores(
            precision=right / (given or 1), recall=right / (due or 1), f1=2 * right / (given + due), documents=due
        )
        for label, right, given, due in zip(labels, *_counts(truth, guesses), strict=True)
        if given + due
    }


def selection_score(scores: Scores) -> float:
    """What validation makes as high as it can. With one label a row, micro F1 is the accuracy."""
    return ((scores.accuracy if scores.micro_f1 is None else scores.micro_f1) + scores.macro_f1) / 2


def calibration_error(confidences: NDArray[Any], right: Flags) -> float:
    """The mean gap between score and accuracy, over ten equal ranges of score."""
    bins = np.minimum(confidences * 10, 9).astype(np.int64)
    return float(np.abs(np.bincount(bins, confidences - right)).sum() / max(len(right), 1))


def roc_aucs(truth: Flags, probabilities: NDArray[Any]) -> list[float | None]:
    """Each class against the rest. None where either side has no row."""
    from sklearn.metrics import roc_auc_score  # It takes a second to import, and `evaluate` has no use for it.

    return [
        float(roc_auc_score(own, scores)) if own.any() and not own.all() else None
        for own, scores in zip(truth.T, probabilities.T, strict=True)
    ]
