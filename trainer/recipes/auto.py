"""The default: a bounded search among the models that are one table.

Two quick members try each way of reading the text. On the best way, all members are fitted, and held-out documents
set their weights. The candidates depend only on the corpus's size, never on a clock, so a run can be repeated.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Annotated, Any, Literal, NamedTuple

import numpy as np
from pydantic import BeforeValidator, Field

from schemas.manifest import Scores
from schemas.training import as_number
from trainer.calibration import centred, fit_weights, probabilities
from trainer.data.corpus import Corpus
from trainer.data.lexicon import STEMMERS
from trainer.data.splits import Split, at_most
from trainer.features.subwords import Tfidf
from trainer.features.teacher import Taught
from trainer.features.vocabulary import Text
from trainer.heads.balancing import Balancing
from trainer.heads.linear import NaiveBayes, Svm
from trainer.parts import Part
from trainer.recipes.blend import Blend, Member, fit_members, shared_vocabulary
from trainer.recipes.recipe import Composed
from trainer.scoring import best_guesses, merit, score
from trainer.validation import Attempt, held_out_rows
from worker.compiled import Floats

_WEIGHTED = Balancing(imbalance="weights")
_QUICK = [
    Member("svm", Tfidf(), Svm()),
    Member("complement-nb", Tfidf(), NaiveBayes(alpha=0.3, complement=True)),
]
_FURTHER = [
    Member("svm c=0.2 weighted", Tfidf(), Svm(c=0.2), _WEIGHTED),
    Member("nb-svm", Tfidf(), Svm(nb_weighting=True)),
]
_SUBWORDS = [
    Member("sub-word svm weighted", Tfidf(subwords=True), Svm(), _WEIGHTED),
    Member("sub-word complement-nb", Tfidf(subwords=True), NaiveBayes(alpha=0.1, complement=True)),
]

# The search sees at most so many rows and tokens. What it chooses is then fitted on all.
_SEARCH_ROWS, _SEARCH_TOKENS = 20_000, 4_000_000
# Work is tokens times classes. Past these, the members that cost most and add least to a large corpus are left out.
_FURTHER_WORK, _FURTHER_TOKENS = 400_000_000, 20_000_000
_SUBWORD_WORK, _SUBWORD_TOKENS = 8_000_000, 2_000_000
# The search takes as many folds as this much work allows, and at least one.
_SEARCH_WORK = 150_000_000
# What is dearer to serve must win by a margin. It grows with the texts' length, as the model's share of the cost does.
_LEAST_MARGIN, _MARGIN_PER_TOKEN, _MOST_MARGIN = 0.002, 2e-5, 0.005
_LEAST_SHARE = 0.03
# As long as ten rare words.
_PIVOT = 25
_PRIOR_CUTS = (0, 0.2, 0.4, 0.6, 0.8, 1)


class Fixed(Part):
    """What the search is not to choose."""

    ngrams: Annotated[Literal[1, 2] | None, BeforeValidator(as_number)] = None
    stopwords: Literal["drop", "keep"] | None = None
    stem: bool | None = None
    symbols: bool | None = None
    max_terms: int | None = Field(None, ge=1, le=1_000_000)
    subwords: bool | None = None
    teacher: str | None = None


class _Candidate(NamedTuple):
    blend: Blend
    scores: Scores
    worth: float


def taught_members(teacher: str) -> list[Member]:
    return [Member("teacher", Taught(teacher=teacher), Svm(c=0.2), _WEIGHTED)]


@dataclass(frozen=True)
class Auto(Composed):
    name: str = "auto"
    fixed: Fixed = field(default_factory=Fixed)

    def search(
        self, corpus: Corpus, splits: Sequence[Split], seed: int, advance: Callable[[], None]
    ) -> tuple[Blend, list[Attempt]]:
        rows = min(_SEARCH_ROWS, int(_SEARCH_TOKENS / corpus.lengths.mean()) + 1)
        small = [Split(at_most(own.training, rows, seed), at_most(own.held_out, rows // 2 + 1, seed)) for own in splits]
        work = len(small[0].training) * corpus.lengths.mean() * len(corpus.labels)
        search = _Search(corpus, small[: max(int(_SEARCH_WORK / work), 1)], seed, advance)
        margin = float(np.clip(corpus.lengths.mean() * _MARGIN_PER_TOKEN, _LEAST_MARGIN, _MOST_MARGIN))
        readings = [search.blend(text, _QUICK) for text in self._texts(_PIVOT * corpus.has_short_texts)]
        if self.fixed.stem is None and "+".join(corpus.lexicon.languages) in STEMMERS:
            readings.append(
                search.blend(_cheapest_good(readings, margin).blend.text.model_copy(update={"stem": True}), _QUICK)
            )
        finals = search.blends(_cheapest_good(readings, margin).blend.text, self._member_lists(corpus))
        attempts = [Attempt(describe(own.blend), own.scores) for own in [*readings, *finals]]
        return _cheapest_good(finals).blend, list({attempt.description: attempt for attempt in attempts}.values())

    def _texts(self, pivot: float) -> list[Text]:
        """Cheapest to serve first."""
        fixed = self.fixed.model_dump(include=set(Text.model_fields), exclude_none=True)
        ways: list[dict[str, Any]] = [
            {"ngrams": ngrams, "stopwords": stopwords, "symbols": stopwords == "keep", "pivot": pivot}
            for ngrams in (1, 2)
            for stopwords in ("drop", "keep")
        ]
        return list(dict.fromkeys(Text(**(way | fixed)) for way in ways))

    def _member_lists(self, corpus: Corpus) -> list[list[Member]]:
        """Each holds the one before it. Those that know unseen words need a larger table."""
        tokens = int(corpus.lengths.sum())
        work = tokens * len(corpus.labels)
        plain = _QUICK + _FURTHER * (work <= _FURTHER_WORK and tokens <= _FURTHER_TOKENS)
        affordable = work <= _SUBWORD_WORK and tokens <= _SUBWORD_TOKENS
        more = _SUBWORDS * (affordable if self.fixed.subwords is None else self.fixed.subwords)
        more += taught_members(self.fixed.teacher) if self.fixed.teacher else []
        # Without the teacher, a model of two languages would keep each one's classes to itself.
        insists = self.fixed.subwords or len(corpus.lexicon.languages) > 1
        return [plain] * (not insists) + [plain + more] * bool(more)


def describe(blend: Blend) -> str:
    text = blend.text
    reading = [
        "stems" if text.stem else "words",
        *["pairs"] * (text.ngrams - 1),
        *["stopwords"] * (text.stopwords == "keep"),
    ]
    return f"{', '.join(reading)}: {' + '.join(member.name for member in blend.members)}"


def _cheapest_good(candidates: Sequence[_Candidate], margin: float = _LEAST_MARGIN) -> _Candidate:
    best = max(candidate.worth for candidate in candidates)
    return next(candidate for candidate in candidates if candidate.worth > best - margin)


class _Search:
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
            folds.append([matrix @ own.arrays["weights"] + own.arrays["bias"] for own in fitted])
            masses.append(matrix.sum(axis=1).A)
            self._advance()
        margins = {
            member: centred(np.concatenate(own), self._multi_label)
            for member, *own in zip(members, *folds, strict=True)
        }
        return [
            self._weigh(text, {member: margins[member] for member in own}, np.concatenate(masses))
            for own in member_lists
        ]

    def _weigh(self, text: Text, margins: dict[Member, Floats], masses: Floats) -> _Candidate:
        """`masses` is the sum of each document's features."""
        parts: list[Any] = [*margins.values(), self._priors, np.full(1, float(self._multi_label))]
        weights = fit_weights(parts, self._truth, self._multi_label, [0] * len(margins) + [None, None])
        *shares, prior_weight, offset = weights.tolist()
        pulls = [share * own.std() for share, own in zip(shares, margins.values(), strict=True)]
        useful = [own for own, pull in zip(margins, pulls, strict=True) if pull > _LEAST_SHARE * sum(pulls)]
        if not useful:  # Too few rows to tell anything by.
            useful, shares, prior_weight = list(margins), [1 / float(own.std() or 1) for own in margins.values()], 0
        if len(useful) < len(margins):
            return self._weigh(text, {member: margins[member] for member in useful}, masses)
        shift = prior_weight * self._priors + offset * self._multi_label
        total = sum(share * own for share, own in zip(shares, margins.values(), strict=True)) + shift
        likely = probabilities(total, self._multi_label)
        # Counting right answers is noisy. The probability given to them is a steadier sign of the same thing.
        steady = 2 * likely[self._truth].sum() / (likely.sum() + self._truth.sum())
        candidates = []
        # Small classes get their due through the terms, not the bias: with little to go by, the common class wins.
        for cut in _PRIOR_CUTS[: 1 if self._multi_label else None]:
            lift = -cut * self._priors / (masses.mean() or 1)
            guesses = best_guesses(total + masses * lift, self._multi_label)
            scores = score(self._held_out.memberships, guesses, self._multi_label)
            blend = Blend(text, dict(zip(margins, shares, strict=True)), shift, lift)
            candidates.append(_Candidate(blend, scores, (merit(scores) + steady) / 2))
        return _cheapest_good(candidates)
