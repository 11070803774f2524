"""Changes to the rows that a head learns from. They are made inside each training fold, never before the split."""

from typing import Any, Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_matrix, identity

from schemas.errors import TriagemError
from trainer.data.corpus import Corpus
from trainer.features.vocabulary import Text, fit_vocabulary
from trainer.hyperparameters import Hyperparameters

# Both compare every row with every other.
_MOST_ROWS_FOR_NEIGHBOURS = 100_000
_SMOTE_NEIGHBOURS = 5


class Rows(NamedTuple):
    inputs: Any
    memberships: csr_matrix
    weights: NDArray[np.float64] | None


class Balancing(Hyperparameters):
    imbalance: Literal["none", "weights", "smote"] = "none"
    editing: bool = False

    def edited(self, corpus: Corpus) -> Corpus:
        """Without the rows whose nearest neighbour by TF-IDF has another class, unless a class would vanish."""
        if not self.editing:
            return corpus
        from imblearn.under_sampling import EditedNearestNeighbours

        _require_neighbours(corpus, "editing=true")
        matrix, targets = fit_vocabulary(corpus, Text()).training_matrix, corpus.targets
        # A row with no terms would be the nearest to all.
        rows = np.flatnonzero(matrix.getnnz(axis=1))
        editor = EditedNearestNeighbours(sampling_strategy="all", n_neighbors=1)
        editor.fit_resample(matrix[rows], targets[rows])
        kept = rows[editor.sample_indices_]
        return corpus.take(np.union1d(kept, np.flatnonzero(~np.isin(targets, targets[kept]))))

    def balanced(self, inputs: Any, corpus: Corpus, seed: int) -> Rows:
        if self.imbalance == "none":
            return Rows(inputs, corpus.memberships, None)
        targets = corpus.targets
        counts = np.bincount(targets + 1)
        if self.imbalance == "weights":
            return Rows(inputs, corpus.memberships, len(targets) / np.count_nonzero(counts) / counts[targets + 1])
        from imblearn.over_sampling import SMOTE

        _require_neighbours(corpus, "imbalance=smote")
        # A class with one row has nothing to mix it with.
        if not (wanted := {label: counts.max() for label, count in enumerate(counts[1:]) if 1 < count < counts.max()}):
            return Rows(inputs, corpus.memberships, None)
        neighbours = min(_SMOTE_NEIGHBOURS, *(counts[label + 1] - 1 for label in wanted))
        sampler = SMOTE(sampling_strategy=wanted, k_neighbors=neighbours, random_state=seed)
        inputs, targets = sampler.fit_resample(inputs, targets)
        return Rows(inputs, identity(len(corpus.labels), bool, "csr")[targets], None)


def _require_neighbours(corpus: Corpus, option: str) -> None:
    if corpus.multi_label:
        raise TriagemError(f"{option} needs one label a row")
    if len(corpus) > _MOST_ROWS_FOR_NEIGHBOURS:
        raise TriagemError(f"{option} takes at most {_MOST_ROWS_FOR_NEIGHBOURS:,} rows, and there are {len(corpus):,}")
