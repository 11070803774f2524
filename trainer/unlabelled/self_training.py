"""Guesses the classes of the stream's documents, and makes a table of the guesses.

Labelled rows and the classes' names give a first guess. Then, again and again, each view learns the guesses and has its
say in the next ones. What one view gets wrong, the others mostly do not.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_matrix, vstack
from scipy.special import softmax
from sklearn.preprocessing import normalize

from trainer.data.corpus import Corpus
from trainer.data.lexicon import positions_in
from trainer.features.vocabulary import Vocabulary
from trainer.selection.calibration import centred, fit_weights
from trainer.unlabelled.learners import Ridge, Table, kernel_ridge, naive_bayes, standardised
from trainer.unlabelled.shares import estimated_shares, hold_to
from trainer.unlabelled.views import Views
from worker.jit.types import Flags, Floats, Numbers, Positions

# The guesses get sharper from round to round.
_TEMPERATURES = np.geomspace(1, 0.5, 12)
# With names alone, the classes are first held to one size, so that none dies before it has found its documents.
_EVEN_ROUNDS = 2
_FIRST_GUESS_SAY = 0.2
# A long document's own words soon tell more than the teacher does. With this many terms, the teacher's say is halved.
_TERMS_TO_RIVAL_TEACHER = 20
# However few they are, the labelled rows weigh this much beside the stream.
_LEAST_ROW_SHARE = 0.05
_ROWS_TO_WEIGH_TABLES = 5000
# The first guess costs the cube of its rows.
_ROWS_FOR_FIRST_GUESS = 1000
# The margin of a class that there is no sign of.
_NEVER = -20


@dataclass(frozen=True)
class SelfTraining:
    """`labelled` holds the rows that the views were made with."""

    views: Views
    labelled: Corpus

    @property
    def vocabulary(self) -> Vocabulary:
        return self.views.vocabulary

    def has_sign_of(self, seeds: Corpus) -> Flags:
        """For each class: whether it has a row, or a name that some view can place."""
        named = [view.names.any(axis=1) for view in self.views.dense if view.names is not None]
        signs: Flags = np.any([seeds.label_counts > 0, self.views.terms.names.getnnz(axis=1) > 0, *named], axis=0)
        return signs

    def table(self, seeds: Corpus) -> tuple[Floats, Floats]:
        """Weights for the vocabulary's terms, and the bias. Of the labelled rows, only the `seeds` take part."""
        weights = np.zeros((len(self.vocabulary), len(seeds.labels)), np.float32)
        bias = np.full(len(seeds.labels), _NEVER, np.float32)
        run = self._run(seeds)
        weights[:, run.classes], bias[run.classes] = run.table(run.guesses())
        return weights, bias

    def class_weights(self) -> Numbers:
        """How many times commoner each class is in the stream than among the labelled rows."""
        run, counts = self._run(self.labelled), self.labelled.label_counts
        weights = np.ones(len(counts))
        if run.shares is not None:
            weights[run.classes] = run.shares * counts.sum() / np.maximum(counts[run.classes], 1)
        return weights

    def _run(self, seeds: Corpus) -> _Run:
        rows, classes = positions_in(self.labelled.documents, seeds.documents), np.flatnonzero(self.has_sign_of(seeds))
        return _Run(self.views, rows, seeds.truth[:, classes].astype(np.float32), classes)


class _Run:
    """Every matrix has the stream's documents first, and then the seeds."""

    def __init__(self, views: Views, rows: Positions, truth: Floats, classes: Positions) -> None:
        self._views, self._truth, self.classes = views, truth, classes
        self._stream = views.terms.documents.shape[0]
        self._terms: csr_matrix = vstack([views.terms.documents, views.terms.rows[rows]], "csr")
        self._row_weights = np.ones(self._terms.shape[0], np.float32)
        self._row_weights[self._stream :] = max(1, _LEAST_ROW_SHARE * self._stream / max(len(rows), 1))
        places = [np.concatenate([view.documents, view.rows[rows]]) for view in views.dense]
        self._ridges = [
            Ridge(placed, self._row_weights, view.strength) for placed, view in zip(places, views.dense, strict=True)
        ]
        self._first, self.shares = self._first_guess([normalize(placed) for placed in places])

    def guesses(self) -> Floats:
        margins = self._first
        shortness = 1 / (1 + np.square(self._terms.getnnz(axis=1)[:, None] / _TERMS_TO_RIVAL_TEACHER, dtype=np.float32))
        for number, temperature in enumerate(_TEMPERATURES):
            guesses = self._soft_labels(margins, temperature, even=number < _EVEN_ROUNDS)
            total = standardised(naive_bayes(self._terms, guesses * self._row_weights[:, None]).margins)
            for view, ridge in zip(self._views.dense, self._ridges, strict=True):
                total += view.weight * (shortness if view.is_from_teacher else 1) * standardised(ridge.fit(guesses)[1])
            margins = standardised((1 - _FIRST_GUESS_SAY) * standardised(total) + _FIRST_GUESS_SAY * self._first)
        return self._soft_labels(margins, _TEMPERATURES[-1], even=False)

    def table(self, guesses: Floats) -> tuple[Floats, Floats]:
        """The views that can be served, each weighted by how well it guesses a document that it left out."""
        tables: list[Table] = [naive_bayes(self._terms, guesses * self._row_weights[:, None])]
        for view, ridge in zip(self._views.dense, self._ridges, strict=True):
            if view.projection is not None and view.centre is not None:
                tables.append(ridge.table(guesses, view.projection, view.centre))
        some = slice(min(self._stream, _ROWS_TO_WEIGH_TABLES))
        priors = centred(np.log(guesses[: self._stream].mean(axis=0, keepdims=True) + 1e-6), False)
        parts = [*(centred(table.margins[some], False) for table in tables), priors]
        *shares, prior_share = fit_weights(parts, guesses[some], False, [0] * len(tables) + [None])
        weights = sum(share * centred(table.weights, False) for share, table in zip(shares, tables, strict=True))
        bias = sum(share * table.bias for share, table in zip(shares, tables, strict=True)) + prior_share * priors[0]
        return np.asarray(weights, np.float32), np.asarray(bias - bias.mean(), np.float32)

    def _first_guess(self, places: list[Floats]) -> tuple[Floats, Numbers | None]:
        """Margins for the stream and the seeds, and the classes' shares of the stream if the seeds can tell them."""
        by_names = self._by_names(places)
        if not len(self._truth):
            return by_names, None
        chosen = _by_turns(self._truth.argmax(axis=1), max(_ROWS_FOR_FIRST_GUESS, len(self.classes)))
        rows, truth = self._stream + chosen, self._truth[chosen]
        says = [1, *(view.weight for view in self._views.dense)]
        by_rows = standardised(kernel_ridge([self._terms, *places], says, rows, truth))
        # Names such as "1" and "2" say nothing, and the labelled rows show it.
        trust = np.clip((by_names[rows] * truth).sum() / len(truth), 0, 1)
        sizes = truth.sum(axis=0)
        margins = standardised(np.where(sizes > 0, by_rows + trust * by_names, (1 + trust) * by_names))
        if np.count_nonzero(sizes >= 2) < max(2, len(sizes) / 2):
            return margins, None
        return margins, estimated_shares(margins[: self._stream], margins[rows], truth)

    def _by_names(self, places: list[Floats]) -> Floats:
        # A name is in few documents, so the others are scored by how like those they are.
        mentions = (self._terms @ self._views.terms.names[self.classes].T).toarray()
        spread = places[0] @ (places[0].T @ mentions)
        total = standardised((spread - spread.mean(axis=0)) / (spread.std(axis=0) + 1e-9))
        for view, placed in zip(self._views.dense, places, strict=True):
            if view.names is not None:
                total += view.weight * standardised(placed @ view.names[self.classes].T)
        return standardised(total)

    def _soft_labels(self, margins: Floats, temperature: float, even: bool) -> Floats:
        """Without estimated shares, each class is held to the share that it wins outright."""
        guesses: NDArray[Any] = softmax(margins / np.float32(temperature), axis=1) + np.float32(1e-12)
        stream = guesses[: self._stream]
        won: Numbers = np.bincount(stream.argmax(axis=1), minlength=margins.shape[1]) * np.float64(not even) + 1
        hold_to(stream, won if self.shares is None else self.shares)
        guesses[self._stream :] = self._truth
        return guesses


def _by_turns(targets: Positions, limit: int) -> Positions:
    """Up to so many rows, which the classes take turns to give."""
    order = np.argsort(targets, kind="stable")
    turns = np.arange(len(order)) - np.searchsorted(targets[order], targets[order])
    return order[np.argsort(turns, kind="stable")[:limit]]
