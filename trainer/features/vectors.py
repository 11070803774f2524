"""A document as a weighted sum of its terms' vectors. Whatever the vectors are, they end as one table."""

from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
from scipy.sparse import issparse

from schemas.manifest import Weighting
from trainer.data.corpus import Corpus
from trainer.features.vocabulary import Text, Vocabulary, fit_vocabulary
from trainer.hyperparameters import Hyperparameters
from worker.models.heads import unit_length


@dataclass(frozen=True)
class TermVectors:
    """`projection` has a row for each term, and may be sparse. Without one, each term is a dimension."""

    vocabulary: Vocabulary
    projection: Any = None
    to_unit_length: bool = False

    def matrix(self, corpus: Corpus) -> Any:
        matrix = self.vocabulary.matrix(corpus)
        if self.projection is None:
            return matrix
        return unit_length(matrix @ self.projection) if self.to_unit_length else matrix @ self.projection

    def scaled(self) -> TermVectors:
        """So that training documents have a mean square length of one, as TF-IDF's do."""
        sample = self.vocabulary.training_matrix[:: len(self.vocabulary.corpus) // 2000 + 1] @ self.projection
        size = np.sqrt(np.square(sample.data if issparse(sample) else sample).sum() / sample.shape[0])
        return TermVectors(self.vocabulary, (self.projection / np.float32(size or 1)).astype(np.float32))


class Features(Hyperparameters):
    """By itself, TF-IDF."""

    weighting: ClassVar[Weighting] = "tfidf"

    def vocabulary(self, corpus: Corpus, text: Text) -> Vocabulary:
        return fit_vocabulary(corpus, text, self.weighting)

    def fit(self, vocabulary: Vocabulary, seed: int) -> TermVectors:
        return TermVectors(vocabulary)


class Counts(Features):
    weighting = "counts"
