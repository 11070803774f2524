"""How the hot loops are compiled, and the array types that they exchange."""

import hashlib
import os
import shutil
import sys
import tempfile
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any, TypeVar, cast

import llvmlite.binding
import numba
import numpy as np
from numpy.typing import NDArray

Bytes = NDArray[np.uint8]
Hashes = NDArray[np.uint64]
Floats = NDArray[np.float32]
Positions = NDArray[np.int64]
Rows = NDArray[np.uint32]

Function = TypeVar("Function", bound=Callable[..., Any])

# Numba turns uint64 + int into a float, so hash arithmetic needs typed constants.
ZERO = np.uint64(0)
ONE = np.uint64(1)

# Names a read-only cache that was filled on another machine, such as an image's.
PRECOMPILED_VARIABLE = "TRIAGEM_PRECOMPILED"
_X86_64_V3 = ("avx", "avx2", "bmi", "bmi2", "f16c", "fma", "lzcnt", "movbe", "xsave")


def compiled(function: Function) -> Function:
    """Compile a loop that allocates nothing: its caller brings the arrays, so no reference is counted inside."""
    options: dict[str, Any] = {"nogil": True, "error_model": "numpy", "_nrt": False}
    try:
        return cast(Function, numba.njit(cache=True, **options)(function))
    except RuntimeError:  # No folder is writable: compile at every start.
        return cast(Function, numba.njit(**options)(function))


def _host_features() -> dict[str, bool]:
    try:
        return dict(sorted(llvmlite.binding.get_host_cpu_features().items()))
    except RuntimeError:  # LLVM cannot tell on every platform.
        return {}


def _aim_at_a_common_processor(config: Any) -> None:
    """Numba's cache is keyed to the processor, and nodes differ. One too old for the common code compiles its own."""
    if os.uname().machine != "x86_64":
        config.CPU_NAME, config.CPU_FEATURES = "generic", ""
    elif all(map(_host_features().get, _X86_64_V3)):
        config.CPU_NAME, config.CPU_FEATURES = "x86-64-v3", ""


def _cache_name(config: Any) -> str:
    """All that compiled code depends on, so that a folder with anything in it is warm.

    Numba's own key misses changes to bounds checking and to a callee in another file.
    """
    package = Path(__file__).parent
    processor = config.CPU_NAME or llvmlite.binding.get_host_cpu_name()
    features = _host_features() if config.CPU_FEATURES is None else config.CPU_FEATURES
    setting = config.BOUNDSCHECK, processor, features, numba.__version__, sys.version_info[:2], str(package)
    fingerprint = hashlib.sha256(repr(setting).encode())
    for source in sorted(
        [Path(__file__), package / "machine.py", *package.glob("text/**/*.py"), *package.glob("models/**/*.py")]
    ):
        fingerprint.update(source.read_bytes())
    return f"triagem/compiled/{fingerprint.hexdigest()[:16]}"


def _seed(folder: Path, precompiled: Path) -> None:
    """Numba will not read a cache that it cannot write to, so it gets a copy: a whole one, or none."""
    with suppress(OSError):
        if precompiled.is_dir() and not folder.exists():
            folder.parent.mkdir(parents=True, exist_ok=True)
            with tempfile.TemporaryDirectory(dir=folder.parent) as aside:
                for source in precompiled.glob("*/*"):
                    copy = Path(aside, "copy", source.relative_to(precompiled))
                    copy.parent.mkdir(parents=True, exist_ok=True)
                    shutil.copyfile(source, copy)
                Path(aside, "copy").rename(folder)


def _prepare_cache(config: Any) -> Path:
    precompiled = os.environ.get(PRECOMPILED_VARIABLE)
    if precompiled and not config.CPU_NAME:
        _aim_at_a_common_processor(config)
    user_cache = os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache")  # noqa: PTH111 (never raises)
    name = _cache_name(config)
    folder = Path(config.CACHE_DIR or user_cache, name)
    if precompiled:
        _seed(folder, Path(precompiled, name))
    config.CACHE_DIR = str(folder)
    return folder


CACHE_FOLDER = _prepare_cache(numba.config)
