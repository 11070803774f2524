"""Feature vectors to class probabilities."""

import numpy as np

from worker.compiled import Floats, compiled
from worker.models.tfidf import SparseRows


class LinearHead:
    """Softmax of `features @ weights + bias`. Calibration is already folded into both."""

    def __init__(self, weights: Floats, bias: Floats) -> None:
        if weights.ndim != 2 or bias.shape != weights.shape[1:]:
            raise ValueError("the weights and the bias differ in their number of classes")
        self.weights = np.ascontiguousarray(weights)
        self.bias = bias

    def probabilities(self, features: SparseRows) -> Floats:
        scores = np.empty((len(features.starts) - 1, len(self.bias)), np.float32)
        _score(features, self.weights, self.bias, scores)
        return scores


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
def _score(features: SparseRows, weights: Floats, bias: Floats, scores: Floats) -> None:
    for row in range(len(scores)):
        own = scores[row]
        for label in range(len(own)):
            own[label] = bias[label]
        for entry in range(features.starts[row], features.starts[row + 1]):
            value, term_weights = features.values[entry], weights[features.columns[entry]]
            for label in range(len(own)):
                own[label] += value * term_weights[label]
        softmax(own)
