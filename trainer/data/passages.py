"""Finds documents that share much of their text: a reply that quotes a post, a story and its reprint."""

import numpy as np
from scipy.sparse import coo_matrix, csr_matrix

from trainer.data.corpus import Corpus
from worker.jit.compiling import compiled
from worker.jit.types import Hashes, Positions

# Documents are compared by their runs of so many words. One run in eight is kept, picked by its hash.
_RUN_WORDS, _KEPT_BITS = 8, np.uint64(61)
_MIXER = np.uint64(0x9E3779B97F4A7C15)
# A run that more documents have is boilerplate.
_MOST_DOCUMENTS = 20
_LEAST_RUNS = 2


def overlaps(corpus: Corpus) -> coo_matrix:
    """For two rows with a passage in common, the share of the shorter one that it is."""
    tokens, room = corpus.source.tokens, int(corpus.lengths.sum()) // 4 + 1
    runs, rows = np.empty(room, np.uint64), np.empty(room, np.int64)
    count = _sample_runs(tokens.hashes, tokens.starts, corpus.documents, runs, rows)
    distinct, columns = np.unique(runs[:count], return_inverse=True)
    has = csr_matrix((np.ones(count, bool), (rows[:count], columns)), shape=(len(corpus), len(distinct)))
    sizes, spread = has.getnnz(axis=1), has.getnnz(axis=0)
    has = has[:, (spread > 1) & (spread <= _MOST_DOCUMENTS)].astype(np.float32)
    shared = (has @ has.T).tocoo()
    kept = (shared.row < shared.col) & (shared.data >= _LEAST_RUNS)
    pairs = shared.row[kept], shared.col[kept]
    return coo_matrix((shared.data[kept] / np.minimum(sizes[pairs[0]], sizes[pairs[1]]), pairs), shared.shape)


@compiled
def _sample_runs(hashes: Hashes, starts: Positions, documents: Positions, runs: Hashes, rows: Positions) -> int:
    count = 0
    for row, document in enumerate(documents):
        for start in range(starts[document], starts[document + 1] - _RUN_WORDS + 1):
            run = np.uint64(0)
            for word in hashes[start : start + _RUN_WORDS]:
                run = (run + word) * _MIXER
            if run >> _KEPT_BITS == 0 and count < len(runs):
                runs[count], rows[count] = run, row
                count += 1
    return count
