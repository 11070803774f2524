"""Compiled code checks no bounds, so its property tests run again with the checks on."""

import os
import subprocess
import sys
from pathlib import Path

WORKER_TESTS = Path(__file__).parents[1]


def run_checked(*arguments):
    checked = os.environ | {"NUMBA_BOUNDSCHECK": "1"}
    return subprocess.run(
        [sys.executable, *arguments], env=checked, capture_output=True, text=True, cwd=WORKER_TESTS.parents[1]
    )


def test_the_compiled_pass_stays_inside_its_arrays():
    property_tests = ["text", "records", "models/test_compiled_models.py"]
    result = run_checked("-m", "pytest", "-q", *(WORKER_TESTS / name for name in property_tests))
    assert result.returncode == 0, result.stdout


def test_the_checks_are_really_on():
    overrun = "import numpy; from worker.models.decision import _softmax; _softmax(numpy.zeros((1, 0), 'f4'))"
    assert "IndexError" in run_checked("-c", overrun).stderr
