"""A recipe that validation has settled becomes a whole model: fitted on every row, calibrated, and able to abstain."""

from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np
from scipy.sparse import csr_matrix

from schemas.manifest import DecisionSettings, HeadSettings, ModelSettings, Scores, UnlabelledFacts
from trainer.data.corpus import Corpus
from trainer.heads.head import FittedModel
from trainer.recipes.recipe import Trainable
from trainer.selection.abstention import drift_baseline
from trainer.selection.export import all_arrays
from trainer.selection.scores import guess_matrix, score
from trainer.selection.validation import Validation
from worker.jit.types import Floats
from worker.models.arrays import Arrays
from worker.models.bag import VocabularyStats
from worker.models.decision import Decider, Predictions
from worker.models.linear import to_bfloat16

# Texts are long if all but this share of them have so many content words.
_SHORTEST_SHARE, _LONG_TEXT_WORDS = 0.05, 10


@dataclass(frozen=True)
class ScoredRows:
    """Labelled rows that a model has not seen, beside its predictions for them."""

    corpus: Corpus
    predictions: Predictions

    @classmethod
    def of(cls, corpus: Corpus, margins: Floats, stats: VocabularyStats, decision: DecisionSettings) -> ScoredRows:
        return cls(corpus, Decider(corpus.labels, decision).decide(margins.copy(), stats))

    @cached_property
    def guesses(self) -> csr_matrix:
        return guess_matrix(
            self.predictions.guesses, self.predictions.best, len(self.corpus.labels), self.corpus.multi_label
        )

    @cached_property
    def scores(self) -> Scores:
        return score(self.corpus.memberships, self.guesses, self.corpus.multi_label)


@dataclass(frozen=True)
class FinalModel:
    """`corpus` holds its labelled rows, and may be empty. `stream` is a sample of the documents that it is to label."""

    corpus: Corpus
    recipe: Trainable
    fitted: FittedModel
    decision: DecisionSettings
    stream: Corpus | None = field(default=None, kw_only=True)
    unlabelled: UnlabelledFacts | None = field(default=None, kw_only=True)

    def score_rows(self, unseen: Corpus) -> ScoredRows:
        return ScoredRows.of(unseen, *self.fitted.read(unseen), self.decision)

    @cached_property
    def usual(self) -> Predictions:
        """What it answers on an ordinary day."""
        return self.score_rows(self.stream or self.corpus).predictions

    @cached_property
    def settings(self) -> ModelSettings:
        labels = self.corpus.labels
        return ModelSettings(
            labels=labels,
            text=self.fitted.vocabulary.settings,
            head=self.fitted.settings,
            decision=self.decision,
            usual=drift_baseline(self.usual, Decider(labels, self.decision).names),
        )

    @cached_property
    def arrays(self) -> Arrays:
        return all_arrays(self.fitted)

    @cached_property
    def names(self) -> list[str]:
        return self.fitted.vocabulary.names()


@dataclass(frozen=True)
class ValidatedModel(FinalModel):
    validation: Validation

    @classmethod
    def of(cls, corpus: Corpus, validation: Validation, decision: DecisionSettings, seed: int) -> ValidatedModel:
        fitted = validation.recipe.fit(corpus, seed).rescaled(validation.scales, validation.shifts)
        return cls(
            corpus, validation.recipe, as_served(fitted, validation.stats, corpus.multi_label), decision, validation
        )

    @cached_property
    def held_out(self) -> ScoredRows:
        return ScoredRows.of(self.validation.held_out, self.validation.margins, self.validation.stats, self.decision)

    @cached_property
    def usual(self) -> Predictions:
        return (self.score_rows(self.stream) if self.stream else self.held_out).predictions


def as_served(fitted: FittedModel, usual: VocabularyStats, multi_label: bool) -> FittedModel:
    """A table's weights as the worker holds them, and what becomes of its bias in a text far shorter than is `usual`.

    The bias offsets a long text's common words. In a headline it would outvote the few words that there are.
    """
    if fitted.settings.kind != "linear":
        return fitted
    tables = {name: to_bfloat16(fitted.arrays[name]) for name in {"weights", "background_weights"} & set(fitted.arrays)}
    shortest = int(np.quantile(usual.content_words, _SHORTEST_SHARE))
    # In a multi-label task the bias is what says no.
    settings = HeadSettings(full_bias_from=shortest * (shortest >= _LONG_TEXT_WORDS and not multi_label))
    return replace(fitted, settings=settings, arrays=Arrays(fitted.arrays | tables))
