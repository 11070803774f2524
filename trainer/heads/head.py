"""What every head takes and gives."""

from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from schemas.manifest import HeadSettings
from trainer.data.corpus import Corpus
from trainer.features.vectors import TermVectors
from trainer.features.vocabulary import Vocabulary
from trainer.heads.balancing import Balancing
from trainer.hyperparameters import Hyperparameters
from worker.jit.types import Floats
from worker.models.arrays import Arrays
from worker.models.bag import VocabularyStats
from worker.models.heads import build_head


@dataclass(frozen=True)
class FittedModel:
    """A model that is not yet calibrated."""

    vocabulary: Vocabulary
    settings: HeadSettings
    arrays: Arrays
    curves: dict[str, list[float]] = field(default_factory=dict)

    def read(self, corpus: Corpus) -> tuple[Floats, VocabularyStats]:
        """The margins, by the worker's own code."""
        head = build_head(self.settings, self.vocabulary.vectorizer, self.arrays, len(corpus.labels))
        margins, stats = zip(*((head(bags), bags.stats) for bags in self.vocabulary.bags(corpus)), strict=True)
        return np.concatenate(margins), joined(stats)

    def margins(self, corpus: Corpus) -> Floats:
        return self.read(corpus)[0]

    def rescaled(self, scales: Any, shifts: Any = 0) -> FittedModel:
        """With each class's margin scaled and shifted, in the last layer."""
        last = {"weights": self.arrays["weights"] * scales, "bias": self.arrays["bias"] * scales + shifts}
        arrays = Arrays(self.arrays | {name: array.astype(np.float32) for name, array in last.items()})
        return replace(self, arrays=arrays)


def joined(stats: Any) -> VocabularyStats:
    return VocabularyStats(*map(np.concatenate, zip(*stats, strict=True)))


class Head(Hyperparameters):
    def fit(self, vectors: TermVectors, balancing: Balancing, seed: int) -> FittedModel:
        raise NotImplementedError
