"""A recipe that validation has settled becomes a whole model: fitted on every row, calibrated, and able to abstain."""

from dataclasses import dataclass, replace
from functools import cached_property

from scipy.sparse import csr_matrix

from schemas.manifest import DecisionSettings, ModelSettings, Scores
from trainer.data.corpus import Corpus
from trainer.heads.head import FittedModel
from trainer.selection.abstention import drift_baseline
from trainer.selection.export import all_arrays
from trainer.selection.scores import guess_matrix, score
from trainer.selection.validation import Validation
from worker.jit.types import Floats
from worker.models.arrays import Arrays
from worker.models.bag import VocabularyStats
from worker.models.decision import Decider, Predictions
from worker.models.linear import to_bfloat16


@dataclass(frozen=True)
class ScoredRows:
    """Labelled rows that a model has not seen, beside its predictions for them."""

    corpus: Corpus
    predictions: Predictions

    @classmethod
    def of(cls, corpus: Corpus, margins: Floats, stats: VocabularyStats, decision: DecisionSettings) -> "ScoredRows":
        decider = Decider(corpus.labels, decision)
        return cls(corpus, decider.decide(decider.probabilities(margins.copy()), stats))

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
    corpus: Corpus
    validation: Validation
    fitted: FittedModel
    decision: DecisionSettings

    @classmethod
    def of(cls, corpus: Corpus, validation: Validation, decision: DecisionSettings, seed: int) -> "FinalModel":
        fitted = validation.recipe.fit(corpus, seed).rescaled(validation.scales, validation.shifts)
        if fitted.settings.kind == "linear":
            fitted = replace(fitted, arrays=Arrays(fitted.arrays | {"weights": to_bfloat16(fitted.arrays["weights"])}))
        return cls(corpus, validation, fitted, decision)

    @cached_property
    def held_out(self) -> ScoredRows:
        return ScoredRows.of(self.validation.held_out, self.validation.margins, self.validation.stats, self.decision)

    def score_rows(self, unseen: Corpus) -> ScoredRows:
        return ScoredRows.of(unseen, *self.fitted.read(unseen), self.decision)

    @cached_property
    def settings(self) -> ModelSettings:
        labels = self.corpus.labels
        return ModelSettings(
            labels=labels,
            text=self.fitted.vocabulary.settings,
            head=self.fitted.settings,
            decision=self.decision,
            usual=drift_baseline(self.held_out.predictions, Decider(labels, self.decision).names),
        )

    @cached_property
    def arrays(self) -> Arrays:
        return all_arrays(self.fitted)

    @cached_property
    def names(self) -> list[str]:
        return self.fitted.vocabulary.names()
