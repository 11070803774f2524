"""Scores a task's live bundles on labelled documents, through the worker's own classifier."""

from collections import Counter
from itertools import chain
from pathlib import Path

import numpy as np
from pydantic import BaseModel

from schemas.errors import TriagemError
from schemas.training import EvaluationSettings
from trainer.data.corpus import memberships_of
from trainer.data.examples import Examples, Labels, read_examples
from trainer.files.columns import spelling_key
from trainer.progress import Note
from trainer.selection.scores import ClassScores, answered_classes, calibration_error, class_scores, score
from worker.bundles.live import LiveBundles
from worker.jit.types import Flags, Floats, Positions
from worker.models.answers import OK, STATUSES, Answers
from worker.models.classifier import Classification
from worker.models.decision import NO_GUESS

_LEAST_SCORES = (0, 0.5, 0.6, 0.7, 0.8, 0.9, 0.95, 0.99)


class Cut(BaseModel):
    """If only labels with at least this score were used."""

    least_score: float
    coverage: float
    precision: float | None


class Evaluation(BaseModel):
    """For accuracy and F1 every labelled document counts, by its best guess, and one with no guess is wrong.

    `coverage` is the share whose status is `ok`, and `precision` the share of given labels that are right.
    """

    documents: int
    accuracy: float
    macro_f1: float
    micro_f1: float
    coverage: float
    precision: float | None
    calibration_error: float
    precision_by_coverage: list[Cut]
    languages: dict[str, int]
    statuses: dict[str, int]
    classes: dict[str, ClassScores]


def evaluate(data: Path, settings: EvaluationSettings, note: Note) -> Evaluation:
    classifier = LiveBundles(settings.bundles, [settings.task], min_score=settings.min_score).classifier
    models = classifier.tasks[settings.task]
    if settings.language not in (None, *models):
        raise TriagemError(f"the task {settings.task!r} has no live model for the language {settings.language!r}")
    batches: list[Classification] = []

    def classify(read: Examples) -> None:
        batches.append(classifier.classify(read.texts, [settings.language or stated for stated in read.languages]))
        del read.texts[:], read.languages[:]

    examples = read_examples([data], settings, note, classify)
    decisions = [model.decider.settings for model in models.values()]
    multi_label = any(decision.multi_label for decision in decisions)
    rows = [row for row, labels in enumerate(examples.labels) if labels or multi_label]
    if not rows:
        raise TriagemError(f"no row of {data} has a label")
    nones = {
        spelling_key(decision.none_label) for decision in decisions if decision.multi_label and decision.none_label
    }
    labels = [
        tuple(label for label in examples.labels[row] if not nones or spelling_key(label) not in nones) for row in rows
    ]
    classification = Classification.joined(batches, rows)
    answers, languages = classification.answers[settings.task], classification.languages
    as_in_the_data = {spelling_key(label): label for label in set(chain.from_iterable(labels))}
    choices = [as_in_the_data.get(spelling_key(name), name) for _, name in answers.choices]
    classes = sorted({*as_in_the_data.values(), *choices})
    truth = memberships_of(labels, classes)
    guesses = answered_classes(answers, classes, multi_label)
    documents, scores, right, given = _each_guess(answers, choices, labels)
    cuts = [_cut(least, documents[given], scores[given], right[given], len(rows)) for least in _LEAST_SCORES]
    return Evaluation(
        **score(truth, guesses, multi_label).model_dump(),
        coverage=np.mean(answers.statuses == OK),
        precision=cuts[0].precision,
        calibration_error=calibration_error(scores, right),
        precision_by_coverage=cuts,
        languages=dict(Counter(classifier.detector.codes[at] for at in languages.tolist()).most_common()),
        statuses=dict(Counter(STATUSES[status].value for status in answers.statuses.tolist()).most_common()),
        classes=class_scores(truth, guesses, classes),
    )


def _each_guess(answers: Answers, choices: list[str], labels: list[Labels]) -> tuple[Positions, Floats, Flags, Flags]:
    """Its document, its score, whether it is right, and whether it is a label. A right class's parent is right."""
    documents, ranks = np.nonzero(answers.guesses != NO_GUESS)
    right = [
        choices[guess] in labels[row]
        or any(answers.choices[guess][0].decider.is_above(choices[guess], true_label) for true_label in labels[row])
        for row, guess in zip(documents.tolist(), answers.guesses[documents, ranks].tolist(), strict=True)
    ]
    return documents, answers.scores[documents, ranks], np.array(right, bool), ranks < answers.given[documents]


def _cut(least: float, documents: Positions, scores: Floats, right: Flags, count: int) -> Cut:
    kept = scores >= least
    precision = right[kept].mean() if kept.any() else None
    return Cut(least_score=least, coverage=len(np.unique(documents[kept])) / count, precision=precision)
