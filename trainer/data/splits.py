"""Cuts a corpus for validation. Copies and near copies of a text, and rows of one group, stay on one side."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.cluster.hierarchy import DisjointSet
from scipy.sparse import coo_matrix
from scipy.sparse.csgraph import connected_components

from schemas.errors import TriagemError
from trainer.data.corpus import Corpus
from trainer.data.passages import overlaps
from worker.jit.types import Positions

FOLDS = 5
# Past this many held-out documents, further folds cost time and tell little more.
_ENOUGH_HELD_OUT, _MOST_HELD_OUT = 6000, 20_000
# Calibration holds a few numbers for each held-out row and class.
_MOST_MARGINS = 10_000_000
_LEAST_OVERLAP, _LARGEST_CHAIN = 0.1, 0.01

Links = tuple[Positions, Positions]


class Split(NamedTuple):
    training: Positions
    held_out: Positions


def _units(corpus: Corpus) -> Positions:
    """A number for each row, the same for rows that must stay together."""
    links = [_to_first(corpus.fingerprints, np.arange(len(corpus)))]
    if groups := corpus.source.examples.groups:
        names = np.array([groups[document] for document in corpus.documents.tolist()], object)
        links.append(_to_first(names[names != ""], np.flatnonzero(names != "")))
    return _with_near_copies(_components(links, len(corpus)), overlaps(corpus))


def _with_near_copies(units: Positions, shared: coo_matrix) -> Positions:
    """Quotations can chain most of a corpus together, so the closest go first, and a chain grows only so far."""
    sizes, closest = (
        np.bincount(units),
        np.argsort(-shared.data, kind="stable")[: np.sum(shared.data >= _LEAST_OVERLAP)],
    )
    pairs = units[shared.row[closest]].tolist(), units[shared.col[closest]].tolist()
    chains, largest = DisjointSet([*pairs[0], *pairs[1]]), _LARGEST_CHAIN * len(units)
    for first, second in zip(*pairs, strict=True):
        roots = [chains[first], chains[second]]
        if (size := sizes[roots[0]] + sizes[roots[1]]) <= largest and chains.merge(*roots):
            sizes[roots] = size
    joined = np.arange(len(sizes))
    joined[list(chains)] = [chains[unit] for unit in chains]
    numbers: Positions = np.unique(joined[units], return_inverse=True)[1]
    return numbers


def _to_first(keys: NDArray[Any], rows: Positions) -> Links:
    _, first, kind = np.unique(keys, return_index=True, return_inverse=True)
    return rows, rows[first[kind]]


def _components(links: list[Links], count: int) -> Positions:
    ends = tuple(map(np.concatenate, zip(*links, strict=True)))
    graph = coo_matrix((np.ones(len(ends[0]), bool), ends), shape=(count, count))
    components: Positions = connected_components(graph, directed=False)[1]
    return components


def make_folds(corpus: Corpus, folds: int, seed: int) -> list[Split]:
    """Folds with each class spread evenly or, where rows have times, one split with the latest rows held out."""
    units = _units(corpus)
    first = np.unique(units, return_index=True)[1]
    if len(first) < 2:
        raise TriagemError("nothing can be held out: all rows are of one group, or are linked by copies of a text")
    if times := corpus.source.examples.times:
        began = np.full(len(first), np.inf)
        np.minimum.at(began, units, np.array(times)[corpus.documents])
        if not (later := np.unique(began)[1:]).size:
            raise TriagemError("nothing can be held out: all rows have the same time")
        start = np.clip(np.quantile(began[units], 1 - 1 / folds), later[0], later[-1])
        sides = [began[units] >= start]
    else:
        shuffled = np.random.default_rng(seed).permutation(len(first))
        fold_of_unit = np.empty(len(first), np.int64)
        fold_of_unit[np.lexsort((shuffled, corpus.targets[first]))] = np.arange(len(first)) % folds
        sides = [fold_of_unit[units] == fold for fold in range(min(folds, len(first)))]
    return [Split(np.flatnonzero(~held), np.flatnonzero(held)) for held in sides]


def at_most(rows: Positions, count: int, seed: int = 0) -> Positions:
    return rows if len(rows) <= count else np.sort(np.random.default_rng(seed).choice(rows, count, replace=False))


def validation_splits(corpus: Corpus, seed: int) -> list[Split]:
    splits = make_folds(corpus, FOLDS, seed)
    most = min(_MOST_HELD_OUT, _MOST_MARGINS // len(corpus.labels))
    enough = np.searchsorted(np.cumsum([len(split.held_out) for split in splits]), min(_ENOUGH_HELD_OUT, most)) + 1
    return [Split(split.training, at_most(split.held_out, most, seed)) for split in splits[:enough]]
