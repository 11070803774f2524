"""Whether validation shows a model to be any better than guessing."""

from dataclasses import dataclass

import numpy as np
from scipy.sparse import csr_matrix

# With fewer held-out rows, no result says much. A bad one needs more: each fold of a tiny set lacks much of it.
_LEAST_ROWS, _LEAST_ROWS_TO_REFUSE = 30, 50
# The best of the models that `auto` tries beats chance by two standard errors now and then.
_CLEAR_ERRORS = 3
# Shares of the way from guessing to no mistakes at all: too little to count, and enough to be of use.
_NEGLIGIBLE, _USEFUL = 0.05, 0.3


@dataclass(frozen=True)
class Skill:
    """Cohen's kappa, and its standard error if the same guesses were dealt to the rows at random."""

    rows: int
    kappa: float
    error: float

    @classmethod
    def of(cls, truth: csr_matrix, guesses: csr_matrix) -> Skill:
        rows, due, given = truth.shape[0], truth.astype(np.float64), guesses.astype(np.float64)
        due_counts, given_counts = due.sum(axis=0).A1, given.sum(axis=0).A1
        expected = due_counts @ given_counts / rows
        crossed = np.square(given @ due_counts).sum() + np.square(due @ given_counts).sum()
        variance = ((due.T @ due).multiply(given.T @ given).sum() - crossed / rows + expected**2) / max(rows - 1, 1)
        room = (due.nnz + given.nnz) / 2 - expected or 1
        return cls(rows, (due.multiply(given).sum() - expected) / room, np.sqrt(max(variance, 0)) / room)

    @property
    def is_shown(self) -> bool:
        return self.rows >= _LEAST_ROWS and self.kappa > max(_CLEAR_ERRORS * self.error, _NEGLIGIBLE)

    @property
    def is_ruled_out(self) -> bool:
        """Otherwise, if it is not shown either, there were too few rows to tell."""
        hopeless = self.kappa <= _NEGLIGIBLE or self.kappa + 2 * self.error < _USEFUL
        return self.rows >= _LEAST_ROWS_TO_REFUSE and not self.is_shown and hopeless
