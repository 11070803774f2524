import os
import re
import subprocess
import sys
import zipfile
from pathlib import Path

EXPECTED = [
    *[("pt", "economy", "negative"), ("pt", "sport", "positive"), ("pt", "technology", "negative")],
    *[("pt", "health", "neutral"), ("pt", "politics", "neutral")],
    *[("en", "economy", "positive"), ("en", "sport", "negative"), ("en", "technology", "positive")],
    *[("en", "health", "negative"), ("en", "politics", "neutral")],
]


def test_the_demo_labels_unseen_posts_from_the_wheel_alone(tmp_path):
    build = [sys.executable, "-m", "hatchling", "build", "--target", "wheel", "--directory", tmp_path]
    subprocess.run(build, cwd=Path(__file__).parents[2], check=True)
    with zipfile.ZipFile(next(tmp_path.glob("*.whl"))) as wheel:
        wheel.extractall(tmp_path / "installed")
    # The wheel comes before the checkout on the path, and a setting meant for a real cluster must be ignored.
    environment = os.environ | {"PYTHONPATH": str(tmp_path / "installed"), "TRIAGEM_OUTPUT_TOPIC": "elsewhere"}
    printed = subprocess.check_output(
        [sys.executable, "-m", "triagem", "demo"], cwd=tmp_path, env=environment, text=True
    )
    assert re.findall(r" (pt|en) +(\w+) [\d.]+ +(\w+) [\d.]+", printed) == EXPECTED
    assert re.search(" es +unsupported_language", printed)
