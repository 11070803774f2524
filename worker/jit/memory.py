"""Memory for tables and batches. Models are large tables read at random, so they mostly wait for memory."""

import ctypes
import gc
import mmap
from contextlib import suppress

import numpy as np
from numpy.typing import NDArray

_HUGE_PAGE = 2 << 20


def table[Scalar: np.generic](shape: tuple[int, ...], dtype: type[Scalar]) -> NDArray[Scalar]:
    """Zeros, on huge pages where the system has them, and handed back to it as soon as they are dropped."""
    size = int(np.prod(shape)) * np.dtype(dtype).itemsize
    if size < _HUGE_PAGE // 4:
        return np.zeros(shape, dtype)
    # One page more than is needed, to start on a boundary. What is never touched takes no memory.
    pages = mmap.mmap(-1, (size // _HUGE_PAGE + 2) * _HUGE_PAGE, mmap.MAP_PRIVATE | mmap.MAP_ANONYMOUS)
    with suppress(AttributeError, OSError):
        pages.madvise(mmap.MADV_HUGEPAGE)
    memory = np.frombuffer(pages, np.uint8)
    start = -memory.ctypes.data % _HUGE_PAGE
    return memory[start : start + size].view(dtype).reshape(shape)


def release_scratch() -> None:
    """Hand back what loading bundles has freed. glibc would keep it, and each swap would look like a leak."""
    gc.collect()
    trim_heap()


def trim_heap() -> None:
    if trim := getattr(ctypes.CDLL(None), "malloc_trim", None):
        trim(0)
