"""What import-linter and ruff cannot check."""

import ast
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
FOLDERS = ["schemas", "worker", "trainer", "triagem", "deploy", "benchmarks", "tests"]


@pytest.mark.parametrize("package", ["trainer", "worker"])
def test_a_package_has_at_most_five_loose_modules(package):
    assert 0 < len(list((ROOT / package).glob("*.py"))) <= 5


def test_no_variable_is_called_own():
    places = [
        f"{file.relative_to(ROOT)}:{node.lineno}"
        for folder in FOLDERS
        for file in (ROOT / folder).rglob("*.py")
        for node in ast.walk(ast.parse(file.read_bytes()))
        if "own" in (getattr(node, kind, None) for kind in ("id", "arg", "attr"))
    ]
    assert places == []


def test_importing_the_worker_changes_no_setting_of_numba():
    program = """
import numba
before = dict(vars(numba.config))
import worker.stream.loop
assert [name for name in before if name.isupper() and getattr(numba.config, name) != before[name]] == []
"""
    subprocess.run([sys.executable, "-c", program], check=True, cwd=ROOT)


def test_scikit_learn_can_be_imported_after_a_command_has_labelled(sample_volume):
    program = """
import contextlib
from triagem.cli import main
with contextlib.suppress(SystemExit):
    main()
import sklearn.svm
"""
    command = [sys.executable, "-c", program, "classify", "--bundles", sample_volume]
    assert b'"tasks"' in subprocess.check_output(command, input=b'{"text": "juros"}')
