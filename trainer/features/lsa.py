"""TF-IDF reduced by truncated SVD."""

import numpy as np
from pydantic import Field
from sklearn.utils.extmath import randomized_svd

from trainer.features.vectors import Features, TermVectors
from trainer.features.vocabulary import Vocabulary


class Lsa(Features):
    dimensions: int = Field(300, ge=0, le=2000, description="With 0, nothing is reduced.")

    def fit(self, vocabulary: Vocabulary, seed: int) -> TermVectors:
        if not self.dimensions:
            return TermVectors(vocabulary)
        directions = randomized_svd(vocabulary.training_matrix, self.dimensions, n_iter=5, random_state=seed)[2].T
        # A small corpus has fewer directions. The network's shape does not depend on that.
        return TermVectors(
            vocabulary, np.pad(directions, [(0, 0), (0, self.dimensions - directions.shape[1])])
        ).scaled()
