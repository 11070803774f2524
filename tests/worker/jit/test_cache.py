"""The cache of compiled code, as an image uses it."""

import os
import subprocess
import sys

PROGRAM = """
import sys, llvmlite.binding as llvm
features = llvm.get_host_cpu_features()
features.update(dict.fromkeys(sys.argv[2:], False))
llvm.get_host_cpu_name, llvm.get_host_cpu_features = lambda: sys.argv[1], lambda: features
import numpy
from worker.jit.cache import use_cache
use_cache()
from worker.models.language import _leader
_leader(numpy.arange(3, dtype="i4"))
print("cached" if _leader.stats.cache_hits else "compiled")
"""


def start(cache, precompiled, *processor):
    """On a processor of this name, that lacks these features."""
    environment = os.environ | {"NUMBA_CACHE_DIR": str(cache), "TRIAGEM_PRECOMPILED": str(precompiled)}
    return subprocess.check_output([sys.executable, "-c", PROGRAM, *processor], env=environment, text=True).strip()


def test_precompiled_code_serves_other_processors_but_none_too_old_for_it(tmp_path):
    image = tmp_path / "image"
    assert start(image, image, "znver3") == "compiled"
    assert start(tmp_path / "node", image, "haswell", "sha", "avx512f") == "cached"
    if os.uname().machine == "x86_64":
        assert start(tmp_path / "old", image, "nehalem", "avx", "avx2") == "compiled"
