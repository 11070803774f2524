"""What every head takes and gives."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from schemas.manifest import HeadSettings
from trainer.data.corpus import Corpus
from trainer.features.vectors import TermVectors
from trainer.features.vocabulary import Vocabulary
from trainer.heads.balancing import Balancing
from trainer.parts import Part
from worker.compiled import Floats
from worker.models.arrays import Arrays
from worker.models.bag import Coverage
from worker.models.heads import build_head


@dataclass(frozen=True)
class Fitted:
    """A model that is not yet calibrated. `library` gives the margins of what trained it, which ours must equal."""

    vocabulary: Vocabulary
    settings: HeadSettings
    arrays: Arrays
    library: Callable[[Corpus], Any]
    curves: dict[str, list[float]] = field(default_factory=dict)
    network: Any = None

    def read(self, corpus: Corpus) -> tuple[Floats, Coverage]:
        """The margins, by the worker's own code."""
        head = build_head(self.settings, self.vocabulary.vectorizer, self.arrays, len(corpus.labels))
        margins, coverages = zip(*((head(bags), bags.coverage) for bags in self.vocabulary.bags(corpus)), strict=True)
        return np.concatenate(margins), joined(coverages)

    def margins(self, corpus: Corpus) -> Floats:
        return self.read(corpus)[0]

    def rescaled(self, scales: Any, shifts: Any = 0) -> "Fitted":
        """With each class's margin scaled and shifted, in the last layer."""
        last = {"weights": self.arrays["weights"] * scales, "bias": self.arrays["bias"] * scales + shifts}
        arrays = Arrays(self.arrays | {name: array.astype(np.float32) for name, array in last.items()})
        library = self.library
        return replace(self, arrays=arrays, library=lambda corpus: library(corpus) * scales + shifts)


def joined(coverages: Any) -> Coverage:
    return Coverage(*map(np.concatenate, zip(*coverages, strict=True)))


class Head(Part):
    def fit(self, vectors: TermVectors, balancing: Balancing, seed: int) -> Fitted:
        raise NotImplementedError
