"""Scores a task's live bundles on labelled documents, through the worker's own classifier."""

from collections import Counter
from pathlib import Path

import numpy as np
from pydantic import BaseModel
from sklearn.metrics import precision_recall_fscore_support

from schemas.errors import TriagemError
from schemas.events import Status
from schemas.settings import EvaluationSettings
from trainer.examples import read_examples
from worker.bundles.live import LiveBundles
from worker.models.classifier import STATUSES


class ClassScores(BaseModel):
    precision: float
    recall: float
    f1: float
    documents: int


class Evaluation(BaseModel):
    """Every labelled document counts, by its best guess. One with no guess is wrong."""

    documents: int
    unlabelled: int
    accuracy: float
    macro_f1: float
    micro_f1: float
    coverage: float
    languages: dict[str, int]
    statuses: dict[str, int]
    classes: dict[str, ClassScores]


def evaluate(data: Path, settings: EvaluationSettings) -> Evaluation:
    classifier = LiveBundles(settings.bundles, [settings.task]).classifier
    if settings.language not in (None, *classifier.tasks[settings.task]):
        raise TriagemError(f"the task {settings.task!r} has no live model for the language {settings.language!r}")
    examples = read_examples([data], settings, settings.label_field)
    verdicts = classifier.classify(examples.texts, settings.language)
    answers = verdicts.answers[settings.task]
    guesses = [guess or "" for guess in answers.best_guesses()]
    names = sorted({*examples.labels, *guesses} - {""})
    precision, recall, f1, support = precision_recall_fscore_support(
        examples.labels, guesses, labels=names, zero_division=0
    )
    accuracy = np.mean([guess == label for guess, label in zip(guesses, examples.labels, strict=True)])
    statuses = Counter(STATUSES[status].value for status in answers.statuses.tolist())
    return Evaluation(
        documents=len(guesses),
        unlabelled=examples.unlabelled,
        accuracy=accuracy,
        macro_f1=f1.mean(),
        # With one label a document, and no guess counted as a wrong one, the two are the same.
        micro_f1=accuracy,
        coverage=statuses[Status.OK] / len(guesses),
        languages=dict(
            Counter(classifier.detector.codes[found] for found in verdicts.languages.tolist()).most_common()
        ),
        statuses=dict(statuses.most_common()),
        classes={
            name: ClassScores(precision=precision[at], recall=recall[at], f1=f1[at], documents=support[at])
            for at, name in enumerate(names)
        },
    )
