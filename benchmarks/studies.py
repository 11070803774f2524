"""The comparisons of the studies on sentence CNNs, chat messages and imbalanced reviews.

python -m benchmarks.studies [--corpora DIR]
"""

from collections.abc import Mapping
from pathlib import Path
from typing import Any, cast

import numpy as np
from scipy.special import softmax

from benchmarks.corpora import all_rows, options, read_rows
from benchmarks.harness import corpus_of, print_row
from trainer.data.corpus import Corpus
from trainer.data.splits import make_folds
from trainer.features.doc2vec import Doc2Vec, as_table
from trainer.features.word_vectors import sentences
from trainer.recipes.catalogue import RECIPES
from trainer.recipes.recipe import Recipe
from trainer.selection.scores import best_guesses, class_scores, roc_aucs, score

_ALL_TOKENS = {"stopwords": "keep", "symbols": True}
_ONE_CONVOLUTION = {"widths": 3, "filters": 250, "layers": 250, "dropout": 0.2}
CHAT_MODELS: dict[str, tuple[str, dict[str, Any]]] = {
    "CNN, token ids": ("text-cnn", _ONE_CONVOLUTION | {"embeddings": "random"}),
    "CNN, Word2Vec": ("text-cnn", _ONE_CONVOLUTION | {"embeddings": "frozen"}),
    "LSTM, token ids": ("lstm", {"embeddings": "random"}),
    "LSTM, Word2Vec": ("lstm", {"embeddings": "frozen"}),
    "SVM, TF-IDF": ("tfidf-svm", _ALL_TOKENS),
    "SVM, Word2Vec": ("word2vec-svm", _ALL_TOKENS),
    "text-cnn as it comes": ("text-cnn", {}),
}
REVIEW_MODELS = ("bow-logreg", "tfidf-logreg", "word2vec-logreg")


def margins_of(name: str, parameters: Mapping[str, Any], training: Corpus, test: Corpus) -> Any:
    return cast(Recipe, RECIPES[name].with_parameters(parameters)).fit(training, 0).margins(test)


def standard_split(training: list[dict[str, Any]], test: list[dict[str, Any]], language: str) -> tuple[Corpus, Corpus]:
    corpus = corpus_of(training + test, language)
    is_test = corpus.documents >= len(training)
    return corpus.take(np.flatnonzero(~is_test)), corpus.take(np.flatnonzero(is_test))


def political_sentiment(corpora: Path) -> None:
    corpus = corpus_of(all_rows(corpora, "arruda_politics"), "pt")
    folds = [(corpus.take(split.training), corpus.take(split.held_out)) for split in make_folds(corpus, 10, 0)]
    print_row("arruda_politics, 10 folds", "Accuracy", heading=True)
    for name in ("text-cnn", "tfidf-svm", "naive-bayes"):
        found = [100 * np.mean(margins_of(name, {}, *fold).argmax(axis=1) == fold[1].targets) for fold in folds]
        print_row(name, f"{np.mean(found):.1f} ± {np.std(found, ddof=1):.1f}")


def questions(corpora: Path) -> None:
    training, test = standard_split(read_rows(corpora, "trec", "train"), read_rows(corpora, "trec", "test"), "en")
    print_row("trec", "Micro F1", "Macro F1", heading=True)
    for shown, (name, parameters) in CHAT_MODELS.items():
        scores = score(test.memberships, best_guesses(margins_of(name, parameters, training, test), False), False)
        print_row(shown, f"{scores.accuracy:.3f}", f"{scores.macro_f1:.3f}")


def reviews(corpora: Path) -> None:
    """One and two stars against four and five."""
    parts = (
        [row for row in read_rows(corpora, "b2w_10k", split) if row["label"] != "neutral"]
        for split in ("train", "test")
    )
    training, test = standard_split(next(parts), next(parts), "pt")
    print_row("b2w_10k", "SMOTE", "ROC AUC", "Negative precision", "Recall", "F1", "Δ", heading=True)
    for name in REVIEW_MODELS:
        for imbalance in ("none", "smote"):
            margins = margins_of(name, {"stem": True, "symbols": True, "imbalance": imbalance}, training, test)
            guesses = best_guesses(margins, False)
            negative = class_scores(test.memberships, guesses, test.labels)["negative"]
            area = roc_aucs(test.truth, softmax(margins, axis=1))[0] or 0
            error = np.divide(*guesses.getnnz(axis=0)) - np.divide(*test.label_counts)
            figures = (f"{figure:.3f}" for figure in (area, negative.precision, negative.recall, negative.f1))
            print_row(name, "yes" if imbalance == "smote" else "no", *figures, f"{error:+.3f}")


def doc2vec_inference(corpora: Path) -> None:
    """The same Doc2Vec model and the same linear SVM, with our inference and with gensim's."""
    from sklearn.preprocessing import normalize
    from sklearn.svm import LinearSVC

    recipe = cast(Recipe, RECIPES["doc2vec-fcnn"])
    print_row("Doc2Vec inference", "Ours", "gensim's", heading=True)
    for name, language in (("port10", "pt"), ("ag_news", "en")):
        training, test = standard_split(read_rows(corpora, name, "train"), read_rows(corpora, name, "test"), language)
        vocabulary = recipe.features.vocabulary(training, recipe.text)
        model = Doc2Vec().train(vocabulary, 0)
        ours = [as_table(model, vocabulary).matrix(part) for part in (training, test)]
        theirs = [
            normalize([model.infer_vector(words) for words in sentences(vocabulary, part)]) for part in (training, test)
        ]
        found = (
            LinearSVC().fit(learnt, training.targets).score(unseen, test.targets) for learnt, unseen in (ours, theirs)
        )
        print_row(name, *(f"{100 * accuracy:.1f}" for accuracy in found))


if __name__ == "__main__":
    folder = options(__doc__).parse_args().corpora
    for study in (political_sentiment, questions, reviews, doc2vec_inference):
        study(folder)
