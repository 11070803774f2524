"""Quick learners for self-training. Each scores a document as if it had not seen it.

Otherwise every guess would be its own best evidence, and self-training would correct none.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_matrix
from sklearn.preprocessing import normalize
from sklearn.utils.extmath import randomized_svd, safe_sparse_dot

from worker.jit.compiling import compiled
from worker.jit.types import Floats, Positions

_SMOOTHING = 0.3
_DIMENSIONS = 256
# The directions of a corpus show in this many documents.
_MOST_FOR_DIRECTIONS = 20_000
# Under this share of a term's count, the logarithm of what remains is as good as a straight line.
_SMALL_SHARE = np.float32(0.02)


class Table(NamedTuple):
    """A linear model over terms, and the `margins` that it gives each document when that one is left out."""

    weights: Floats
    bias: Floats
    margins: Floats


def standardised(margins: NDArray[Any]) -> Floats:
    centred = margins - margins.mean(axis=1, keepdims=True)
    scaled: Floats = (centred / (centred.std() or 1)).astype(np.float32)
    return scaled


def naive_bayes(terms: csr_matrix, targets: Floats) -> Table:
    """`targets` has each document's weight in each class. A term that no document has favours none."""
    counts = terms.T @ targets
    totals = counts.sum(axis=0) + np.float32(1e-6)
    smoothing = _SMOOTHING * totals / totals.sum()
    counts += smoothing
    weights = np.log(counts / smoothing)
    margins, reciprocals = terms @ weights, np.ascontiguousarray(1 / counts.T)
    _leave_one_out(terms.data, terms.indices, terms.indptr, targets, reciprocals, smoothing, margins)
    return Table(weights, np.zeros_like(totals), margins)


@compiled
def _leave_one_out(
    values: Floats,
    columns: Positions,
    starts: Positions,
    targets: Floats,
    reciprocals: Floats,
    smoothing: Floats,
    margins: Floats,
) -> None:
    """Takes each document's own share of the counts out of its margins. `reciprocals` has a row for each class."""
    for row in range(len(margins)):
        amounts, terms = values[starts[row] : starts[row + 1]], columns[starts[row] : starts[row + 1]]
        for label in range(len(smoothing)):
            target, of_class, total = targets[row, label], reciprocals[label], np.float32(0)
            for entry in range(len(terms)):
                reciprocal = of_class[np.uint64(terms[entry])]
                share = amounts[entry] * target * reciprocal
                lost = -share
                if share > _SMALL_SHARE:
                    lost = np.log(max(np.float32(1) - share, smoothing[label] * reciprocal))
                total += amounts[entry] * lost
            margins[row, label] += total


def kernel_ridge(views: Sequence[Any], weights: Sequence[float], rows: Positions, truth: Floats) -> Floats:
    """Margins for every document, from a few `rows` among them. Views are matrices, dense or sparse."""
    weighted = list(zip(weights, views, strict=True))
    kernel = sum(weight * safe_sparse_dot(view[rows], view[rows].T, dense_output=True) for weight, view in weighted)
    inverse, centred = np.linalg.inv(kernel + np.eye(len(rows), dtype=np.float32)), truth - truth.mean(axis=0)
    coefficients = inverse @ centred
    margins: Floats = np.sum([weight * (view @ (view[rows].T @ coefficients)) for weight, view in weighted], axis=0)
    margins[rows] = centred - coefficients / inverse.diagonal()[:, None]
    return margins


def main_directions(terms: csr_matrix, seed: int) -> Floats:
    """Latent semantic analysis: a vector for each term, in which the strongest directions count most."""
    sample = terms[:: terms.shape[0] // _MOST_FOR_DIRECTIONS + 1]
    _, strengths, directions = randomized_svd(
        sample, min(_DIMENSIONS, sample.shape[0] // 2), n_iter=3, random_state=seed
    )
    scaled: Floats = np.ascontiguousarray(directions.T * (strengths / (strengths[0] or 1)), np.float32)
    return scaled


class Ridge:
    """Ridge regression on documents' directions. `places` are their centred vectors, and a zero one takes no part."""

    def __init__(self, places: Floats, row_weights: Floats, strength: float) -> None:
        self._lengths = np.linalg.norm(places, axis=1, keepdims=True)
        self._places, self._row_weights = normalize(places), row_weights[:, None]
        gram = (self._places * self._row_weights).T @ self._places
        penalty = strength * (np.trace(gram) or 1) / len(gram)
        self._inverse = np.linalg.inv(gram + penalty * np.eye(len(gram))).astype(np.float32)
        leverages = np.einsum("nd,nd->n", self._places @ self._inverse, self._places)[:, None] * self._row_weights
        self._leverages = np.minimum(leverages, np.float32(0.9))

    def fit(self, targets: Floats) -> tuple[Floats, Floats]:
        """The coefficients, and each document's margins when it is left out."""
        shares = targets.mean(axis=0)
        # Without this, a small class's margins would always be small too.
        centred = (targets - shares) / np.sqrt(shares + np.float32(1e-6))
        coefficients = self._inverse @ (self._places.T @ (centred * self._row_weights))
        return coefficients, (self._places @ coefficients - self._leverages * centred) / (1 - self._leverages)

    def table(self, targets: Floats, projection: Floats, centre: Floats) -> Table:
        """For places that are the documents' terms times `projection`, less `centre`."""
        coefficients, margins = self.fit(targets)
        return Table(projection @ coefficients, -centre @ coefficients, margins * self._lengths)
