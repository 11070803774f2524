"""Language routing beside Lingua, fastText's lid.176 and CLD2.

python -m benchmarks.languages --lid176 FILE [--corpora DIR]
"""

import argparse
import re
import tempfile
import time
from collections.abc import Callable, Sequence
from pathlib import Path

import fasttext
import numpy as np
import pycld2
from lingua import LanguageDetectorBuilder

from benchmarks.corpora import DEFAULT_FOLDER, read_rows
from benchmarks.harness import machine
from benchmarks.routing import Routes, detect_all, routing_scores
from trainer.release.packaging import ensure_detector
from worker.bundles.volume import open_volume

Detect = Callable[[list[str]], Sequence[str]]


def peers(lid176: Path) -> dict[str, Detect]:
    lingua = LanguageDetectorBuilder.from_all_languages().with_preloaded_language_models().build()
    model = fasttext.load_model(str(lid176))
    return {
        "Lingua": lambda texts: [
            found.iso_code_639_1.name.lower() if found else "und" for found in map(lingua.detect_language_of, texts)
        ],
        "lid.176": lambda texts: [tags[0].removeprefix("__label__") for tags in model.predict(texts)[0]],
        "CLD2": lambda texts: [pycld2.detect(text, bestEffort=True)[2][0][1] for text in texts],
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--lid176", type=Path, required=True, help="fastText's lid.176.ftz")
    parser.add_argument("--corpora", type=Path, default=DEFAULT_FOLDER)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        detector = ensure_detector(open_volume(Path(scratch)))
    contenders: dict[str, Detect] = {"Triagem": lambda texts: detect_all(detector, texts)[0].tolist()}
    table: dict[str, list[str]] = {}
    for detect in (contenders := contenders | peers(options.lid176)).values():
        started, count = time.process_time(), 0

        def route(texts: list[str], detect: Detect = detect) -> Routes:
            nonlocal count
            count += len(texts)
            # CLD2 refuses control characters, and fastText line breaks.
            return np.array(detect([re.sub("[\0-\x1f\x7f-\x9f\ufffe\uffff]", " ", text) for text in texts]))

        for name, score in routing_scores(options.corpora, route).items():
            table.setdefault(name, []).append(f"{score:.2%}")
        table.setdefault("CPU µs a text", []).append(f"{(time.process_time() - started) / count * 1e6:.0f}")
    print(f"{machine()}\n\n| | {' | '.join(contenders)} |\n|---|{'---|' * len(contenders)}")
    for name, cells in table.items():
        print(f"| {name} | {' | '.join(cells)} |")

    print("\n| Confidence in pt or en | Texts | Right |\n|---|---|---|")
    rows = [
        row
        for name in ("sentences", "word_pairs")
        for row in read_rows(options.corpora, f"langid_lingua_{name}", "sample")
    ]
    codes, confidences = detect_all(detector, [row["text"] for row in rows])
    right = codes == np.array([row["label"] for row in rows])
    for low, high in ((0, 0.6), (0.6, 0.9), (0.9, 0.99), (0.99, 1.01)):
        chosen = np.isin(codes, ["pt", "en"]) & (confidences >= low) & (confidences < high)
        print(f"| {low} to {min(high, 1)} | {chosen.sum():,} | {right[chosen].mean():.1%} |")


if __name__ == "__main__":
    main()
