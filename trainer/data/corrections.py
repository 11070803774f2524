"""With several files, a later row replaces an earlier one of the same id or text."""

import numpy as np

from trainer.data.corpus import Source
from trainer.progress import Note
from worker.jit.types import Flags, Hashes, Positions

# Exports that each count from 1 share ids by chance. So many matches, nearly all with another text, tell that.
_ENOUGH_MATCHES, _SAMPLED_MATCHES = 50, 500
_ALIKE, _LEAST_SHARE_ALIKE = 0.4, 0.1


def still_current(source: Source, rows: Positions, fingerprints: Hashes, note: Note) -> Flags:
    """For one language's rows, so that a translation never replaces its original."""
    examples, current = source.examples, np.ones(len(rows), bool)
    files = np.searchsorted(examples.file_ends, rows, side="right")
    for file in np.unique(files)[1:].tolist():
        earlier, later = np.flatnonzero(files < file), np.flatnonzero(files == file)
        current[earlier] &= ~np.isin(fingerprints[earlier], fingerprints[later])
        newer = {examples.ids[row]: row for row in rows[later].tolist() if examples.ids[row]}
        matches = {at: newer[row_id] for at in earlier.tolist() if (row_id := examples.ids[rows[at]]) in newer}
        alike = [_alike(source, rows[at], row) for at, row in list(matches.items())[:_SAMPLED_MATCHES]]
        if len(matches) >= _ENOUGH_MATCHES and np.mean(alike) < _LEAST_SHARE_ALIKE:
            note(f"File {file + 1} gives {len(matches):,} earlier ids to unrelated texts, so its ids replace nothing.")
        else:
            current[list(matches)] = False
    if not current.all():
        note(f"Replaced by a row of a later file with the same id or text: {np.count_nonzero(~current):,} rows.")
    return current


def _alike(source: Source, *rows: int) -> bool:
    hashes, starts = source.tokens.hashes, source.tokens.starts
    first, second = (set(hashes[starts[row] : starts[row + 1]].tolist()) for row in rows)
    return len(first & second) >= _ALIKE * len(first | second)
