"""The background class: the part of the stream that is about none of the task's classes.

A classifier that tells the stream from the labelled rows finds what those rows lack. That may be a new subject, or only
another publisher. A new subject shows in the documents that fit no class. Another publisher shows everywhere, also in
the documents that each class is surest of, and its documents still fall into the classes.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.optimize import minimize
from scipy.sparse import csr_matrix, diags, vstack
from scipy.sparse.linalg import norm
from scipy.special import expit
from sklearn.metrics import cohen_kappa_score
from sklearn.preprocessing import normalize

from trainer.features.vocabulary import Vocabulary, content_word_mask
from trainer.unlabelled.learners import Ridge, Table, main_directions, naive_bayes
from trainer.unlabelled.sample import LEAST_DOCUMENTS_A_TERM
from worker.jit.types import Flags, Floats, Numbers, Positions

_STRENGTH = 0.1
# How much a low margin counts towards a new subject, beside being unlike the labelled rows.
_MARGIN_SAY = 0.5
# The stream is compared with the labelled rows beyond each of these quantiles of theirs.
_QUANTILES = np.array([0.6, 0.7, 0.8, 0.9, 0.95])
_STANDARD_ERRORS, _LEAST_SHARE, _MOST_SHARE = 3, 0.02, 0.98
# A class is sure of a document whose margin is above that of this share of its own rows.
_SURE_QUANTILE, _LEAST_SURE = 0.33, 3
# Sure documents show only part of another publisher's share, and a little of a new subject's.
_SHIFT_QUANTILE, _SHIFT_SHOWN, _LEAST_SHIFT = 0.8, 0.7, 0.15
# Beyond this quantile a document is unlike the rows. Under this share of their agreement, its class is a mere guess.
_UNLIKE_QUANTILE, _LEAST_AGREEMENT = 0.95, 0.5
# The estimate is a lower bound, so this much of the other documents is taken as well.
_CAUTION = 0.03
_WORDS = 8


class Scored(NamedTuple):
    """Documents' vectors, and their margins from a model of labelled rows that had not seen them."""

    terms: csr_matrix
    margins: Floats


@dataclass(frozen=True)
class Background:
    """`weights` and `bias` give the log odds that a document belongs to it."""

    share: float
    weights: Floats
    bias: float
    words: list[str]


def find_background(
    vocabulary: Vocabulary, rows: Scored, targets: Positions, stream: Scored, seed: int
) -> Background | None:
    """None unless the stream clearly has one. `targets` are the rows' classes."""
    terms, margins = vstack([rows.terms, stream.terms], "csr"), np.concatenate([rows.margins, stream.margins])
    # The vocabulary has the rare words of the rows and not those of the stream, which alone would tell them apart.
    usable = content_word_mask(vocabulary, vocabulary.corpus.lexicon) & (
        vocabulary.all_frequencies >= LEAST_DOCUMENTS_A_TERM
    )
    terms = terms @ diags(usable.astype(np.float32))
    served_length = norm(terms[len(targets) :], axis=1).mean()
    if not served_length:
        return None
    comparison = _Comparison(normalize(terms), margins, targets, seed)
    if not (share := comparison.share()):
        return None
    taken = share + _CAUTION * (1 - share)
    members = comparison.most_unlike(taken)
    table = comparison.table(members, taken)
    pulls = (terms[members].mean(axis=0) - terms[: len(targets)].mean(axis=0)).A1 * (vocabulary.other_frequencies > 0)
    words = [vocabulary.spellings[term] for term in np.argsort(-pulls)[:_WORDS] if pulls[term] > 0]
    return Background(share, (table.weights * usable / served_length).astype(np.float32), float(table.bias), words)


class _Comparison:
    """Every matrix has the labelled rows first, and then the stream."""

    def __init__(self, terms: csr_matrix, margins: Floats, targets: Positions, seed: int) -> None:
        self._terms, self._best, self._classes = terms, margins.argmax(axis=1), np.unique(targets)
        self._is_stream = np.arange(len(margins)) >= len(targets)
        self._is_row, self._chance = ~self._is_stream, np.random.default_rng(seed)
        bars = np.full(margins.shape[1], np.inf)
        bars[self._classes] = [
            np.quantile(margins[: len(targets)][targets == at, at], _SURE_QUANTILE) for at in self._classes
        ]
        self._is_sure = margins.max(axis=1) >= bars[self._best]
        self._row_weights = self._like_the_stream(targets, margins.shape[1])
        self._all_weights = np.append(self._row_weights, np.ones(self._is_stream.sum())).astype(np.float32)
        self._projection = main_directions(terms, seed)
        places = terms @ self._projection
        self._centre = places.mean(axis=0)
        self._ridge = Ridge(places - self._centre, self._all_weights, _STRENGTH)
        self._unlikeness = self._ridge.fit(self._is_stream[:, None].astype(np.float32))[1][:, 0]
        top = margins.max(axis=1)
        self._novelty = self._unlikeness / self._spread(self._unlikeness) - _MARGIN_SAY * top / self._spread(top)

    def share(self) -> float:
        excess = _excess(self._novelty[self._is_stream], self._novelty[self._is_row], _QUANTILES, self._row_weights)
        variance = np.square(self._row_weights).mean() / self._is_row.sum() + 1 / self._is_stream.sum()
        if (excess / np.sqrt(variance * (1 - _QUANTILES) / _QUANTILES)).max() < _STANDARD_ERRORS:
            return 0
        shift = self._shift()
        is_publisher = shift > _LEAST_SHIFT and self._unlike_documents_fall_into_classes()
        share = float(excess.max() - shift / _SHIFT_SHOWN * is_publisher)
        return min(share, _MOST_SHARE) if share >= _LEAST_SHARE else 0

    def most_unlike(self, share: float) -> Flags:
        members: Flags = self._is_stream & (self._novelty >= np.quantile(self._novelty[self._is_stream], 1 - share))
        return members

    def table(self, members: Flags, share: float) -> Table:
        """With one column."""
        sides = np.stack([~members, members], axis=1).astype(np.float32)
        bayes = Table(*(np.diff(part)[..., 0] for part in naive_bayes(self._terms, sides * self._all_weights[:, None])))
        ridge = Table(*(part[..., 0] for part in self._ridge.table(sides[:, 1:], self._projection, self._centre)))
        spreads = self._spread(bayes.margins), self._spread(ridge.margins)
        both = Table(*(first / spreads[0] + second / spreads[1] for first, second in zip(bayes, ridge, strict=True)))
        scale, shift = self._log_odds(both.margins, share)
        return Table(scale * both.weights, scale * both.bias + shift, scale * both.margins + shift)

    def _like_the_stream(self, targets: Positions, classes: int) -> Numbers:
        """Weights for the rows, since a class that is commoner in the stream than among them is no new subject."""
        counts = np.bincount(targets, minlength=classes)
        sure = np.bincount(self._best[self._is_stream & self._is_sure], minlength=classes)
        weights = (sure + _LEAST_SHARE * self._is_stream.sum() * counts / len(targets))[targets] / counts[targets]
        scaled: Numbers = weights / weights.mean()
        return scaled

    def _spread(self, scores: Floats) -> float:
        return float(scores[self._is_row].std() or 1)

    def _shift(self) -> float:
        """The share of its sure documents that is unlike the rows, in the median class."""
        shifts = []
        for label in self._classes:
            sure = self._is_sure & (self._best == label)
            documents, rows = self._unlikeness[sure & self._is_stream], self._unlikeness[sure & self._is_row]
            enough = min(len(documents), len(rows)) >= _LEAST_SURE
            shifts.append(float(_excess(documents, rows, np.array([_SHIFT_QUANTILE]))[0]) if enough else 0)
        return float(np.quantile(shifts, 0.5, method="lower"))

    def _unlike_documents_fall_into_classes(self) -> bool:
        """A weak model is sure of documents on other subjects too, but those of one class have little in common."""
        is_unlike = self._unlikeness > np.quantile(self._unlikeness[self._is_row], _UNLIKE_QUANTILE)
        unlike, rows = np.flatnonzero(self._is_stream & is_unlike), np.flatnonzero(self._is_row)
        if not (count := min(len(unlike), len(rows))):
            return True
        unlike, rows = (self._chance.choice(some, count, replace=False) for some in (unlike, rows))
        of_unlike, of_rows = self._terms[unlike], self._terms[rows]
        # Short texts have less in common too, so the rows are cut to the same length.
        of_rows.data *= self._chance.random(of_rows.nnz) < of_unlike.nnz / max(of_rows.nnz, 1)
        usual = _agreement(normalize(of_rows), self._best[rows])
        return _agreement(of_unlike, self._best[unlike]) >= _LEAST_AGREEMENT * usual

    def _log_odds(self, scores: Floats, share: float) -> Numbers:
        """A scale and a shift, from the one thing that is known of each document: whether it is a labelled row."""
        rows = self._is_row.sum()
        labelled_share = rows / (rows + (1 - share) * self._is_stream.sum())
        spread = scores.std() or 1

        def loss(line: Numbers) -> float:
            is_row = labelled_share * expit(-(line[0] * scores / spread + line[1]))
            likelihood = self._row_weights @ np.log(is_row[:rows] + 1e-4) + np.log1p(-is_row[rows:]).sum()
            return float(0.01 * line[0] ** 2 - likelihood)

        start = [2, -2 * np.quantile(scores[rows:], 1 - share) / spread]
        line: Numbers = minimize(loss, start, bounds=[(0, None), (None, None)]).x / [spread, 1]
        return line


def _agreement(terms: csr_matrix, classes: Positions) -> float:
    """How well each document's class can be told from the other documents, by Cohen's kappa."""
    present, classes = np.unique(classes, return_inverse=True)
    guesses = naive_bayes(terms, np.eye(len(present), dtype=np.float32)[classes]).margins.argmax(axis=1)
    return float(cohen_kappa_score(classes, guesses)) if len(present) > 1 else 0


def _excess(documents: Floats, rows: Floats, quantiles: Numbers, row_weights: Numbers | None = None) -> Numbers:
    """At each of the rows' quantiles, the least share of the documents that must be of another kind."""
    bars = np.quantile(rows, quantiles, weights=row_weights, method="inverted_cdf")
    excess: Numbers = ((documents[:, None] > bars).mean(axis=0) - (1 - quantiles)) / quantiles
    return excess
