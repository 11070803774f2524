"""Dense and convolutional layers. Each sum has one fixed order, so no answer depends on its batch or processor."""

from collections.abc import Sequence

import numpy as np

from worker.jit.compiling import compiled
from worker.jit.intrinsics import LANES, fuse_scaled, larger_lanes, load_lanes, store_lanes
from worker.jit.types import Floats, Positions
from worker.models.arrays import Arrays

_PANEL = 2 * LANES
# Few enough that a layer's output is still in the cache for the next.
_DOCUMENTS_AT_ONCE = 16


class Dense:
    """Its weights are cut into panels of columns, each ending with its bias. Outputs are padded to whole panels.

    A narrow layer would leave half of its panel empty, so the second half of its inputs goes there.
    """

    def __init__(self, weights: Floats, bias: Floats) -> None:
        self.inputs, self.outputs = weights.shape
        self._folded = self.outputs <= LANES and self.inputs % 2 == 0
        if self._folded:
            weights = np.hstack(np.split(np.pad(weights, [(0, 0), (0, LANES - self.outputs)]), 2))
            bias = np.pad(bias, (0, _PANEL - self.outputs))
        padded = np.pad(np.vstack([weights, bias]), [(0, 0), (0, -len(bias) % _PANEL)])
        self._panels = padded.reshape(len(padded), -1, _PANEL).transpose(1, 0, 2).copy()
        self.padded_outputs = LANES if self._folded else padded.shape[1]

    def at(self, values: Floats, starts: Positions, products: Floats | None = None) -> Floats:
        """A row for the inputs that begin at each of `starts`, which are positions in the flattened values."""
        if starts.max(initial=0) + self.inputs > values.size and len(starts):
            raise ValueError("a layer takes more inputs than it is given")
        if products is None:
            products = np.empty((len(starts), self.padded_outputs), np.float32)
        _multiply(values.ravel(), starts, self._panels, self._folded, products)
        return products

    def __call__(self, rows: Floats) -> Floats:
        return self.at(rows, np.arange(len(rows)) * rows.shape[1])[:, : self.outputs]


class Stack:
    """Hidden layers, each with ReLU and max pooling, and then the last layer.

    Values are (position, channel), and begin as one channel. A layer whose weights span them all is dense.
    """

    def __init__(self, arrays: Arrays, pools: Sequence[int]) -> None:
        self._hidden = [(Dense(*arrays.layer(f"hidden{depth}_")), pool) for depth, pool in enumerate(pools)]
        self._last = Dense(*arrays.layer())
        self.outputs = self._last.outputs

    def __call__(self, rows: Floats) -> Floats:
        margins = np.empty((len(rows), self.outputs), np.float32)
        for start in range(0, len(rows), _DOCUMENTS_AT_ONCE):
            values, channels = rows[start : start + _DOCUMENTS_AT_ONCE], 1
            for layer, pool in self._hidden:
                values, channels = _convolve(values, channels, layer, pool), layer.outputs
            margins[start : start + len(values)] = self._last(values)
        return margins


def _convolve(values: Floats, channels: int, layer: Dense, pool: int) -> Floats:
    documents, size = values.shape
    kept = max((size - layer.inputs) // channels + 1, 0) // pool
    starts = np.arange(documents)[:, None] * size + np.arange(kept * pool) * channels
    pooled = np.empty(documents * kept * layer.outputs + LANES, np.float32)
    pooled[:LANES] = 0
    _pool(layer.at(values, starts.ravel()), pool, (documents * kept, layer.outputs), pooled)
    return pooled[:-LANES].reshape(documents, kept * layer.outputs)


@compiled
def _pool(products: Floats, pool: int, shape: tuple[int, int], pooled: Floats) -> None:
    """`pooled` starts with zeros, which make this ReLU too. What runs past a row is overwritten by the next."""
    zeros, channels, width = load_lanes(pooled, 0), shape[1], products.shape[1]
    for row in range(shape[0]):
        for first in range(0, channels, LANES):
            highest = zeros
            for position in range(row * pool, (row + 1) * pool):
                highest = larger_lanes(highest, load_lanes(products, position * width + first))
            store_lanes(pooled, row * channels + first, highest)


@compiled
def _multiply(values: Floats, starts: Positions, panels: Floats, folded: bool, products: Floats) -> None:
    """Four rows (a to d) by two vectors at a time, all in registers. Past the end, the last row is done again."""
    inputs, width, last = panels.shape[1] - 1, products.shape[1], len(starts) - 1
    for panel in range(len(panels)):
        weights = panels[panel]
        for a in range(0, len(starts), 4):
            b, c, d = min(a + 1, last), min(a + 2, last), min(a + 3, last)
            of_a, of_b, of_c, of_d = values[starts[a] :], values[starts[b] :], values[starts[c] :], values[starts[d] :]
            a0 = b0 = c0 = d0 = load_lanes(weights, inputs * _PANEL)
            a1 = b1 = c1 = d1 = load_lanes(weights, inputs * _PANEL + LANES)
            for at in range(inputs):
                low, high = load_lanes(weights, at * _PANEL), load_lanes(weights, at * _PANEL + LANES)
                for_a, for_b, for_c, for_d = of_a[at], of_b[at], of_c[at], of_d[at]
                a0, b0 = fuse_scaled(a0, for_a, low), fuse_scaled(b0, for_b, low)
                c0, d0 = fuse_scaled(c0, for_c, low), fuse_scaled(d0, for_d, low)
                if folded:
                    later = np.uint64(at + inputs)
                    for_a, for_b, for_c, for_d = of_a[later], of_b[later], of_c[later], of_d[later]
                a1, b1 = fuse_scaled(a1, for_a, high), fuse_scaled(b1, for_b, high)
                c1, d1 = fuse_scaled(c1, for_c, high), fuse_scaled(d1, for_d, high)
            for row, low, high in ((a, a0, a1), (b, b0, b1), (c, c0, c1), (d, d0, d1)):
                if folded:
                    store_lanes(products, row * width, fuse_scaled(low, np.float32(1), high))
                else:
                    store_lanes(products, row * width + panel * _PANEL, low)
                    store_lanes(products, row * width + panel * _PANEL + LANES, high)
