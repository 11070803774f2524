"""Trains the peers' models, as a practitioner would."""

import random
import re
from pathlib import Path
from typing import Any

import fasttext
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.pipeline import make_pipeline
from sklearn.svm import LinearSVC

from trainer.data.examples import Labels
from trainer.language.stopwords import stopword_lists


def fit_scikit_learn(texts: list[str], labels: list[str], language: str, ngrams: int = 1) -> Any:
    # min_df keeps its table of pairs about as small as ours. Stripping accents would only slow it.
    stopwords = re.findall(r"\w+", " ".join(stopword_lists()[language].words))
    vectorizer = TfidfVectorizer(sublinear_tf=True, stop_words=stopwords, ngram_range=(1, ngrams), min_df=ngrams)
    return make_pipeline(vectorizer, LinearSVC()).fit(texts, labels)


def as_tag(label: str) -> str:
    return "_".join(label.split())


def fit_fasttext(cleaned: list[str], labels: list[str], scratch: Path, ngrams: int = 1) -> Any:
    lines = scratch / "fasttext.txt"
    lines.write_text(
        "".join(f"__label__{as_tag(n)} {text}\n" for text, n in zip(cleaned, labels, strict=True)), "utf-8"
    )
    # With fewer than ten threads, fastText leaves part of its matrix uninitialised. Prediction uses one.
    return fasttext.train_supervised(str(lines), dim=16, epoch=50, lr=1.0, wordNgrams=ngrams, thread=12, verbose=0)


def tuned_fasttext_labels(
    texts: list[str], labels: list[Labels], unseen: list[str], seconds: float, multi_label: bool, scratch: Path
) -> list[Labels]:
    """Autotune searches for `seconds` against a tenth of the rows, and then trains once more, which is not counted."""
    by_tag = {f"__label__{as_tag(label)}": label for row_labels in labels for label in row_labels}
    rows = [
        " ".join([*(f"__label__{as_tag(n)}" for n in row_labels), clean(text)])
        for text, row_labels in zip(texts, labels, strict=True)
    ]
    random.Random(0).shuffle(rows)
    (learnt := scratch / "learnt.txt").write_text("\n".join(rows[len(rows) // 10 :]), "utf-8")
    (watched := scratch / "watched.txt").write_text("\n".join(rows[: len(rows) // 10]), "utf-8")
    tuning = {"autotuneValidationFile": str(watched), "autotuneDuration": max(round(seconds), 1)}
    model = fasttext.train_supervised(
        str(learnt), **tuning, thread=12, verbose=0, **{"loss": "ova"} if multi_label else {}
    )
    tags, scores = model.predict(list(map(clean, unseen)), k=10 if multi_label else 1)
    return [
        tuple(by_tag[tag] for rank, tag in enumerate(row_tags) if rank == 0 or likely[rank] > 0.5)
        for row_tags, likely in zip(tags, scores, strict=True)
    ]


def clean(text: str) -> str:
    return " ".join(re.findall(r"\w+|[!?]", text.lower()))
