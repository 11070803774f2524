"""Fits weights for margins so that they give the probabilities that held-out documents bear out."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import minimize
from scipy.special import expit, log_softmax

from worker.jit.types import Flags, Numbers

# How many documents' worth of evidence it takes to move one label's calibration away from that of all.
_PRIOR_DOCUMENTS = 5
_MOST_WEIGHT = 100


def probabilities(margins: NDArray[Any], multi_label: bool) -> Numbers:
    found: Numbers = expit(margins) if multi_label else np.exp(log_softmax(margins, axis=1))
    return found


def fit_weights(
    parts: Sequence[NDArray[Any]],
    truth: NDArray[Any],
    multi_label: bool,
    least: Sequence[float | None],
    prior: Numbers | None = None,
) -> Numbers:
    """The weights on `parts` whose sum makes the truth most likely, each no less than its `least`."""
    # As in Platt's method, a little doubt keeps a small, perfectly separated set from promising certainty.
    doubt = 1 / (len(truth) + 2)
    wanted = truth * (1 - doubt) + doubt / max(truth.shape[1], 2)
    stacked = np.array([np.broadcast_to(part, truth.shape).ravel() for part in parts], np.float64)
    sizes = np.maximum(np.sqrt(np.square(stacked).mean(axis=1)), 1e-4)
    stacked /= sizes[:, None]

    def loss(weights: Numbers) -> tuple[float, Numbers]:
        # Not BLAS, whose sums change with the number of threads.
        margins = np.einsum("p,pn->n", weights, stacked).reshape(truth.shape)
        if multi_label:
            found, total = expit(margins), (np.logaddexp(0, margins) - wanted * margins).sum()
        else:
            logs = log_softmax(margins, axis=1)
            found, total = np.exp(logs) * wanted.sum(axis=1, keepdims=True), -(wanted * logs).sum()
        slope = np.einsum("pn,n->p", stacked, (found - wanted).ravel())
        if prior is not None:
            away = (weights / sizes - prior) / np.maximum(np.abs(prior), 1)
            total += _PRIOR_DOCUMENTS * np.square(away).sum()
            slope += 2 * _PRIOR_DOCUMENTS * away / np.maximum(np.abs(prior), 1) / sizes
        return total / len(truth), slope / len(truth)

    start = np.array([0 if low is None else 1 / len(parts) for low in least]) if prior is None else prior * sizes
    bounds = [(low, _MOST_WEIGHT) for low in least]
    weights: Numbers = minimize(loss, start, jac=True, bounds=bounds, options={"ftol": 1e-7, "maxiter": 100}).x / sizes
    return weights


def centred(margins: NDArray[Any], multi_label: bool) -> NDArray[Any]:
    return margins if multi_label else margins - margins.mean(axis=1, keepdims=True)


def calibrate(margins: NDArray[Any], truth: Flags, multi_label: bool) -> tuple[Numbers, Numbers]:
    """Each class's scale and shift. With one label a row it is one temperature, which changes no guess."""
    classes, least = truth.shape[1], 0.01
    if not multi_label:
        return fit_weights([centred(margins, False)], truth, False, [least]).repeat(classes), np.zeros(classes)
    shared = fit_weights([margins, np.ones(1)], truth, True, [least, None])
    each = [
        fit_weights([margins[:, [label]], np.ones(1)], truth[:, [label]], True, [least, None], shared)
        for label in range(classes)
    ]
    scales, shifts = np.transpose(each)
    return scales, shifts
