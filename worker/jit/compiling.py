"""How the hot loops are compiled."""

from collections.abc import Callable
from typing import Any, cast

import numba

from worker.jit.cache import cache_folder


def compiled[Function: Callable[..., Any]](function: Function) -> Function:
    """Compile a loop that allocates nothing: its caller brings the arrays, so no reference is counted inside."""
    options: dict[str, Any] = {"nogil": True, "error_model": "numpy", "_nrt": False}
    try:
        return cast(Function, numba.njit(cache=bool(cache_folder()), **options)(function))
    except RuntimeError:  # No folder is writable: compile at every start.
        return cast(Function, numba.njit(**options)(function))
