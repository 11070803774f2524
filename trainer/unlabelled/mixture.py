"""A model of the labelled rows plus a table from elsewhere, which counts only as far as held-out rows bear it out."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, Protocol

import numpy as np

from schemas.manifest import HeadSettings
from trainer.data.corpus import Corpus
from trainer.data.lexicon import positions_in
from trainer.data.splits import validation_splits
from trainer.features.vocabulary import Vocabulary, merged
from trainer.heads.head import FittedModel
from trainer.recipes.blend import Blend
from trainer.selection.calibration import calibrate, centred, fit_weights
from trainer.selection.validation import Validation, calibrated, held_out_rows, joined_readings
from worker.jit.types import Floats, Numbers
from worker.models.arrays import Arrays


class TableSource(Protocol):
    @property
    def vocabulary(self) -> Vocabulary: ...

    def table(self, seeds: Corpus) -> tuple[Floats, Floats]: ...


@dataclass(frozen=True)
class Mixture:
    """Without a `source`, the other documents give only their vocabulary."""

    blend: Blend
    other_vocabulary: Vocabulary
    source: TableSource | None
    shares: tuple[float, float] = (1, 0)
    name: str = "auto"

    def parameters(self) -> dict[str, Any]:
        return self.blend.parameters()

    def fit(self, corpus: Corpus, seed: int) -> FittedModel:
        return self.mixed(*self.parts(corpus, seed))

    def parts(self, corpus: Corpus, seed: int) -> tuple[FittedModel, FittedModel]:
        vocabulary = merged(self.blend.vocabulary(corpus), self.other_vocabulary)
        from_rows = self.blend.fit_on(vocabulary, seed)
        if not self.source:
            return from_rows, from_rows.rescaled(0)
        other = as_model(vocabulary, self.other_vocabulary, *self.source.table(corpus))
        return _with_classes_that_lack_rows(from_rows, other), other

    def mixed(self, from_rows: FittedModel, other: FittedModel) -> FittedModel:
        first, second = map(np.float32, self.shares)
        arrays = {name: first * from_rows.arrays[name] + second * other.arrays[name] for name in ("weights", "bias")}
        return replace(from_rows, arrays=Arrays(arrays))


def as_model(vocabulary: Vocabulary, fitted_for: Vocabulary, weights: Floats, bias: Floats) -> FittedModel:
    """A table for the terms of `fitted_for`, which are among those of `vocabulary`."""
    places = positions_in(vocabulary.arrays["vocabulary"], fitted_for.arrays["vocabulary"])
    moved = np.zeros((len(vocabulary), len(bias)), np.float32)
    moved[places] = weights * (fitted_for.arrays["idf"] / vocabulary.arrays["idf"][places])[:, None]
    return FittedModel(vocabulary, HeadSettings(), Arrays(weights=moved, bias=bias))


def _with_classes_that_lack_rows(from_rows: FittedModel, other: FittedModel) -> FittedModel:
    """Labelled rows can only speak against such a class, so it takes the other table's margins, on their scale."""
    corpus = from_rows.vocabulary.corpus
    if not (lacking := corpus.label_counts == 0).any():
        return from_rows
    sample = from_rows.vocabulary.training_matrix[:: len(corpus) // 2000 + 1]
    ours, theirs = (centred(sample @ model.arrays["weights"][:, ~lacking], False).std() for model in (from_rows, other))
    arrays = {}
    for name in ("weights", "bias"):
        known, others = (
            model.arrays[name] - model.arrays[name][..., ~lacking].mean(axis=-1, keepdims=True)
            for model in (from_rows, other)
        )
        arrays[name] = np.where(lacking, others * ours / (theirs or 1), known).astype(np.float32)
    return replace(from_rows, arrays=Arrays(arrays))


@dataclass(frozen=True)
class Weighed:
    """`weight` is the other table's part in the margins. `from_rows` validates the labelled rows' model alone."""

    mixture: Mixture
    validation: Validation
    from_rows: Validation
    weight: float


def weigh(
    mixture: Mixture,
    corpus: Corpus,
    expected: tuple[float, float],
    class_weights: Numbers | float,
    seed: int,
    advance: Callable[[], None],
) -> Weighed:
    """Each fold's table is seeded by that fold's training rows alone.

    `expected` are the shares that a handful of rows cannot move far. In choosing the shares, a row counts as much as
    its class's weight. In validation and calibration, all count alike.
    """
    splits, readings = validation_splits(corpus, seed), []
    for split in splits:
        held_out = corpus.take(split.held_out)
        readings.append([part.read(held_out) for part in mixture.parts(corpus.take(split.training), seed)])
        advance()
    (first, stats), (second, _) = (joined_readings(by_fold) for by_fold in zip(*readings, strict=True))
    held_out = held_out_rows(corpus, splits)
    from_rows = calibrated(mixture, held_out, first, stats)
    if not mixture.source:
        return Weighed(mixture, from_rows, from_rows, 0)
    scales = np.array([from_rows.scales[0], calibrate(second, held_out.truth, False)[0][0]])
    parts = [centred(margins, False) * scale for margins, scale in zip((first, second), scales, strict=True)]
    weights = fit_weights(parts, held_out.truth * class_weights, False, [0, 0], np.array(expected))
    shares, pulls = weights * scales, weights * [part.std() for part in parts]
    mixture = replace(mixture, shares=(float(shares[0]), float(shares[1])))
    validation = calibrated(mixture, held_out, shares[0] * first + shares[1] * second, stats)
    return Weighed(mixture, validation, from_rows, float(pulls[1] / (pulls.sum() or 1)))
