"""How well a language detector routes the public samples."""

from collections.abc import Callable
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from benchmarks.corpora import full_text, read_rows
from worker.jit.types import Floats
from worker.models.language import LanguageDetector
from worker.text.tokens import tokenize

Routes = NDArray[np.str_]


def detect_all(detector: LanguageDetector, texts: list[str]) -> tuple[Routes, Floats]:
    found = detector.detect(tokenize(texts))
    return np.array(detector.codes)[found.languages], found.confidences


def routing_scores(folder: Path, route: Callable[[list[str]], Routes]) -> dict[str, float]:
    def run(corpus: str) -> tuple[Routes, Routes]:
        rows = read_rows(folder, corpus, "sample")
        return route([row["text"] for row in rows]), np.array([row["label"] for row in rows])

    scores = {}
    for name, corpus in (("Sentences", "langid_lingua_sentences"), ("Word pairs", "langid_lingua_word_pairs")):
        found, truth = run(corpus)
        for code in ("pt", "en"):
            scores[f"{name}: {code} found"] = np.mean(found[truth == code] == code)
        scores[f"{name}: others taken"] = np.isin(found[~np.isin(truth, ["pt", "en"])], ["pt", "en"]).mean()
    found, truth = run("langid_flores")
    for code in ("gl", "es"):
        scores[f"FLORES: {code} taken for pt"] = np.mean(found[truth == code] == "pt")
    reviews = [full_text(row) for split in ("train", "test") for row in read_rows(folder, "b2w_10k", split)]
    scores["Reviews: pt found"] = np.mean(route(reviews) == "pt")
    return {name: float(score) for name, score in scores.items()}
