"""Each recipe's time to train and to serve. A network stands beside its own library's features with Keras `predict`.

python -m benchmarks.recipes [RECIPE...] [--corpora DIR]
"""

import re
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any, cast

import numpy as np
from sklearn.decomposition import TruncatedSVD
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.pipeline import make_pipeline

from benchmarks.corpora import full_text, options, read_rows
from benchmarks.harness import corpus_of, cpu_seconds, fit_network, machine, print_row
from schemas.manifest import ModelSettings
from trainer.data.corpus import Corpus
from trainer.features.doc2vec import Doc2Vec
from trainer.heads.head import FittedModel
from trainer.language.table import detector_or_new
from trainer.recipes.catalogue import RECIPES
from trainer.recipes.recipe import Recipe
from trainer.selection.export import all_arrays
from worker.models.classifier import Classifier
from worker.models.model import build_model

CORPORA = {"port10": "pt", "ag_news": "en"}
# What a network has learnt does not change its speed.
_BRIEFLY = {"epochs": 1}
_TRAINING_ROWS, _TEXTS, _ROUNDS = 2400, 2000, 3
_WORD = re.compile(r"\w+|[!?]")


def library_features(recipe: Recipe, fitted: FittedModel, corpus: Corpus) -> Callable[[list[str]], Any]:
    vocabulary = fitted.vocabulary
    if isinstance(recipe.features, Doc2Vec):
        # Inference makes as many passes as training did. Ten is fewer than it needs, which favours gensim.
        model = Doc2Vec(vector_epochs=10).train(vocabulary, 0)
        return lambda texts: np.array([model.infer_vector(_WORD.findall(text.lower())) for text in texts])
    if fitted.settings.kind == "projection":
        stopwords = _WORD.findall(" ".join(vocabulary.settings.stopwords))
        terms = TfidfVectorizer(
            sublinear_tf=True, stop_words=stopwords, min_df=3, max_features=20_000, dtype=np.float32
        )
        return cast(Callable[[list[str]], Any], make_pipeline(terms, TruncatedSVD(300)).fit(corpus.texts).transform)
    rows, limit = {word: row for row, word in enumerate(vocabulary.spellings, 1)}, fitted.settings.max_words

    def padded(texts: list[str]) -> Any:
        found = [[rows.get(word, 0) for word in _WORD.findall(text.lower())[:limit]] for text in texts]
        longest = max(map(len, found))
        return np.array([word_rows + [0] * (longest - len(word_rows)) for word_rows in found], np.int32)

    return padded


def with_keras(features: Callable[[list[str]], Any], network: Any, texts: list[str]) -> Any:
    return network.predict(features(texts), batch_size=256, verbose=0).argmax(axis=1)


def measure(corpora: Path, name: str, language: str, wanted: list[str]) -> None:
    corpus = corpus_of(read_rows(corpora, name, "train")[:_TRAINING_ROWS], language)
    texts, detector = [full_text(row) for row in read_rows(corpora, name, "test")][:_TEXTS], detector_or_new(None)
    print_row(name, "Training, s", "Triagem, µs", "Library, µs", "Ratio", heading=True)
    for recipe in (listed.with_parameters(_BRIEFLY) for listed in RECIPES.values() if isinstance(listed, Recipe)):
        if wanted and recipe.name not in wanted:
            continue
        started = time.perf_counter()
        fitted, network = fit_network(recipe, corpus)[:2] if recipe.is_network else (recipe.fit(corpus, 0), None)
        training = time.perf_counter() - started
        settings = ModelSettings(labels=corpus.labels, text=fitted.vocabulary.settings, head=fitted.settings)
        classifier = Classifier(detector, {"task": {language: build_model(settings, all_arrays(fitted), "v")}})
        contenders: dict[str, Callable[[], object]] = {"ours": partial(classifier.classify, texts)}
        if recipe.is_network:
            contenders["theirs"] = partial(with_keras, library_features(recipe, fitted, corpus), network, texts)
        ours, *theirs = (seconds / len(texts) * 1e6 for seconds in cpu_seconds(contenders, _ROUNDS).values())
        beside = [f"{theirs[0]:,.0f}", f"{theirs[0] / ours:.1f}×"] if theirs else ["", ""]
        print_row(recipe.name, f"{training:.1f}", f"{ours:.1f}", *beside)


if __name__ == "__main__":
    print(machine())
    parser = options(__doc__)
    parser.add_argument("recipes", nargs="*", metavar="RECIPE", help="by default, all")
    chosen = parser.parse_args()
    for corpus_name, code in CORPORA.items():
        measure(chosen.corpora, corpus_name, code, chosen.recipes)
