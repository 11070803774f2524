"""Sets, from held-out documents, when a model's guess is good enough to be a label."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from schemas.errors import TriagemError
from schemas.manifest import DecisionSettings, DriftBaseline
from schemas.training import TrainingSettings
from trainer.data.corpus import Corpus
from trainer.files.columns import spelling_key
from trainer.selection.validation import Validation
from worker.jit.types import Flags, Floats
from worker.models.bag import VocabularyStats
from worker.models.decision import Decider, Predictions, are_labels

# Under this, a label is more likely wrong than right.
LEAST_SCORE = 0.5
# The share of documents like the training ones that may have to score higher for their unfamiliar words.
# Where a background class has learnt the other subjects, that test matters less.
_UNFAMILIAR_SHARE, _UNFAMILIAR_SHARE_WITH_BACKGROUND = 0.2, 0.05
_THRESHOLDS = np.linspace(LEAST_SCORE, 0.7, 9)
# How many examples it takes to move a label's threshold halfway from that of all to its own.
_PRIOR_EXAMPLES = 50
# Precision is taken this many standard errors under what was measured.
_CAUTION = 1.0


def default_decision(
    corpus: Corpus, stats: VocabularyStats, settings: TrainingSettings, has_background: bool = False
) -> DecisionSettings:
    """`stats` are those of documents like the ones that the model is to label."""
    if corpus.multi_label and settings.hierarchy:
        raise TriagemError("--hierarchy needs one label a row; see --single-label")
    if settings.hierarchy and not any(settings.hierarchy in label for label in corpus.labels):
        raise TriagemError(f"--hierarchy: no label has {settings.hierarchy!r} in it")
    none = [label for label in corpus.labels if spelling_key(label) == spelling_key(settings.none_label)]
    share = _UNFAMILIAR_SHARE_WITH_BACKGROUND if has_background else _UNFAMILIAR_SHARE
    return DecisionSettings(
        multi_label=corpus.multi_label,
        thresholds=[LEAST_SCORE] * len(corpus.labels),
        # Whatever the training data's own spread, a text that is nearer to it than to general text is not unlike it.
        familiar_from=min(np.quantile(stats.familiarity, share, method="lower"), 0),
        none_label=settings.none_label if corpus.multi_label else next(iter(none), None),
        learnt_none=corpus.multi_label and not corpus.memberships.getnnz(axis=1).all(),
        separator=settings.hierarchy,
    )


def fit_decision(validation: Validation, settings: TrainingSettings, has_background: bool = False) -> DecisionSettings:
    decision = default_decision(validation.held_out, validation.stats, settings, has_background)
    thresholds = _thresholds(validation, Decider(validation.held_out.labels, decision), settings)
    return decision.model_copy(update={"thresholds": thresholds.round(6).tolist()})


def _thresholds(validation: Validation, decider: Decider, settings: TrainingSettings) -> NDArray[np.float64]:
    truth, target = validation.held_out.truth, settings.target_precision
    if validation.held_out.multi_label:
        probabilities = decider.probabilities(validation.margins.copy())
        thresholds = _best_for_f1(probabilities, truth)
        claimed = probabilities >= thresholds
        return np.maximum(thresholds, _for_precision(probabilities[claimed], truth[claimed], target) if target else 0)
    threshold = LEAST_SCORE
    if target:
        leaves = Decider(validation.held_out.labels, decider.settings.model_copy(update={"separator": None}))
        predictions = leaves.decide(validation.margins.copy(), validation.stats)
        right = truth[np.arange(len(truth)), predictions.best]
        threshold = _for_precision(predictions.scores[predictions.ok, 0], right[predictions.ok], target)
    return np.full(truth.shape[1], threshold)


def _best_for_f1(probabilities: Floats, truth: Flags) -> NDArray[np.float64]:
    right = np.array([(truth & (probabilities >= threshold)).sum(axis=0) for threshold in _THRESHOLDS])
    sizes = np.array([(probabilities >= threshold).sum(axis=0) for threshold in _THRESHOLDS]) + truth.sum(axis=0)
    shared = _THRESHOLDS[(right.sum(axis=1) / np.maximum(sizes.sum(axis=1), 1)).argmax()]
    scores = right / np.maximum(sizes, 1)
    # Of the thresholds that tie, the middle one is the safest.
    best_each = _THRESHOLDS @ (scores == scores.max(axis=0)) / (scores == scores.max(axis=0)).sum(axis=0)
    trust = truth.sum(axis=0) / (truth.sum(axis=0) + _PRIOR_EXAMPLES)
    thresholds: NDArray[np.float64] = trust * best_each + (1 - trust) * shared
    return thresholds


def _for_precision(scores: Floats, right: Flags, target: float) -> float:
    """The lowest score from which the labels are that precise, by Wilson's lower bound."""
    order = np.argsort(-scores, kind="stable")
    counts = np.arange(1, len(order) + 1)
    found, doubt = right[order].cumsum() / counts, _CAUTION**2 / counts
    lower = (found + doubt / 2 - np.sqrt(doubt * (found * (1 - found) + doubt / 4))) / (1 + doubt)
    if not (reached := np.flatnonzero(lower >= target)).size:
        best = lower.max(initial=0)
        raise TriagemError(f"--target-precision {target} is out of reach: validation supports at most {best:.3f}")
    return float(scores[order[reached[-1]]])


def drift_baseline(predictions: Predictions, names: Sequence[str]) -> DriftBaseline:
    stats = predictions.stats
    labelled: Any = predictions.guesses[are_labels(predictions.guesses, predictions.given)]
    shares = np.bincount(labelled, minlength=len(names)) / max(len(labelled), 1)
    return DriftBaseline(
        unknown_word_rate=stats.unknown_words.sum() / (stats.words.sum() or 1),
        confidence=predictions.scores[:, 0].mean(),
        uncertain_share=1 - predictions.ok.mean(),
        label_shares={name: shares[np.equal(names, name)].sum() for name in names},
    )
