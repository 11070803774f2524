"""Cross-validation: it scores a recipe, and calibrates it, on documents that it has not seen."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
from scipy.optimize import minimize_scalar
from scipy.special import log_softmax
from sklearn.metrics import f1_score

from schemas.manifest import Scores
from trainer.corpus import Corpus
from trainer.recipes import Recipe
from worker.compiled import Floats, Positions

_FOLDS = 5
# Past this many held-out documents, further folds cost time and tell little more.
_ENOUGH_HELD_OUT = 6000
# A dearer recipe must win by this much.
_WORTH_PAYING_FOR = 0.005


@dataclass(frozen=True)
class Trial:
    recipe: Recipe
    scores: Scores
    sharpness: float


def held_out_folds(corpus: Corpus, seed: int) -> list[Positions]:
    """Each class is spread evenly, and copies of a text stay together."""
    _, first, group_of_row = np.unique(corpus.fingerprints, return_index=True, return_inverse=True)
    shuffled = np.random.default_rng(seed).permutation(len(first))
    fold_of_group = np.empty(len(first), np.int64)
    fold_of_group[np.lexsort((shuffled, corpus.targets[first]))] = np.arange(len(first)) % _FOLDS
    folds = [np.flatnonzero(fold_of_group[group_of_row] == fold) for fold in range(min(_FOLDS, len(first)))]
    return folds[: np.searchsorted(np.cumsum([len(fold) for fold in folds]), _ENOUGH_HELD_OUT) + 1]


def try_recipe(recipe: Recipe, corpus: Corpus, folds: Sequence[Positions], advance: Callable[[], None]) -> Trial:
    margins = []
    for held_out in folds:
        fitted = recipe.fit(corpus, np.delete(np.arange(len(corpus.documents)), held_out))
        margins.append(fitted.margins(corpus, held_out))
        advance()
    all_margins, targets = np.concatenate(margins), corpus.targets[np.concatenate(folds)]
    guesses = all_margins.argmax(axis=1)
    scores = Scores(
        documents=len(targets),
        accuracy=np.mean(guesses == targets),
        macro_f1=f1_score(targets, guesses, average="macro", zero_division=0),
    )
    return Trial(recipe, scores, _fit_sharpness(all_margins, targets))


def best_trial(trials: Sequence[Trial]) -> Trial:
    """The earliest of those that score about as well as the best."""
    merits = [(trial.scores.accuracy + trial.scores.macro_f1) / 2 for trial in trials]
    return next(trial for trial, merit in zip(trials, merits, strict=True) if merit > max(merits) - _WORTH_PAYING_FOR)


def _fit_sharpness(margins: Floats, targets: Positions) -> float:
    """Temperature scaling: the factor on the margins that makes their softmax most likely. It changes no guess."""
    # As in Platt's method, a little doubt keeps a small, perfectly separated set from promising certainty.
    doubt = 1 / (len(targets) + 2)

    def loss(log_sharpness: float) -> float:
        logs = log_softmax(margins * np.exp(log_sharpness), axis=1)
        return float(-(1 - doubt) * logs[np.arange(len(targets)), targets].mean() - doubt * logs.mean())

    return float(np.exp(minimize_scalar(loss, bounds=(-4, 4), method="bounded").x))
