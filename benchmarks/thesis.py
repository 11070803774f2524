"""The table of Oliveira Junior's thesis: TF-IDF and Doc2Vec with dense and convolutional networks.

python -m benchmarks.thesis [--repeats N] [--corpora DIR]
"""

import re
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import Any, cast

import numpy as np
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.pipeline import make_pipeline
from sklearn.svm import LinearSVC

from benchmarks.corpora import all_rows, options
from benchmarks.harness import corpus_of, machine, print_row
from trainer.data.corpus import Corpus
from trainer.data.splits import make_folds
from trainer.recipes.catalogue import RECIPES
from trainer.recipes.recipe import Recipe

NETWORKS = ("doc2vec-fcnn", "doc2vec-cnn", "tfidf-fcnn", "tfidf-cnn")
PUBLISHED = {
    "Port10": (79, 62, 86, 79),
    "NG05": (79.76, 55.65, 90.22, 92.41),
    "NG10": (84.45, 61.76, 89.83, 88.40),
    "NG20": (77.24, 52.73, 88.14, 87.97),
    "NGFull": (82.76, 53.07, 89.44, 89.32),
}
TUNED = {"dimensions": 0, "layers": 128, "max_terms": 50_000, "min_df": 2, "learning_rate": 0.005, "patience": 2}
_FIVE = "alt.atheism soc.religion.christian talk.politics.guns talk.politics.mideast talk.politics.misc"
_TEN = (
    "alt.atheism comp.sys.ibm.pc.hardware comp.sys.mac.hardware misc.forsale rec.motorcycles rec.sport.hockey "
    "sci.electronics sci.space talk.politics.guns talk.politics.misc"
)
# The groups, and the sizes of the training and test sets.
SAMPLES = {
    "NG05": (_FIVE, 1250, 593),
    "NG10": (_TEN, 2500, 1190),
    "NG20": ("", 5000, 2378),
    "NGFull": ("", 17_619, 2378),
}
_PORT10_PARTS = 10

Parts = tuple[Corpus, Corpus]


def subject_and_body(message: str) -> str:
    headers, _, body = message.partition("\n\n")
    return "\n".join([*re.findall(r"^Subject:(.*)", headers, re.MULTILINE), body])


def port10_parts(rows: list[dict[str, Any]], repeats: int, **settings: Any) -> list[Parts]:
    corpus = corpus_of(rows, "pt", keep_headers=True, **settings)
    return [
        (corpus.take(split.training), corpus.take(split.held_out))
        for split in make_folds(corpus, _PORT10_PARTS, 0)[:repeats]
    ]


def newsgroup_parts(rows: list[dict[str, Any]], name: str, repeats: int) -> Iterator[Parts]:
    groups, training, test = SAMPLES[name]
    corpus = corpus_of([row for row in rows if not groups or row["label"] in groups.split()], "en", keep_headers=True)
    for repeat in range(repeats):
        order = np.random.default_rng(repeat).permutation(len(corpus))
        targets, places = corpus.targets[order], np.empty(len(corpus))
        for label in range(len(corpus.labels)):
            places[targets == label] = np.arange(np.count_nonzero(targets == label))
        by_turns = order[np.argsort(places, kind="stable")]
        yield corpus.take(by_turns[test : test + training]), corpus.take(by_turns[:test])


def accuracies(parts: Parts, seed: int, names: tuple[str, ...], tuned: bool) -> dict[str, float]:
    """The two networks over one kind of features share them."""
    (training, test), found, shared = parts, {}, {}
    recipes = {name: cast(Recipe, RECIPES[name]) for name in names}
    if tuned:
        recipes["tuned"] = cast(Recipe, RECIPES["tfidf-fcnn"].with_parameters(TUNED))
        baseline = make_pipeline(TfidfVectorizer(sublinear_tf=True), LinearSVC()).fit(training.texts, training.targets)
        found["LinearSVC"] = baseline.score(test.texts, test.targets)
    for name, recipe in recipes.items():
        if (key := (recipe.text, recipe.features)) not in shared:
            shared[key] = recipe.features.fit(recipe.features.vocabulary(training, recipe.text), seed)
        fitted = recipe.head.fit(shared[key], recipe.balancing, seed)
        found[name] = np.mean(fitted.margins(test).argmax(axis=1) == test.targets)
    return found


def means(all_parts: Any, names: tuple[str, ...] = NETWORKS, tuned: bool = False) -> dict[str, str]:
    runs = defaultdict(list)
    for seed, parts in enumerate(all_parts):
        for name, accuracy in accuracies(parts, seed, names, tuned).items():
            runs[name].append(accuracy)
    return {name: f"{100 * np.mean(figures):.1f}" for name, figures in runs.items()}


def print_tables(corpora: Path, repeats: int, port10_repeats: int) -> None:
    columns, messages = all_rows(corpora, "port10"), all_rows(corpora, "newsgroups_19997")
    port10 = means(port10_parts(columns, port10_repeats), tuned=True)
    print_row("As shipped (published)", *NETWORKS, heading=True)
    for name, figures in PUBLISHED.items():
        found = port10 if name == "Port10" else means(newsgroup_parts(messages, name, repeats))
        print_row(name, *(f"{found[network]} ({figure})" for network, figure in zip(NETWORKS, figures, strict=True)))

    headings = (*NETWORKS, "tuned", "LinearSVC")
    print_row("Subject and body", *headings, heading=True)
    bare = [row | {"text": subject_and_body(row["text"])} for row in messages]
    for name in PUBLISHED:
        found = port10 if name == "Port10" else means(newsgroup_parts(bare, name, repeats), tuned=True)
        print_row(name, *(found[heading] for heading in headings))

    authors = means(port10_parts(columns, port10_repeats, label_field="author"), ("tfidf-fcnn",), tuned=True)
    print("\nAuthorship on Port10 (published 63):", ", ".join(f"{name} {found}" for name, found in authors.items()))


def main() -> None:
    parser = options(__doc__)
    parser.add_argument("--repeats", type=int, default=1, help="of each newsgroups sample")
    parser.add_argument("--port10-repeats", type=int, default=4, choices=range(1, _PORT10_PARTS + 1))
    chosen = parser.parse_args()
    print(f"{machine()}. Repeats: {chosen.port10_repeats} on Port10, {chosen.repeats} on the others.")
    print_tables(chosen.corpora, chosen.repeats, chosen.port10_repeats)


if __name__ == "__main__":
    main()
