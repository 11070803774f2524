"""Dense and convolutional layers. Each sum has one fixed order, so no answer depends on its batch or processor."""

from collections.abc import Sequence

import numpy as np

from worker.compiled import Floats, Positions, compiled
from worker.machine import LANES, fuse_scaled, load_lanes, store_lanes
from worker.models.arrays import Arrays

_PANEL = 2 * LANES
# Few enough that a layer's output is still in the cache for the next.
_DOCUMENTS_AT_ONCE = 32


class Dense:
    """Its weights are cut into panels of columns, each ending with its bias. Outputs are padded to whole panels."""

    def __init__(self, weights: Floats, bias: Floats) -> None:
        self.inputs, self.outputs = weights.shape
        padded = np.pad(np.vstack([weights, bias]), [(0, 0), (0, -self.outputs % _PANEL)])
        self._panels = padded.reshape(self.inputs + 1, -1, _PANEL).transpose(1, 0, 2).copy()
        self.padded_outputs = padded.shape[1]

    def at(self, values: Floats, starts: Positions, products: Floats | None = None) -> Floats:
        """A row for the inputs that begin at each of `starts`, which are positions in the flattened values."""
        if starts.max(initial=0) + self.inputs > values.size and len(starts):
            raise ValueError("a layer takes more inputs than it is given")
        if products is None:
            products = np.empty((len(starts), self.padded_outputs), np.float32)
        _multiply(values.ravel(), starts, self._panels, products)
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
    pooled = np.zeros((documents * kept, layer.outputs), np.float32)
    _pool(layer.at(values, starts.ravel()), pool, pooled)
    return pooled.reshape(documents, kept * layer.outputs)


@compiled
def _pool(products: Floats, pool: int, pooled: Floats) -> None:
    """`pooled` comes as zeros, which makes this ReLU too."""
    for row in range(len(pooled)):
        highest = pooled[row]
        for position in range(row * pool, (row + 1) * pool):
            own = products[position]
            for channel in range(len(highest)):
                highest[channel] = max(highest[channel], own[channel])


@compiled
def _multiply(values: Floats, starts: Positions, panels: Floats, products: Floats) -> None:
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
                a0, a1 = fuse_scaled(a0, of_a[at], low), fuse_scaled(a1, of_a[at], high)
                b0, b1 = fuse_scaled(b0, of_b[at], low), fuse_scaled(b1, of_b[at], high)
                c0, c1 = fuse_scaled(c0, of_c[at], low), fuse_scaled(c1, of_c[at], high)
                d0, d1 = fuse_scaled(d0, of_d[at], low), fuse_scaled(d1, of_d[at], high)
            for row, low, high in ((a, a0, a1), (b, b0, b1), (c, c0, c1), (d, d0, d1)):
                store_lanes(products, row * width + panel * _PANEL, low)
                store_lanes(products, row * width + panel * _PANEL + LANES, high)
