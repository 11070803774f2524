"""Scores guesses against the truth. Both are matrices with a row for each document and a column for each class."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray
from pydantic import BaseModel
from scipy.sparse import csr_matrix
from sklearn.metrics import f1_score, precision_recall_fscore_support, roc_auc_score

from schemas.manifest import Scores
from trainer.data.corpus import memberships_of
from trainer.files.columns import spelling_key
from worker.jit.types import Flags, Positions
from worker.models.answers import Answers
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


def answered_classes(answers: Answers, classes: Sequence[str], multi_label: bool) -> csr_matrix:
    """The guesses of stored models, which may spell their labels otherwise, as a column for each of `classes`."""
    known, spellings = set(classes), {spelling_key(name): name for name in classes}
    names = [(name if name in known else spellings.get(spelling_key(name), name),) for _, name in answers.choices]
    return guess_matrix(answers.guesses, answers.best, len(names), multi_label) @ memberships_of(names, classes)


def right_rows(truth: csr_matrix, guesses: csr_matrix, multi_label: bool) -> Flags:
    """One guess is right if it is among the row's labels. Several must be just those."""
    right: Flags = (truth != guesses).getnnz(axis=1) == 0 if multi_label else truth.multiply(guesses).getnnz(axis=1) > 0
    return right


def score(truth: csr_matrix, guesses: csr_matrix, multi_label: bool) -> Scores:
    """Macro F1 is over the classes that occur, as the truth or as a guess."""
    accuracy = float(right_rows(truth, guesses, multi_label).mean())
    if not (met := _classes_met(truth, guesses)).size:
        return Scores(documents=truth.shape[0], accuracy=accuracy, macro_f1=accuracy, micro_f1=accuracy)
    # Unlike in scikit-learn's micro F1, a single-label document that gets no guess is as wrong as any.
    attempts = guesses.nnz if multi_label else truth.shape[0]
    return Scores(
        documents=truth.shape[0],
        accuracy=accuracy,
        macro_f1=f1_score(truth, guesses, labels=met, average="macro"),
        micro_f1=2 * truth.multiply(guesses).nnz / (attempts + truth.nnz),
    )


def _classes_met(truth: csr_matrix, guesses: csr_matrix) -> Positions:
    return np.union1d(truth.indices, guesses.indices)


def class_scores(truth: csr_matrix, guesses: csr_matrix, labels: Sequence[str]) -> dict[str, ClassScores]:
    columns = np.transpose(precision_recall_fscore_support(truth, guesses, zero_division=0))
    return {
        labels[number]: ClassScores(**dict(zip(ClassScores.model_fields, columns[number], strict=True)))
        for number in _classes_met(truth, guesses)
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
    return [
        float(roc_auc_score(is_member, scores)) if is_member.any() and not is_member.all() else None
        for is_member, scores in zip(truth.T, probabilities.T, strict=True)
    ]
