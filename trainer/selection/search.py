"""The search behind `auto`.

Two quick members try each way of reading the text. On the best way, all members are fitted, and held-out documents
set their weights. The candidates depend only on the corpus's size, never on a clock, so a run can be repeated.
"""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from schemas.manifest import Scores
from trainer.data.corpus import Corpus
from trainer.data.lexicon import STEMMERS
from trainer.data.splits import Split, at_most
from trainer.features.vocabulary import Text
from trainer.recipes.auto import QUICK_MEMBERS, Auto
from trainer.recipes.blend import Blend, Member, fit_members, shared_vocabulary
from trainer.selection.calibration import centred, fit_weights, probabilities
from trainer.selection.scores import best_guesses, score, selection_score
from trainer.selection.validation import Attempt, held_out_rows
from worker.jit.types import Floats

# The search sees at most so many rows and tokens. What it chooses is then fitted on all.
_SEARCH_ROWS, _SEARCH_TOKENS = 20_000, 4_000_000
# The search takes as many folds as this much work allows, and at least one.
_SEARCH_WORK = 150_000_000
# Slower features are chosen only if they score clearly higher. The margin grows with the texts' length, like the cost.
_LEAST_MARGIN, _MARGIN_PER_TOKEN, _MOST_MARGIN = 0.002, 2e-5, 0.005
_LEAST_SHARE = 0.03
_PRIOR_CUTS = (0, 0.2, 0.4, 0.6, 0.8, 1)


class _Candidate(NamedTuple):
    blend: Blend
    scores: Scores
    selection_score: float


def search(
    auto: Auto, corpus: Corpus, splits: Sequence[Split], seed: int, advance: Callable[[], None]
) -> tuple[Blend, list[Attempt]]:
    rows = min(_SEARCH_ROWS, int(_SEARCH_TOKENS / corpus.lengths.mean()) + 1)
    small = [
        Split(at_most(split.training, rows, seed), at_most(split.held_out, rows // 2 + 1, seed)) for split in splits
    ]
    work = len(small[0].training) * corpus.lengths.mean() * len(corpus.labels)
    folds = _Folds(corpus, small[: max(int(_SEARCH_WORK / work), 1)], seed, advance)
    margin = float(np.clip(corpus.lengths.mean() * _MARGIN_PER_TOKEN, _LEAST_MARGIN, _MOST_MARGIN))
    quick = [folds.blend(text, QUICK_MEMBERS) for text in auto.texts(corpus)]
    if auto.fixed.stem is None and "+".join(corpus.lexicon.languages) in STEMMERS:
        stemmed = _cheapest_good(quick, margin).blend.text.model_copy(update={"stem": True})
        quick.append(folds.blend(stemmed, QUICK_MEMBERS))
    finals = folds.blends(_cheapest_good(quick, margin).blend.text, auto.member_lists(corpus))
    attempts = [Attempt(describe(candidate.blend), candidate.scores) for candidate in [*quick, *finals]]
    return _cheapest_good(finals).blend, list({attempt.description: attempt for attempt in attempts}.values())


def describe(blend: Blend) -> str:
    text = blend.text
    reading = [
        "stems" if text.stem else "words",
        *["pairs"] * (text.ngrams - 1),
        *["stopwords"] * (text.stopwords == "keep"),
    ]
    return f"{', '.join(reading)}: {' + '.join(member.name for member in blend.members)}"


def _cheapest_good(candidates: Sequence[_Candidate], margin: float = _LEAST_MARGIN) -> _Candidate:
    best = max(candidate.selection_score for candidate in candidates)
    return next(candidate for candidate in candidates if candidate.selection_score > best - margin)


class _Folds:
    def __init__(self, corpus: Corpus, splits: Sequence[Split], seed: int, advance: Callable[[], None]) -> None:
        self._folds = [(corpus.take(split.training), corpus.take(split.held_out)) for split in splits]
        self._held_out = held_out_rows(corpus, splits)
        self._priors = centred(np.log(corpus.label_counts[None] + 1.0), multi_label=False)[0]
        self._truth, self._multi_label = self._held_out.truth, corpus.multi_label
        self._seed, self._advance = seed, advance

    def blend(self, text: Text, members: list[Member]) -> _Candidate:
        return self.blends(text, [members])[0]

    def blends(self, text: Text, member_lists: list[list[Member]]) -> list[_Candidate]:
        members, folds, masses = member_lists[-1], [], []
        for training, held_out in self._folds:
            vocabulary = shared_vocabulary(training, text, members)
            matrix, fitted = vocabulary.matrix(held_out), fit_members(vocabulary, members, self._seed)
            folds.append([matrix @ model.arrays["weights"] + model.arrays["bias"] for model in fitted])
            masses.append(matrix.sum(axis=1).A)
            self._advance()
        margins = {
            member: centred(np.concatenate(by_fold), self._multi_label)
            for member, *by_fold in zip(members, *folds, strict=True)
        }
        return [
            self._weigh(text, {member: margins[member] for member in listed}, np.concatenate(masses))
            for listed in member_lists
        ]

    def _weigh(self, text: Text, margins: dict[Member, Floats], masses: Floats) -> _Candidate:
        """`masses` is the sum of each document's features."""
        parts: list[Any] = [*margins.values(), self._priors, np.full(1, float(self._multi_label))]
        weights = fit_weights(parts, self._truth, self._multi_label, [0] * len(margins) + [None, None])
        *shares, prior_weight, offset = weights.tolist()
        pulls = [share * margin.std() for share, margin in zip(shares, margins.values(), strict=True)]
        useful = [member for member, pull in zip(margins, pulls, strict=True) if pull > _LEAST_SHARE * sum(pulls)]
        if not useful:  # Too few rows to tell anything by.
            useful, shares, prior_weight = (
                list(margins),
                [1 / float(margin.std() or 1) for margin in margins.values()],
                0,
            )
        if len(useful) < len(margins):
            return self._weigh(text, {member: margins[member] for member in useful}, masses)
        shift = prior_weight * self._priors + offset * self._multi_label
        total = sum(share * margin for share, margin in zip(shares, margins.values(), strict=True)) + shift
        likely = probabilities(total, self._multi_label)
        # Counting right answers is noisy. The probability given to them is a steadier sign of the same thing.
        steady = 2 * likely[self._truth].sum() / (likely.sum() + self._truth.sum())
        candidates = []
        # Small classes are favoured through the terms and not the bias, so a text with few terms gets the common class.
        for cut in _PRIOR_CUTS[: 1 if self._multi_label else None]:
            lift = -cut * self._priors / (masses.mean() or 1)
            guesses = best_guesses(total + masses * lift, self._multi_label)
            scores = score(self._held_out.memberships, guesses, self._multi_label)
            blend = Blend(text, dict(zip(margins, shares, strict=True)), shift, lift)
            candidates.append(_Candidate(blend, scores, (selection_score(scores) + steady) / 2))
        return _cheapest_good(candidates)
