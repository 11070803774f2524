"""Where compiled code is kept between runs."""

import hashlib
import os
import shutil
import sys
import tempfile
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

import llvmlite.binding
import numba

# Names a read-only cache that was filled on another machine, such as an image's.
PRECOMPILED_VARIABLE = "TRIAGEM_PRECOMPILED"
_COMPILED_FOLDERS = ("jit", "text", "models", "records")
_X86_64_V3 = ("avx", "avx2", "bmi", "bmi2", "f16c", "fma", "lzcnt", "movbe", "xsave")


@cache
def use_cache() -> None:
    """Changes Numba's global settings, so only a program's entry point calls it, before it imports compiled code."""
    config: Any = numba.config
    precompiled = os.environ.get(PRECOMPILED_VARIABLE)
    if precompiled and not config.CPU_NAME:
        _aim_at_a_common_processor(config)
    user_cache = os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache")  # noqa: PTH111 (never raises)
    name = _cache_name(config)
    folder = Path(config.CACHE_DIR or user_cache, name)
    if precompiled:
        _seed(folder, Path(precompiled, name))
    config.CACHE_DIR = str(folder)


def cache_folder() -> Path | None:
    config: Any = numba.config
    return Path(config.CACHE_DIR) if config.CACHE_DIR else None


def compile_aside(warm_up: Callable[[], object]) -> None:
    """Fill an empty cache of compiled code from a child process, since compiling leaves 60 MB behind for good.

    Call it before any thread starts. What fails in the child will fail again here, and be reported then.
    """
    folder = cache_folder()
    if not folder or not os.access(folder, os.W_OK) or any(folder.glob("*/*.nbi")):
        return
    if child := os.fork():
        os.waitpid(child, 0)
        return
    try:
        warm_up()
    finally:
        os._exit(0)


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
    package = Path(__file__).parents[1]
    processor = config.CPU_NAME or llvmlite.binding.get_host_cpu_name()
    features = _host_features() if config.CPU_FEATURES is None else config.CPU_FEATURES
    setting = config.BOUNDSCHECK, processor, features, numba.__version__, sys.version_info[:2], str(package)
    fingerprint = hashlib.sha256(repr(setting).encode())
    for source in sorted(file for folder in _COMPILED_FOLDERS for file in package.glob(f"{folder}/*.py")):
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
