"""Cross-validation: it scores a recipe, and calibrates it, on documents that it has not seen."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from schemas.manifest import Scores
from trainer.data.corpus import Corpus
from trainer.data.splits import Split
from trainer.heads.head import joined
from trainer.recipes.recipe import Trainable
from trainer.selection.calibration import calibrate
from trainer.selection.scores import best_guesses, score
from worker.jit.types import Floats, Numbers
from worker.models.bag import VocabularyStats


class Attempt(NamedTuple):
    """A line in the table of what was tried."""

    description: str
    scores: Scores


@dataclass(frozen=True)
class Validation:
    """`margins` are for the rows of `held_out`, calibrated by `scales` and `shifts`."""

    recipe: Trainable
    held_out: Corpus
    margins: Floats
    stats: VocabularyStats
    scales: Numbers
    shifts: Numbers

    @property
    def scores(self) -> Scores:
        multi_label = self.held_out.multi_label
        return score(self.held_out.memberships, best_guesses(self.margins, multi_label), multi_label)


def held_out_rows(corpus: Corpus, splits: Sequence[Split]) -> Corpus:
    return corpus.take(np.concatenate([split.held_out for split in splits]))


def validate(
    recipe: Trainable, corpus: Corpus, splits: Sequence[Split], seed: int, advance: Callable[[], None]
) -> Validation:
    readings = []
    for split in splits:
        readings.append(recipe.fit(corpus.take(split.training), seed).read(corpus.take(split.held_out)))
        advance()
    return calibrated(recipe, held_out_rows(corpus, splits), *joined_readings(readings))


def joined_readings(readings: Sequence[tuple[Floats, VocabularyStats]]) -> tuple[Floats, VocabularyStats]:
    return np.concatenate([margins for margins, _ in readings]), joined([stats for _, stats in readings])


def calibrated(recipe: Trainable, held_out: Corpus, margins: Floats, stats: VocabularyStats) -> Validation:
    scales, shifts = calibrate(margins, held_out.truth, held_out.multi_label)
    return Validation(recipe, held_out, (margins * scales + shifts).astype(np.float32), stats, scales, shifts)
