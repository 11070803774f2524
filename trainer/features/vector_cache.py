"""Keeps documents' vectors between runs. Where it cannot be read or written, training only takes longer."""

import sqlite3
from collections.abc import Iterable, Mapping
from contextlib import suppress
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

# About 200 MB for a small teacher. The oldest go first.
_MOST_VECTORS = 200_000

Vector = NDArray[np.float16]


class VectorCache:
    def __init__(self, file: Path) -> None:
        self._database = sqlite3.connect(":memory:")
        with suppress(OSError, sqlite3.Error):
            file.parent.mkdir(parents=True, exist_ok=True)
            file.touch(0o600)  # A vector tells much of its document.
            self._database = sqlite3.connect(file)
            self._database.execute("CREATE TABLE IF NOT EXISTS vectors (key BLOB UNIQUE, vector BLOB)")

    def get(self, keys: Iterable[bytes]) -> dict[bytes, Vector]:
        try:
            rows = (self._database.execute("SELECT * FROM vectors WHERE key = ?", [key]).fetchone() for key in keys)
            return {key: np.frombuffer(vector, np.float16) for key, vector in filter(None, rows)}
        except sqlite3.Error:
            return {}

    def put(self, vectors: Mapping[bytes, Vector]) -> None:
        rows = [(key, vector.tobytes()) for key, vector in vectors.items()]
        with suppress(sqlite3.Error), self._database as database:
            database.executemany("INSERT OR IGNORE INTO vectors VALUES (?, ?)", rows)
            database.execute("DELETE FROM vectors WHERE rowid <= (SELECT max(rowid) FROM vectors) - ?", [_MOST_VECTORS])

    def close(self) -> None:
        self._database.close()
