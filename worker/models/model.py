"""One task's model for one language: features, then a head."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from worker.compiled import Floats, Positions
from worker.models.linear import LinearHead
from worker.models.tfidf import Tfidf
from worker.text.tokens import Tokens


@dataclass(frozen=True)
class Model:
    labels: list[str]
    features: Tfidf
    head: LinearHead
    version: str

    def __post_init__(self) -> None:
        # Compiled code checks no bounds, and these arrays come from a volume that others can write to.
        if self.head.weights.shape != (len(self.features.vocabulary), len(self.labels)):
            raise ValueError("the weights do not match the vocabulary and the labels")

    def predict(self, tokens: Tokens, documents: Positions) -> tuple[Floats, NDArray[np.bool_]]:
        """Each document's probabilities, and whether they rest on any term that the model knows."""
        features = self.features.transform(tokens, documents)
        return self.head.probabilities(features), np.diff(features.starts) > 0
