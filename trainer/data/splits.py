"""Cuts a corpus for validation. Copies of a text, and rows of one group, are never on both sides."""

from typing import NamedTuple

import numpy as np
from scipy.sparse import coo_matrix
from scipy.sparse.csgraph import connected_components

from schemas.errors import TriagemError
from trainer.data.corpus import Corpus
from worker.compiled import Positions

FOLDS = 5
# Past this many held-out documents, further folds cost time and tell little more.
_ENOUGH_HELD_OUT, _MOST_HELD_OUT = 6000, 20_000


class Split(NamedTuple):
    training: Positions
    held_out: Positions


def _units(corpus: Corpus) -> Positions:
    """A number for each row, the same for rows that must stay together."""
    copies = np.unique(corpus.fingerprints, return_inverse=True)[1]
    if not (groups := corpus.source.examples.groups):
        return copies
    names = np.array([groups[document] for document in corpus.documents.tolist()], object)
    named, texts = names != "", copies.max() + 1
    ends = copies[named], texts + np.unique(names[named], return_inverse=True)[1]
    links = coo_matrix((np.ones(len(ends[0]), bool), ends), shape=(texts + len(corpus),) * 2)
    units: Positions = np.unique(connected_components(links, directed=False)[1][copies], return_inverse=True)[1]
    return units


def cut(corpus: Corpus, folds: int, seed: int) -> list[Split]:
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
    splits = cut(corpus, FOLDS, seed)
    enough = np.searchsorted(np.cumsum([len(split.held_out) for split in splits]), _ENOUGH_HELD_OUT) + 1
    return [Split(split.training, at_most(split.held_out, _MOST_HELD_OUT, seed)) for split in splits[:enough]]
