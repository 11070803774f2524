"""Margins to probabilities, and those to labels: or to none, when the model does not know."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from schemas.events import Reason
from schemas.manifest import DecisionSettings
from worker.jit.compiling import compiled
from worker.jit.types import Flags, Floats, Objects, Positions
from worker.models.bag import VocabularyStats

NO_GUESS = -1
REASONS = list(Reason)
_NO_EVIDENCE, _OTHER_SUBJECT, _LOW_SCORE, _UNFAMILIAR, _TOO_SHORT = range(len(REASONS))
# All three are part of the bundle format. For each nat that a document is below `familiar_from`, the log odds that its
# score must reach rise by so much. Fewer words than these tell less of familiarity, and count in proportion.
_ODDS_FOR_UNFAMILIAR, _WORDS_TO_TELL = np.float32(16), np.float32(12)
_SCORE_FOR_FEW_WORDS = np.float32(0.8)
_CONFIDENT_NONE = 0.5


class Predictions(NamedTuple):
    """What one model says, with a row for each document.

    Guesses are positions in the decider's `names`, and the first `given` of them are the document's labels. `best` is
    the likeliest class, also when that is the one for "none" or the label is its parent. `reasons` are positions in
    `REASONS`, and mean nothing where the answer is `ok`. `explanations` has, for each guess, the words that decided it.
    """

    probabilities: Floats
    stats: VocabularyStats
    ok: Flags
    guesses: Positions
    scores: Floats
    given: Positions
    best: Positions
    reasons: Positions
    explanations: Objects | None = None


def are_labels(guesses: Positions, given: Positions) -> Flags:
    """Which of the guesses go into an event's `labels`."""
    return np.arange(guesses.shape[1]) < given[:, None]


class _Doubts(NamedTuple):
    """What speaks against a label for each document, whatever its class.

    `barred` ones get none. `unfamiliarity` is in nats, and `floor` is the least score that length allows.
    """

    no_evidence: Flags
    other_subject: Flags
    barred: Flags
    unfamiliarity: Floats
    floor: Floats

    def needed(self, thresholds: Floats) -> Floats:
        start = np.maximum(thresholds, np.float32(0.5))
        raised = start / (start + (1 - start) * np.exp(-_ODDS_FOR_UNFAMILIAR * self.unfamiliarity))
        needed: Floats = np.maximum(np.where(self.unfamiliarity > 0, raised, thresholds), self.floor)
        return needed

    def reasons(self, low_score: Flags) -> Positions:
        reasons = np.where(self.unfamiliarity > 0, _UNFAMILIAR, _TOO_SHORT)
        reasons[low_score] = _LOW_SCORE
        reasons[self.barred] = _UNFAMILIAR
        reasons[self.other_subject] = _OTHER_SUBJECT
        reasons[self.no_evidence] = _NO_EVIDENCE
        return reasons


class Decider:
    def __init__(self, labels: Sequence[str], settings: DecisionSettings) -> None:
        self.settings = settings
        self._thresholds = np.array(settings.thresholds or [0.0] * len(labels), np.float32)
        if len(self._thresholds) != len(labels):
            raise ValueError("the thresholds do not match the labels")
        self._none = labels.index(settings.none_label) if settings.none_label and not settings.multi_label else None
        self._real_classes = len(labels) - (self._none is not None)
        ancestors = [_ancestors(label, settings.separator) for label in labels]
        # The deepest come first, and so are the first to be taken.
        parents = sorted({parent for above in ancestors for parent in above}, key=lambda name: (-len(name), name))
        self.names = [*labels, *parents]
        under = [
            [parent in (label, *above) for parent in parents] for label, above in zip(labels, ancestors, strict=True)
        ]
        self._under = np.array(under, np.float64)

    def probabilities(self, margins: Floats) -> Floats:
        """In place."""
        (_sigmoid if self.settings.multi_label else _softmax)(margins)
        return margins

    def decide(self, margins: Floats, stats: VocabularyStats, alternatives: int = 0) -> Predictions:
        """It overwrites the margins. A column after the classes' is the log odds of the background class."""
        classes, other_subject = len(self._thresholds), np.zeros(len(margins), bool)
        probabilities = self.probabilities(np.ascontiguousarray(margins[:, :classes]))
        if margins.shape[1] > classes:
            on_subject = -margins[:, classes:]
            _sigmoid(on_subject)
            probabilities *= on_subject
            other_subject = margins[:, classes] > 0
        decide = self._multi_label if self.settings.multi_label else self._single_label
        return decide(probabilities, stats, self._doubts(stats, other_subject), alternatives)

    def _doubts(self, stats: VocabularyStats, other_subject: Flags) -> _Doubts:
        settings = self.settings
        # Stopwords alone are no evidence. Around an unknown word they may be, as in "What is a quokka?".
        no_evidence = (stats.content_words == 0) & ((stats.unknown_words == 0) | (stats.words == stats.unknown_words))
        barred, unfamiliarity = no_evidence, np.zeros_like(stats.familiarity)
        if settings.least_familiarity is not None:
            barred = barred | (stats.familiarity < settings.least_familiarity)
        if settings.familiar_from is not None:
            evidence = np.minimum((stats.content_words + stats.unknown_words).astype(np.float32) / _WORDS_TO_TELL, 1)
            unfamiliarity = evidence * np.maximum(settings.familiar_from - stats.familiarity, 0)
        floor = (stats.words < settings.usual_words) * _SCORE_FOR_FEW_WORDS
        return _Doubts(no_evidence, other_subject, barred, unfamiliarity, floor)

    def _single_label(
        self, probabilities: Floats, stats: VocabularyStats, doubts: _Doubts, alternatives: int
    ) -> Predictions:
        best, keys = probabilities.argmax(axis=1), probabilities
        if self._none is not None:
            none = best == self._none
            doubts = doubts._replace(barred=doubts.barred | none, other_subject=doubts.other_subject | none)
            keys = np.where(np.arange(keys.shape[1]) == self._none, -np.inf, keys)
        width = min(1 + alternatives, self._real_classes)
        guesses = best[:, None].copy() if width == 1 and self._none is None else _ranked(keys, width)
        scores = _at(probabilities, guesses)
        thresholds = self._thresholds[best]
        needed = doubts.needed(thresholds)
        ok, reasons = ~doubts.barred & (scores[:, 0] >= needed), doubts.reasons(scores[:, 0] < thresholds)
        if self._under.size and len(doubtful := np.flatnonzero(~doubts.barred & ~ok)):
            sums = probabilities[doubtful] @ self._under
            enough = sums >= needed[doubtful, None]
            found = enough.any(axis=1)
            rows, parents = doubtful[found], enough[found].argmax(axis=1)
            guesses[rows, 1:], scores[rows, 1:] = guesses[rows, :-1], scores[rows, :-1]
            guesses[rows, 0], scores[rows, 0] = len(self._under) + parents, np.minimum(sums[found, parents], 1)
            ok[rows] = True
        return Predictions(probabilities, stats, ok, guesses, scores, ok.astype(np.int64), best, reasons)

    def _multi_label(
        self, probabilities: Floats, stats: VocabularyStats, doubts: _Doubts, alternatives: int
    ) -> Predictions:
        claimed = probabilities >= self._thresholds
        claims, best = claimed.sum(axis=1), probabilities.argmax(axis=1)
        confidence = _at(probabilities, best[:, None])[:, 0]
        none = (claims == 0) & self.settings.learnt_none
        confidence[none] = (1 - probabilities[none]).prod(axis=1, dtype=np.float64)
        none &= (confidence >= _CONFIDENT_NONE) & ~doubts.other_subject
        answered = none | (claims > 0)
        needed = doubts.needed(np.minimum(self._thresholds.min(), np.float32(_CONFIDENT_NONE)))
        ok = ~doubts.barred & answered & (confidence >= needed)
        shown = np.minimum(np.maximum(claims, ~(none & ok)) + alternatives, self._real_classes)
        guesses = _ranked(probabilities + claimed, shown.max(initial=1))
        scores = _at(probabilities, guesses)
        guesses[np.arange(guesses.shape[1]) >= shown[:, None]] = NO_GUESS
        return Predictions(probabilities, stats, ok, guesses, scores, claims * ok, best, doubts.reasons(~answered))

    def is_above(self, parent: str, label: str) -> bool:
        return parent in _ancestors(label, self.settings.separator)

    def likeliest_class(self, probabilities: Floats, guesses: Positions) -> Positions:
        """The guess itself or, for a parent, its likeliest class."""
        classes, rows = guesses.copy(), guesses >= len(self._under)
        classes[rows] = (probabilities[rows] * self._under.T[guesses[rows] - len(self._under)]).argmax(axis=1)
        return classes


def _ancestors(label: str, separator: str | None) -> list[str]:
    levels = label.split(separator) if separator else []
    return list(filter(None, ((separator or "").join(levels[:depth]).strip() for depth in range(1, len(levels)))))


def _at(probabilities: Floats, guesses: Positions) -> Floats:
    return probabilities[np.arange(len(guesses))[:, None], guesses]


def _ranked(keys: NDArray[np.floating], width: int) -> Positions:
    """For a few of many, taking the highest again and again is quicker than sorting."""
    keys, ranked = keys.copy(), np.empty((len(keys), width), np.int64)
    for rank in range(width):
        ranked[:, rank] = keys.argmax(axis=1)
        keys[np.arange(len(keys)), ranked[:, rank]] = -np.inf
    return ranked


@compiled
def _softmax(margins: Floats) -> None:
    for row in range(len(margins)):
        scores = margins[row]
        highest, total = scores[0], np.float32(0)
        for score in scores:
            highest = max(highest, score)
        for label in range(len(scores)):
            scores[label] = np.exp(scores[label] - highest)
            total += scores[label]
        for label in range(len(scores)):
            scores[label] /= total


@compiled
def _sigmoid(margins: Floats) -> None:
    for row in range(len(margins)):
        for label in range(margins.shape[1]):
            margins[row, label] = np.float32(1) / (np.float32(1) + np.exp(-margins[row, label]))
