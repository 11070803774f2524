"""Sparse vectors times a table: a whole linear model, or a network's first layer."""

import numpy as np

from worker.compiled import Floats, compiled
from worker.machine import LANES, add_scaled, load_lanes, prefetch, store_lanes, table
from worker.models.bag import Bags, SparseRows

_LOOK_AHEAD = 32


class Linear:
    def __init__(self, weights: Floats, bias: Floats) -> None:
        # The bias is the last row. Whole vectors are read, so the last ones need room to run over.
        self._table = table((weights.size + bias.size + LANES,), np.float32)
        rows = self._table[:-LANES].reshape(-1, len(bias))
        rows[:-1], rows[-1] = weights, bias
        self.terms, self.outputs = weights.shape

    def __call__(self, bags: Bags) -> Floats:
        products = np.empty(len(bags.terms) * self.outputs + LANES, np.float32)
        _multiply(bags.vectors, self._table, self.outputs, products)
        return products[:-LANES].reshape(-1, self.outputs)


@compiled
def _multiply(vectors: SparseRows, weights: Floats, outputs: int, products: Floats) -> None:
    """What a vector holds past the last output is junk, which the next document's products overwrite."""
    values, columns, starts = vectors
    bias, last_entry = len(weights) - LANES - outputs, len(columns) - 1
    for row in range(len(starts) - 1):
        for first in range(0, outputs, LANES):
            total = load_lanes(weights, bias + first)
            for entry in range(starts[row], starts[row + 1]):
                coming = columns[np.uint64(min(entry + _LOOK_AHEAD, last_entry))] * outputs
                prefetch(weights, coming + first)
                prefetch(weights, coming + min(first + 2 * LANES, outputs) - 1)
                own = load_lanes(weights, columns[np.uint64(entry)] * outputs + first)
                total = add_scaled(total, values[np.uint64(entry)], own)
            store_lanes(products, row * outputs + first, total)
