"""Trains the peers' models, as a practitioner would."""

import random
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.naive_bayes import ComplementNB
from sklearn.pipeline import make_pipeline, make_union
from sklearn.svm import LinearSVC

from trainer.data.examples import Labels
from trainer.language.stopwords import stopword_lists

UNTUNED_SVM = "SVM"
# Its defaults suit millions of rows. Small corpora need many more epochs, and a higher rate.
_FASTTEXT_SETTINGS = [
    *({"epoch": epochs, "lr": rate, "wordNgrams": n} for epochs, rate in ((25, 0.5), (100, 1.0)) for n in (1, 2)),
    {"epoch": 100, "lr": 1.0, "minn": 4, "maxn": 5},
]


def fit_scikit_learn(texts: list[str], labels: list[str], language: str, ngrams: int = 1) -> Any:
    # min_df keeps its table of pairs about as small as ours. Stripping accents would only slow it.
    stopwords = re.findall(r"\w+", " ".join(stopword_lists()[language].words))
    vectorizer = TfidfVectorizer(sublinear_tf=True, stop_words=stopwords, ngram_range=(1, ngrams), min_df=ngrams)
    return make_pipeline(vectorizer, LinearSVC()).fit(texts, labels)


def as_tag(label: str) -> str:
    return "_".join(label.split())


def fit_fasttext(cleaned: list[str], labels: list[str], scratch: Path, ngrams: int = 1) -> Any:
    import fasttext  # The tests use this file without it.

    lines = scratch / "fasttext.txt"
    lines.write_text(
        "".join(f"__label__{as_tag(n)} {text}\n" for text, n in zip(cleaned, labels, strict=True)), "utf-8"
    )
    # With fewer than ten threads, fastText leaves part of its matrix uninitialised. Prediction uses one.
    return fasttext.train_supervised(str(lines), dim=16, epoch=50, lr=1.0, wordNgrams=ngrams, thread=12, verbose=0)


def linear_baselines() -> dict[str, tuple[Any, Any]]:
    """What an expert would try with scikit-learn, as features and an estimator."""

    def terms(longest: int) -> Any:
        return TfidfVectorizer(sublinear_tf=True, ngram_range=(1, longest))

    letters = TfidfVectorizer(sublinear_tf=True, analyzer="char_wb", ngram_range=(2, 5), min_df=2)
    return {
        UNTUNED_SVM: (terms(1), LinearSVC()),
        "complement naive Bayes": (terms(1), ComplementNB(alpha=0.3)),
        "SVM, pairs": (terms(2), LinearSVC()),
        "SVM, pairs, balanced": (terms(2), LinearSVC(class_weight="balanced")),
        "SVM, pairs and letters, balanced": (make_union(terms(2), letters), LinearSVC(class_weight="balanced")),
    }


def fasttext_labels(
    texts: list[str], labels: list[Labels], unseen: list[str], multi_label: bool, scratch: Path
) -> Iterator[list[Labels]]:
    """The labels for `unseen` under each of the settings."""
    import fasttext

    by_tag = {f"__label__{as_tag(label)}": label for row_labels in labels for label in row_labels}
    rows = [
        " ".join([*(f"__label__{as_tag(label)}" for label in row_labels), clean(text)])
        for text, row_labels in zip(texts, labels, strict=True)
    ]
    random.Random(0).shuffle(rows)
    (lines := scratch / "fasttext.txt").write_text("\n".join(rows), "utf-8")
    for settings in _FASTTEXT_SETTINGS:
        loss = "ova" if multi_label else "softmax"
        model = fasttext.train_supervised(str(lines), dim=32, loss=loss, thread=12, verbose=0, **settings)
        tags, scores = model.predict(list(map(clean, unseen)), k=10 if multi_label else 1)
        yield [
            tuple(by_tag[tag] for rank, tag in enumerate(row_tags) if rank == 0 or row_scores[rank] > 0.5)
            for row_tags, row_scores in zip(tags, scores, strict=True)
        ]


def clean(text: str) -> str:
    return " ".join(re.findall(r"\w+|[!?]", text.lower()))
