"""What the report says, worked out from a model's validation."""

from typing import NamedTuple

import numpy as np

from trainer.selection.final_fit import FinalModel, ScoredRows
from trainer.selection.scores import ClassScores, calibration_error, class_scores, roc_aucs
from worker.models.explaining import relative_effects

_DECIDING_WORDS = 12
# A larger matrix cannot be read, so its worst cells are listed.
_MOST_MATRIX_CLASSES, _LISTED_CONFUSIONS = 30, 25


class ClassFacts(NamedTuple):
    """`ratio_error` is the class's ratio to the rest as guessed, less the true one."""

    label: str
    scores: ClassScores
    roc_auc: float | None
    ratio_error: float | None


def class_facts(scored: ScoredRows) -> list[ClassFacts]:
    facts = []
    labels, truth, rows = scored.corpus.labels, scored.corpus.memberships, len(scored.corpus)
    scores, areas = (
        class_scores(truth, scored.guesses, labels),
        roc_aucs(scored.corpus.truth, scored.predictions.probabilities),
    )
    unmet = ClassScores(precision=0, recall=0, f1=0, documents=0)
    counts = zip(scored.guesses.getnnz(axis=0).tolist(), truth.getnnz(axis=0).tolist(), strict=True)
    for label, area, (given, due) in zip(labels, areas, counts, strict=True):
        error = given / (rows - given) - due / (rows - due) if rows > max(given, due) else None
        facts.append(ClassFacts(label, scores.get(label, unmet), area, error))
    return facts


def deciding_words(final: FinalModel) -> list[list[str]]:
    """By weight, but a word that is in more documents decides more of them."""
    arrays, names = final.arrays, final.names
    reach = np.log1p(final.fitted.vocabulary.all_frequencies) * [bool(name) for name in names]
    effects = relative_effects(arrays.get("effects", arrays["weights"]), final.corpus.multi_label)
    count, found = min(_DECIDING_WORDS, len(names)), []
    for class_effects in effects.T:
        pulls = class_effects * reach
        top = np.argpartition(-pulls, count - 1)[:count]
        found.append([names[term] for term in top[np.argsort(-pulls[top])] if pulls[term] > 0])
    return found


def confusions(scored: ScoredRows) -> tuple[list[list[int]], list[tuple[str, str, int]]]:
    """The matrix by true class, if it is small enough, or else its commonest mistakes."""
    truth, guesses, labels = scored.corpus.memberships, scored.guesses, scored.corpus.labels
    if scored.corpus.multi_label:
        truth, guesses = truth > guesses, guesses > truth
    counts = (truth.T.astype(np.int64) @ guesses).tocoo()
    if len(labels) <= _MOST_MATRIX_CLASSES and not scored.corpus.multi_label:
        return counts.toarray().tolist(), []
    cells = sorted(zip(counts.data.tolist(), counts.row.tolist(), counts.col.tolist(), strict=True), reverse=True)
    return [], [(labels[due], labels[given], count) for count, due, given in cells if due != given][:_LISTED_CONFUSIONS]


def score_error(scored: ScoredRows) -> float:
    rows, best = np.arange(len(scored.corpus)), scored.predictions.best
    return calibration_error(scored.predictions.probabilities[rows, best], scored.corpus.truth[rows, best])
