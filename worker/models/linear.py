"""Feature vectors to class probabilities."""

import numpy as np

from worker.compiled import Floats, compiled
from worker.models.machine import LANES, add_scaled, load_lanes, prefetch, store_lanes, table
from worker.models.tfidf import SparseRows

_LOOK_AHEAD = 32


class LinearHead:
    """Softmax of `features @ weights + bias`. Calibration is already folded into both."""

    def __init__(self, weights: Floats, bias: Floats) -> None:
        if weights.ndim != 2 or bias.shape != weights.shape[1:]:
            raise ValueError("the weights and the bias differ in their number of classes")
        # The bias is the last row. Whole vectors are read, so the last ones need room to run over.
        self._table = table((weights.size + bias.size + LANES,), np.float32)
        rows = self._table[:-LANES].reshape(-1, len(bias))
        rows[:-1], rows[-1] = weights, bias
        self.weights: Floats = rows[:-1]
        self.bias: Floats = rows[-1]

    def probabilities(self, features: SparseRows) -> Floats:
        scores = np.empty((len(features.starts) - 1) * len(self.bias) + LANES, np.float32)
        _score(features, self._table, len(self.bias), scores)
        return scores[:-LANES].reshape(-1, len(self.bias))


@compiled
def softmax(scores: Floats) -> None:
    highest, total = scores[0], np.float32(0)
    for score in scores:
        highest = max(highest, score)
    for label in range(len(scores)):
        scores[label] = np.exp(scores[label] - highest)
        total += scores[label]
    for label in range(len(scores)):
        scores[label] /= total


@compiled
def _score(features: SparseRows, weights: Floats, classes: int, scores: Floats) -> None:
    """What a vector holds past the last class is junk, which the next document's scores overwrite."""
    values, columns, starts = features
    bias, last_entry = len(weights) - LANES - classes, len(columns) - 1
    for row in range(len(starts) - 1):
        for first in range(0, classes, LANES):
            total = load_lanes(weights, bias + first)
            for entry in range(starts[row], starts[row + 1]):
                coming = columns[np.uint64(min(entry + _LOOK_AHEAD, last_entry))] * classes
                prefetch(weights, coming + first)
                prefetch(weights, coming + min(first + 2 * LANES, classes) - 1)
                own = load_lanes(weights, columns[np.uint64(entry)] * classes + first)
                total = add_scaled(total, values[np.uint64(entry)], own)
            store_lanes(scores, row * classes + first, total)
        softmax(scores[row * classes : (row + 1) * classes])
