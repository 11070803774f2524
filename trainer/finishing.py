"""A recipe that validation has settled becomes a whole model: fitted on every row, calibrated, and able to abstain."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy.sparse import csr_matrix

from schemas.manifest import DecisionSettings, ModelSettings, Scores
from trainer.abstention import usual
from trainer.data.corpus import Corpus
from trainer.heads.learning import Fitted
from trainer.scoring import guess_matrix, score
from trainer.validation import Trial
from worker.compiled import Floats
from worker.models.arrays import Arrays
from worker.models.bag import Bags, Coverage, SparseRows
from worker.models.decision import Decider, Decisions
from worker.models.heads import build_head
from worker.models.linear import narrowed
from worker.text.tokens import Tokens

_TERMS_AT_ONCE = 4096


@dataclass(frozen=True)
class Judged:
    """What a model says of rows that it has not seen."""

    corpus: Corpus
    probabilities: Floats
    decided: Decisions

    @classmethod
    def of(cls, corpus: Corpus, margins: Floats, coverage: Coverage, decision: DecisionSettings) -> "Judged":
        decider = Decider(corpus.labels, decision)
        probabilities = decider.probabilities(margins.copy())
        return cls(corpus, probabilities, decider.decide(probabilities, coverage))

    @cached_property
    def guesses(self) -> csr_matrix:
        return guess_matrix(self.decided.guesses, self.decided.best, len(self.corpus.labels), self.corpus.multi_label)

    @cached_property
    def scores(self) -> Scores:
        return score(self.corpus.memberships, self.guesses, self.corpus.multi_label)


@dataclass(frozen=True)
class Finished:
    corpus: Corpus
    trial: Trial
    fitted: Fitted
    decision: DecisionSettings

    @classmethod
    def of(cls, corpus: Corpus, trial: Trial, decision: DecisionSettings, seed: int) -> "Finished":
        fitted = trial.recipe.fit(corpus, seed).rescaled(trial.scales, trial.shifts)
        if fitted.settings.kind == "linear":
            fitted = replace(fitted, arrays=Arrays(fitted.arrays | {"weights": narrowed(fitted.arrays["weights"])}))
        return cls(corpus, trial, fitted, decision)

    @cached_property
    def validation(self) -> Judged:
        return Judged.of(self.trial.held_out, self.trial.margins, self.trial.coverage, self.decision)

    def judge(self, unseen: Corpus) -> Judged:
        return Judged.of(unseen, *self.fitted.read(unseen), self.decision)

    @cached_property
    def settings(self) -> ModelSettings:
        labels = self.corpus.labels
        return ModelSettings(
            labels=labels,
            text=self.fitted.vocabulary.settings,
            head=self.fitted.settings,
            decision=self.decision,
            usual=usual(self.validation.decided, self.trial.coverage, Decider(labels, self.decision).names),
        )

    @cached_property
    def arrays(self) -> Arrays:
        return all_arrays(self.fitted)

    @cached_property
    def names(self) -> list[str]:
        return self.fitted.vocabulary.names()


def all_arrays(fitted: Fitted) -> Arrays:
    effects = {} if fitted.settings.kind == "linear" else {"effects": _effects(fitted)}
    return Arrays(fitted.vocabulary.arrays | fitted.arrays | effects)


def _effects(fitted: Fitted) -> Floats:
    """What each term does to a network's margins when it is a document by itself, against an empty one."""
    vocabulary = fitted.vocabulary
    head = build_head(fitted.settings, vocabulary.vectorizer, fitted.arrays, len(vocabulary.corpus.labels))
    pieces = []
    for first in range(0, len(vocabulary), _TERMS_AT_ONCE):
        columns = np.arange(first, min(first + _TERMS_AT_ONCE, len(vocabulary)), dtype=np.uint32)
        starts = np.append(0, np.arange(len(columns) + 1))
        vectors = SparseRows(np.ones(len(columns), np.float32), columns, starts)
        uncounted = Coverage(starts, starts, starts, vectors.values)
        margins = head(Bags(Tokens(vocabulary.arrays["vocabulary"][columns], starts), vectors, uncounted))
        pieces.append(margins[1:] - margins[0])
    return np.concatenate(pieces)
