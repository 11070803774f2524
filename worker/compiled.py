"""How the hot loops are compiled, and the array types that they exchange."""

import hashlib
import os
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
import numpy as np
from numpy.typing import NDArray

Bytes = NDArray[np.uint8]
Hashes = NDArray[np.uint64]
Floats = NDArray[np.float32]
Positions = NDArray[np.int64]

Function = TypeVar("Function", bound=Callable[..., Any])

# Numba turns uint64 + int into a float, so hash arithmetic needs typed constants.
ZERO = np.uint64(0)
ONE = np.uint64(1)


def compiled(function: Function) -> Function:
    """Compile a loop that allocates nothing: its caller brings the arrays, so no reference is counted inside."""
    options: dict[str, Any] = {"nogil": True, "error_model": "numpy", "_nrt": False}
    try:
        return cast(Function, numba.njit(cache=True, **options)(function))
    except RuntimeError:  # No folder is writable: compile at every start.
        return cast(Function, numba.njit(**options)(function))


def _cache_folder(config: Any) -> Path:
    """Numba's own key misses changes to bounds checking and to a callee in another file; this name has both."""
    fingerprint = hashlib.sha256(str(config.BOUNDSCHECK).encode())
    package = Path(__file__).parent
    for source in sorted([Path(__file__), *package.glob("text/*.py"), *package.glob("models/*.py")]):
        fingerprint.update(source.read_bytes())
    user_cache = os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache")  # noqa: PTH111 (never raises)
    return Path(config.CACHE_DIR or user_cache, "triagem", "compiled", fingerprint.hexdigest()[:16])


CACHE_FOLDER = _cache_folder(numba.config)
cast(Any, numba.config).CACHE_DIR = str(CACHE_FOLDER)
