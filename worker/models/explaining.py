"""The terms of a document that did most for a label."""

from collections.abc import Sequence

import numpy as np

from worker.jit.compiling import compiled
from worker.jit.types import Floats, Objects, Positions
from worker.models.bag import SparseRows

MOST_WORDS = 5


def relative_effects(effects: Floats, multi_label: bool) -> Floats:
    """Where classes compete, what a term gives to all of them decides nothing."""
    return effects if multi_label else effects - effects.mean(axis=1, keepdims=True)


class Explainer:
    def __init__(self, names: Sequence[str], effects: Floats) -> None:
        """`effects[term, label]` is what the term adds to the label's margin."""
        self._effects = effects * np.array([bool(name) for name in names])[:, None]
        # The last stands for no term.
        self._names = np.array([*names, ""], object)

    def explain(self, vectors: SparseRows, classes: Positions) -> Objects:
        """For each document, the terms that did most for its class, strongest first, and then empty strings."""
        columns = np.full((len(classes), MOST_WORDS), -1)
        _strongest(vectors, self._effects, classes, np.zeros(columns.shape, np.float32), columns)
        names: Objects = self._names[columns]
        return names


@compiled
def _strongest(vectors: SparseRows, effects: Floats, classes: Positions, pulls: Floats, columns: Positions) -> None:
    """An insertion sort that keeps only the top."""
    for row, label in enumerate(classes):
        for entry in range(vectors.starts[row], vectors.starts[row + 1] if label >= 0 else 0):
            pull, rank = vectors.values[entry] * effects[vectors.columns[entry], label], MOST_WORDS
            while rank > 0 and pull > pulls[row, rank - 1]:
                rank -= 1
                if rank + 1 < MOST_WORDS:
                    pulls[row, rank + 1], columns[row, rank + 1] = pulls[row, rank], columns[row, rank]
                pulls[row, rank], columns[row, rank] = pull, vectors.columns[entry]
