"""How much of the stream each class is. Left alone, self-training would split a large class among the small ones."""

import numpy as np
from scipy.special import softmax

from trainer.selection.calibration import calibrate
from worker.jit.types import Floats, Numbers

# This much of the estimate is spread evenly, since a handful of rows cannot show that a class is absent.
_EVEN_PART = 0.1
_STEPS = 30
_BALANCING_STEPS = 8
_ENOUGH_DOCUMENTS = 10_000


def estimated_shares(of_documents: Floats, of_rows: Floats, truth: Floats) -> Numbers:
    """By expectation-maximisation (Saerens and others, 2002), from margins that were calibrated on left-out rows."""
    classes = truth.shape[1]
    tested = truth.sum(axis=0) >= 2
    rows = truth[:, tested].any(axis=1)
    of_rows, truth = of_rows[rows][:, tested], truth[rows][:, tested]
    scale = calibrate(of_rows, truth > 0, False)[0][0]
    corrections = np.ones(classes)
    corrections[tested] = _corrections(softmax(scale * of_rows, axis=1), truth)
    likelihoods = softmax(scale * of_documents[:_ENOUGH_DOCUMENTS], axis=1) * corrections
    shares = np.full(classes, 1 / classes)
    for _ in range(_STEPS):
        found = shares * (likelihoods.T @ (1 / (likelihoods @ shares))) / len(likelihoods)
        shares = (1 - _EVEN_PART) * found + _EVEN_PART / classes
    return _shrunk(shares, noise=tested.sum() / len(truth))


def _shrunk(shares: Numbers, noise: float) -> Numbers:
    """Towards one size, as far as the spread of their logarithms is no more than a few rows would give by chance."""
    spread = np.log(shares).var(ddof=1)
    kept: Numbers = shares ** (spread**2 / (spread**2 + noise**2))
    kept /= kept.sum()
    return kept


def _corrections(probabilities: Numbers, truth: Floats) -> Numbers:
    """A factor for each class, with which classes of one size would be guessed equally often."""
    each = len(truth) / truth.shape[1]
    row_weights, factors = truth @ (each / truth.sum(axis=0)), np.ones(truth.shape[1])
    for _ in range(_STEPS):
        # The ones keep a factor near 1 where rows are few.
        factors = (each + 1) / (probabilities.T @ (row_weights / (probabilities @ factors)) + 1)
    return factors


def hold_to(guesses: Floats, sizes: Numbers) -> None:
    """Scales soft labels, in place, until the classes have about those sizes."""
    for _ in range(_BALANCING_STEPS):
        guesses *= (sizes / sizes.sum() / guesses.mean(axis=0)).astype(np.float32)
        guesses /= guesses.sum(axis=1, keepdims=True)
