"""Counts a classifier's classification. The Python work for a batch depends on the bundles, and not on its size."""

from collections.abc import Iterable, Mapping, Sequence
from itertools import product
from typing import Any

import numpy as np
from numpy.typing import NDArray
from prometheus_client import Counter

from worker.jit.types import Positions
from worker.models.answers import STATUSES, Answers
from worker.models.classifier import Classification, Classifier
from worker.models.decision import are_labels
from worker.models.model import Model
from worker.ops.metrics import Metrics

# Stands for every language that a task has no model for.
_OTHER = "other"


class Series:
    """Some of a counter's series, by position. All exist from the start, so that a rate sees their first step."""

    def __init__(self, counter: Counter, labels: Iterable[Sequence[str]]) -> None:
        self._series = [counter.labels(*values) for values in labels]

    def count(self, positions: Positions, weights: NDArray[Any] | None = None) -> None:
        """Positions past the last series are left out."""
        totals = np.bincount(positions, weights)[: len(self._series)]
        found = np.flatnonzero(totals)
        for position, total in zip(found.tolist(), totals[found].tolist(), strict=True):
            self._series[position].inc(total)


def model_positions(codes: Sequence[str], models: Mapping[str, Model]) -> Positions:
    """For each of the detector's languages, its model's position, or one past the last."""
    languages = list(models)
    return np.array([languages.index(code) if code in models else len(models) for code in codes])


class _TaskMeter:
    def __init__(self, metrics: Metrics, classifier: Classifier, task: str) -> None:
        models = classifier.tasks[task]
        self._models = model_positions(classifier.detector.codes, models)
        self._statuses = Series(metrics.answers, product([task], [*models, _OTHER], STATUSES))
        self._labels = Series(
            metrics.labels, ((task, code, name) for code in models for name in models[code].decider.names)
        )
        self._words, self._unknown_words, self._confidence = (
            Series(counter, product([task], models))
            for counter in (metrics.words, metrics.unknown_words, metrics.confidence)
        )

    def count(self, languages: Positions, answers: Answers) -> None:
        models = self._models[languages]
        self._statuses.count(models * len(STATUSES) + answers.statuses)
        self._labels.count(answers.guesses[are_labels(answers.guesses, answers.given)])
        self._words.count(models, answers.words)
        self._unknown_words.count(models, answers.unknown_words)
        self._confidence.count(models, answers.scores[:, 0])


class AnswerMeter:
    def __init__(self, metrics: Metrics, classifier: Classifier) -> None:
        self.classifier = classifier
        self._documents = Series(metrics.documents, zip(classifier.detector.codes))
        self._tasks = {task: _TaskMeter(metrics, classifier, task) for task in classifier.tasks}

    def count(self, classification: Classification) -> None:
        self._documents.count(classification.languages)
        for task, meter in self._tasks.items():
            meter.count(classification.languages, classification.answers[task])
