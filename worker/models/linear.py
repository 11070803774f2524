"""Sparse vectors times a table: a whole linear model, or a network's first layer."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from worker.jit.compiling import compiled
from worker.jit.intrinsics import LANES, add_scaled, load_lanes, prefetch, store_lanes
from worker.jit.memory import table
from worker.jit.types import Floats, Positions
from worker.models.bag import Bags, SparseRows

_LOOK_AHEAD = 32
# How many outputs are summed in one pass over a document.
_PANEL = 4 * LANES
_LOWER_HALF = np.uint32(0xFFFF)


def to_bfloat16(weights: Floats) -> Floats:
    """Rounded to the nearest bfloat16, within 0.4%. Waiting for the table is most of the cost, and that halves it."""
    return ((weights.view(np.uint32) + np.uint32(0x8000)) & ~_LOWER_HALF).view(np.float32)


class Linear:
    """A document with fewer than `full_bias_from` content words gets that much less of the first `classes` biases."""

    def __init__(self, weights: Floats, bias: Floats, full_bias_from: int = 0, classes: int = 0) -> None:
        bits = weights.view(np.uint32).ravel()
        narrow = not np.bitwise_or.reduce(bits) & _LOWER_HALF
        # Whole panels are read, so the last ones need room to run over.
        self._table: NDArray[Any] = table((weights.size + _PANEL,), np.uint16 if narrow else np.float32)
        self._table[:-_PANEL] = bits.view(np.uint16)[1::2] if narrow else weights.ravel()
        self._bias = np.pad(bias, (0, _PANEL))
        self._fading = np.where(np.arange(len(self._bias)) < classes, -self._bias, 0), full_bias_from
        self.terms, self.outputs = weights.shape

    def __call__(self, bags: Bags) -> Floats:
        products = np.empty(len(bags.terms) * self.outputs + _PANEL, np.float32)
        _multiply(bags.vectors, self._table, self._bias, *self._fading, bags.stats.content_words, products)
        return products[:-_PANEL].reshape(-1, self.outputs)


@compiled
def _multiply(
    vectors: SparseRows,
    weights: NDArray[Any],
    bias: Floats,
    fading: Floats,
    full_bias_from: int,
    words: Positions,
    products: Floats,
) -> None:
    """What a panel holds past the last output is junk, which the next document's products overwrite."""
    values, columns, starts = vectors
    outputs, last_entry = len(bias) - _PANEL, len(columns) - 1
    for row in range(len(starts) - 1):
        for first in range(0, outputs, _PANEL):
            width = min(outputs - first, _PANEL)
            one, two = load_lanes(bias, first), load_lanes(bias, first + LANES)
            three, four = load_lanes(bias, first + 2 * LANES), load_lanes(bias, first + 3 * LANES)
            if words[row] < full_bias_from:
                lacking = np.float32(1 - words[row] / full_bias_from)
                one = add_scaled(one, lacking, load_lanes(fading, first))
                two = add_scaled(two, lacking, load_lanes(fading, first + LANES))
                three = add_scaled(three, lacking, load_lanes(fading, first + 2 * LANES))
                four = add_scaled(four, lacking, load_lanes(fading, first + 3 * LANES))
            for entry in range(starts[row], starts[row + 1]):
                coming = columns[np.uint64(min(entry + _LOOK_AHEAD, last_entry))] * outputs + first
                value, offset = values[np.uint64(entry)], columns[np.uint64(entry)] * outputs + first
                prefetch(weights, coming)
                prefetch(weights, coming + width - 1)
                one = add_scaled(one, value, load_lanes(weights, offset))
                if width > LANES:
                    prefetch(weights, coming + LANES)
                    two = add_scaled(two, value, load_lanes(weights, offset + LANES))
                if width > 2 * LANES:
                    prefetch(weights, coming + 2 * LANES)
                    prefetch(weights, coming + 3 * LANES)
                    three = add_scaled(three, value, load_lanes(weights, offset + 2 * LANES))
                    four = add_scaled(four, value, load_lanes(weights, offset + 3 * LANES))
            for part, total in enumerate((one, two, three, four)):
                store_lanes(products, row * outputs + first + part * LANES, total)
