"""Keeps a serving process small and quick."""

import ctypes
import gc
import os
import sys
from collections.abc import Callable

from worker.compiled import CACHE_FOLDER

_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD = -1, -3


def skip_linear_algebra() -> None:
    """Numba loads SciPy's BLAS if it can, for functions that we never compile: 25 MB, 0.2 s and a thread pool.

    Only for a process that will train nothing.
    """
    sys.modules.setdefault("scipy.linalg", None)  # type: ignore[arg-type]


def compile_aside(warm_up: Callable[[], object]) -> None:
    """Fill an empty cache of compiled code from a child process, since compiling leaves 60 MB behind for good.

    Call it before any thread starts. What fails in the child will fail again here, and be reported then.
    """
    if not os.access(CACHE_FOLDER, os.W_OK) or any(CACHE_FOLDER.glob("*/*.nbi")):
        return
    if child := os.fork():
        os.waitpid(child, 0)
        return
    try:
        warm_up()
    finally:
        os._exit(0)


def keep_scratch() -> None:
    """glibc would hand a batch's buffers back to the system, which then has to clear them again for the next."""
    if set_option := getattr(ctypes.CDLL(None), "mallopt", None):
        set_option(_M_MMAP_THRESHOLD, 32 << 20)
        set_option(_M_TRIM_THRESHOLD, 128 << 20)


def release_scratch() -> None:
    """Hand back what loading bundles has freed. glibc would keep it, and each swap would look like a leak."""
    gc.collect()
    trim_heap()


def trim_heap() -> None:
    if trim := getattr(ctypes.CDLL(None), "malloc_trim", None):
        trim(0)
