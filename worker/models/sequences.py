"""Networks that read words in order. A word's embedding times the first layer is looked up, not multiplied."""

from collections.abc import Callable
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from schemas.manifest import HeadSettings
from worker.jit.compiling import compiled
from worker.jit.intrinsics import LANES, add_scaled, choose, larger_lanes, load_lanes, prefetch, store_lanes
from worker.jit.memory import table
from worker.jit.types import Floats, Positions
from worker.models.arrays import Arrays
from worker.models.bag import Bags, Vectorizer
from worker.models.layers import Dense
from worker.text.tokens import Tokens

_TABLE_BYTES = 48 << 20
_WORDS_AT_ONCE = 2048
_DOCUMENTS_AT_ONCE = 128
_HALF = np.float32(0.5)


def first_words(features: Vectorizer, terms: Tokens, limit: int) -> tuple[Positions, Positions]:
    """The rows of each document's first terms, with 0 for an unknown one, and where each document starts."""
    lengths = np.minimum(np.diff(terms.starts), limit)
    starts = np.append(0, lengths.cumsum())
    positions = np.arange(starts[-1]) + np.repeat(terms.starts[:-1] - starts[:-1], lengths)
    return features.rows(terms.hashes[positions]).astype(np.int64), starts


class _Products(NamedTuple):
    """A place is a row of `common` or, counting on past its end, of `rare`. Each ends with a row to run over into."""

    common: Floats
    rare: Floats


class _WordTable:
    """Products are kept for the commonest words. The others' are made when asked for, with the very same result."""

    def __init__(self, arrays: Arrays) -> None:
        embeddings, (weights, self.bias) = arrays.matrix("embeddings"), arrays.layer("words_")
        if embeddings.shape[1] != len(weights):
            raise ValueError("the embeddings do not match the layer after them")
        self.terms = len(embeddings)
        self._embeddings = np.pad(embeddings, [(1, 0), (0, 0)])
        self._layer = Dense(weights, np.zeros_like(self.bias))
        self._kept = min(self.terms, _TABLE_BYTES // 4 // self._layer.padded_outputs) + 1
        self._common = self._multiply(np.arange(self._kept), table)

    def _multiply(self, rows: Positions, allocate: Callable[..., Floats]) -> Floats:
        products = allocate((len(rows) + 1, self._layer.padded_outputs), np.float32)
        return self._layer.at(self._embeddings, rows * self._layer.inputs, products)

    def look_up(self, rows: Positions) -> tuple[_Products, Positions]:
        """The products of those rows, and each one's place in them."""
        if not (is_rare := rows >= self._kept).any():
            return _Products(self._common, self._common), rows
        distinct, positions = np.unique(rows[is_rare], return_inverse=True)
        places = rows.copy()
        places[is_rare] = len(self._common) + positions
        return _Products(self._common, self._multiply(distinct, np.empty)), places


@compiled
def _locate(products: _Products, place: int) -> tuple[Floats, int]:
    is_common = place < len(products.common)
    return choose(is_common, products.common, products.rare), choose(is_common, place, place - len(products.common))


class Convolution:
    """Filters of several widths over the zero-padded words, ReLU, and the maximum over time.

    The weights' columns go by width, then by place in the window, then by filter. Each window's bias is in its first
    place.
    """

    def __init__(self, features: Vectorizer, arrays: Arrays, settings: HeadSettings) -> None:
        self._features, self._limit = features, settings.max_words
        self._words = _WordTable(arrays)
        self.terms = self._words.terms
        if not settings.widths or len(self._words.bias) % sum(settings.widths):
            raise ValueError("the filters do not match their widths")
        self._widths = np.array(settings.widths)
        self._filters = len(self._words.bias) // sum(settings.widths)
        self._bias = self._words.bias.reshape(-1, self._filters)[self._widths.cumsum() - self._widths].ravel()

    def __call__(self, bags: Bags) -> Floats:
        rows, starts = first_words(self._features, bags.terms, self._limit)
        size = len(self._bias)
        highest = np.empty(len(bags.terms) * size + LANES, np.float32)
        firsts = np.unique(starts[:-1] // _WORDS_AT_ONCE, return_index=True)[1].tolist()
        for first, stop in pairwise([*firsts, len(bags.terms)]):
            products, places = self._words.look_up(rows[starts[first] : starts[stop]])
            _slide(
                products,
                places,
                starts[first : stop + 1] - starts[first],
                self._widths,
                self._filters,
                highest[first * size :],
            )
        active: Floats = np.maximum(highest[:-LANES].reshape(-1, size) + self._bias, 0)
        return active


@compiled
def _slide(
    products: _Products, places: Positions, starts: Positions, widths: Positions, filters: int, highest: Floats
) -> None:
    """What a vector holds past the last filter is junk, which the next group's values overwrite."""
    row_size = products.common.shape[1]
    zeros, written = load_lanes(products.common, 0), 0
    for document in range(len(starts) - 1):
        words, group = places[starts[document] : starts[document + 1]], 0
        for width in widths:
            for first in range(0, filters, LANES):
                best = zeros
                for window in range(1 - width, len(words)):
                    total = zeros
                    for place in range(max(-window, 0), min(width, len(words) - window)):
                        matrix, row = _locate(products, words[window + place])
                        lanes = load_lanes(matrix, row * row_size + group + place * filters + first)
                        total = add_scaled(total, np.float32(1), lanes)
                    best = larger_lanes(best, total)
                store_lanes(highest, written + first, best)
            group, written = group + width * filters, written + filters


class Lstm:
    """The state after the last word. Unknown words are stepped over. Gates go input, forget, candidate, output."""

    def __init__(self, features: Vectorizer, arrays: Arrays, settings: HeadSettings) -> None:
        self._features, self._limit = features, settings.max_words
        self._words = _WordTable(arrays)
        self.terms = self._words.terms
        recurrent = arrays.matrix("recurrent_weights")
        self._units = len(recurrent)
        if not recurrent.shape[1] == len(self._words.bias) == 4 * self._units:
            raise ValueError("the LSTM's weights do not match")
        self._recurrent = Dense(recurrent, self._words.bias)
        # A sigmoid is a tanh that is halved before and after, so one call does all four gates.
        self._halves = np.repeat(np.array([0.5, 0.5, 1, 0.5], np.float32), self._units)

    def __call__(self, bags: Bags) -> Floats:
        rows, starts = first_words(self._features, bags.terms, self._limit)
        rows, starts = rows[rows > 0], np.append(0, (rows > 0).cumsum())[starts]
        lengths = np.diff(starts)
        states, longest_first = np.empty((len(lengths), self._units), np.float32), np.argsort(-lengths)
        for first in range(0, len(lengths), _DOCUMENTS_AT_ONCE):
            documents = longest_first[first : first + _DOCUMENTS_AT_ONCE]
            states[documents] = self._read(rows, starts[documents], lengths[documents])
        return states

    def _read(self, rows: Positions, starts: Positions, lengths: Positions) -> Floats:
        states, cells = np.zeros((2, len(starts), self._units), np.float32)
        firsts = np.arange(len(starts)) * self._units
        for step in range(lengths[0]):
            going = np.count_nonzero(lengths > step)
            gates = self._recurrent.at(states, firsts[:going])
            _add_words(*self._words.look_up(rows[starts[:going] + step]), self._halves, gates)
            np.tanh(gates, out=gates)
            _update_cells(gates, cells[:going])
            _show_cells(gates, np.tanh(cells[:going], out=states[:going]))
        return states


@compiled
def _add_words(products: _Products, places: Positions, halves: Floats, gates: Floats) -> None:
    for row, place in enumerate(places):
        prefetch(products.common, places[min(row + 2, len(places) - 1)] * products.common.shape[1])
        matrix, word_row = _locate(products, place)
        sums, word = gates[row], matrix[word_row]
        for gate in range(len(halves)):
            sums[gate] = (sums[gate] + word[gate]) * halves[gate]


@compiled
def _update_cells(gates: Floats, cells: Floats) -> None:
    units = cells.shape[1]
    for row in range(len(cells)):
        cell, keep, forget, candidate = cells[row], gates[row], gates[row, units:], gates[row, 2 * units :]
        for unit in range(units):
            cell[unit] = (forget[unit] * _HALF + _HALF) * cell[unit] + (keep[unit] * _HALF + _HALF) * candidate[unit]


@compiled
def _show_cells(gates: Floats, states: Floats) -> None:
    for row in range(len(states)):
        state, show = states[row], gates[row, 3 * states.shape[1] :]
        for unit in range(len(state)):
            state[unit] *= show[unit] * _HALF + _HALF
