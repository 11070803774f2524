"""Trains the peers' models, as a practitioner would."""

import re
from pathlib import Path
from typing import Any

import fasttext
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.pipeline import make_pipeline
from sklearn.svm import LinearSVC

from trainer.stopwords import stopword_lists


def fit_scikit_learn(texts: list[str], labels: list[str], language: str, ngrams: int = 1) -> Any:
    # min_df keeps its table of pairs about as small as ours. Stripping accents would only slow it.
    stopwords = re.findall(r"\w+", " ".join(stopword_lists()[language]))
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
