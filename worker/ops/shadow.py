"""Has a candidate answer a share of the documents after their events are delivered, and counts how it differs."""

import logging
import time
from itertools import product

import numpy as np
from numpy.typing import NDArray

from worker.bundles.live import Candidate
from worker.models.answers import Answers
from worker.models.decision import NO_GUESS, are_labels
from worker.ops.answers import Series, model_positions
from worker.ops.metrics import Metrics
from worker.ops.pacing import Pacer
from worker.records.batch import LabelledBatch

# The same labels, or none from either; other labels; labels only from the candidate; only from the live model.
RESULTS = ("same", "different", "gained", "lost")
# However slow a candidate is, it gets a fifth of the worker's time at most.
_REST_FACTOR = 4
_REPORT_SECONDS = 60

log = logging.getLogger(__name__)


class ShadowScorer:
    def __init__(self, metrics: Metrics, candidate: Candidate, assumed: str | None, most: int) -> None:
        self.candidate = candidate
        ((self._task, models),) = candidate.classifier.tasks.items()
        self._assumed = assumed
        self._models = model_positions(candidate.classifier.detector.codes, models)
        self._results = Series(metrics.shadow, product([self._task], models, RESULTS))
        self._pacer = Pacer(most)
        self._chance = np.random.default_rng()
        self._same = self._scored = 0
        self._rests_until = 0.0
        self._next_report = time.monotonic() + _REPORT_SECONDS / 6
        self.failure: str | None = None

    def score(self, live: LabelledBatch) -> None:
        started = time.monotonic()
        count = min(self._chance.binomial(len(live.documents.texts), self.candidate.share), self._pacer.limit(self))
        if not count or self.failure or started < self._rests_until:
            return
        first = int(self._chance.integers(len(live.documents.texts) - count + 1))
        try:
            with self._pacer.timing(count):
                self._compare(live, slice(first, first + count))
        except Exception as error:  # Nothing that a candidate does may stop the worker.
            self.failure = type(error).__name__
            log.exception("The shadow of %s failed, and is left out from now on", self._task)
        ended = time.monotonic()
        self._rests_until = ended + _REST_FACTOR * (ended - started)
        if self._scored and ended > self._next_report:
            self._next_report, agreement = ended + _REPORT_SECONDS, 100 * self._same / self._scored
            log.info("The shadow of %s agrees on %.1f%% of %d documents", self._task, agreement, self._scored)

    def _compare(self, live: LabelledBatch, rows: slice) -> None:
        classification = self.candidate.classifier.classify(
            live.documents.texts[rows], live.documents.languages[rows], self._assumed
        )
        answers = classification.answers[self._task]
        old, new = _label_sets(live.classification.answers[self._task])[rows], _label_sets(answers)
        results = np.select([old == new, old == 0, new == 0], [0, 2, 3], 1)
        answered = answers.best != NO_GUESS
        self._results.count((self._models[classification.languages] * len(RESULTS) + results)[answered])
        self._same += int((old == new)[answered].sum())
        self._scored += int(answered.sum())


def _label_sets(answers: Answers) -> NDArray[np.int64]:
    """For each text, a hash of its labels' names in any order, or 0 if it has none."""
    hashes = np.array([hash(name) for _, name in answers.choices])
    sets: NDArray[np.int64] = (hashes[answers.guesses] * are_labels(answers.guesses, answers.given)).sum(axis=1)
    return sets
