"""The recipes by name, and the hyperparameters that the user gives them."""

import tomllib
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from schemas.errors import TriagemError
from schemas.training import LearningSettings
from trainer.features.doc2vec import Doc2Vec
from trainer.features.lsa import Lsa
from trainer.features.subwords import Tfidf
from trainer.features.vectors import Counts
from trainer.features.vocabulary import Text
from trainer.features.word_vectors import WordVectors
from trainer.heads.linear import Logistic, NaiveBayes, Svm
from trainer.heads.sequence_networks import Lstm, TextCnn
from trainer.heads.vector_networks import Convolutional, FullyConnected
from trainer.recipes.auto import Auto
from trainer.recipes.baselines import Baseline, CompressionDistance, SubsequenceSvm
from trainer.recipes.recipe import Recipe

AnyRecipe = Auto | Recipe | Baseline

_COMMON_WORDS = Text(min_df=3, max_terms=20_000)
_WORDS = Text(max_terms=50_000)
_ALL_TOKENS = Text(stopwords="keep", symbols=True, max_terms=30_000)

_ALL: list[AnyRecipe] = [
    Auto(),
    Recipe("tfidf-svm", Text(), Tfidf(), Svm(), tries_pairs=True),
    Recipe("tfidf-logreg", Text(), Tfidf(), Logistic(c=30), tries_pairs=True),
    Recipe("bow-logreg", Text(), Counts(), Logistic()),
    Recipe("naive-bayes", Text(), Counts(), NaiveBayes()),
    Recipe("word2vec-logreg", _WORDS, WordVectors(), Logistic(c=10)),
    Recipe("word2vec-svm", _WORDS, WordVectors(), Svm()),
    Recipe("tfidf-fcnn", _COMMON_WORDS, Lsa(), FullyConnected()),
    Recipe("tfidf-cnn", _COMMON_WORDS, Lsa(), Convolutional(pool=1)),
    Recipe("doc2vec-fcnn", _COMMON_WORDS, Doc2Vec(), FullyConnected()),
    Recipe("doc2vec-cnn", _COMMON_WORDS, Doc2Vec(), Convolutional(filters=(64, 32, 16, 16), kernel=2)),
    Recipe("text-cnn", _ALL_TOKENS, WordVectors(), TextCnn()),
    Recipe("lstm", _ALL_TOKENS, WordVectors(), Lstm()),
    Baseline("ssk-svm", SubsequenceSvm()),
    Baseline("ncd", CompressionDistance()),
]
RECIPES = {recipe.name: recipe for recipe in _ALL}


def chosen_recipes(names: Sequence[str], settings: LearningSettings) -> list[AnyRecipe]:
    """A hyperparameter goes to each recipe that has it. One that none has is a mistake."""
    shared = _read_config(settings)
    tables = {name: shared.pop(name) for name in list(shared) if isinstance(shared[name], dict)}
    if unknown := [name for name in [*names, *tables] if name not in RECIPES]:
        raise TriagemError(f"there is no model {unknown[0]!r}; choose {', '.join(RECIPES)}")
    stated = {"ngrams": settings.ngrams, "teacher": settings.teacher}
    given = {name: value for name, value in stated.items() if value} | _spelt(settings.set)
    require_known([*shared, *given], [RECIPES[name] for name in names])
    for name in set(names) & set(tables):
        require_known(list(_spelt(tables[name])), [RECIPES[name]])
    return [RECIPES[name].with_parameters(shared | _spelt(tables.get(name, {})) | given) for name in names]


def teacher_of(recipes: Iterable[AnyRecipe]) -> str | None:
    """Whether --teacher, --set or --config named it."""
    return next((recipe.fixed.teacher for recipe in recipes if isinstance(recipe, Auto) and recipe.fixed.teacher), None)


def require_known(names: Sequence[str], recipes: Sequence[AnyRecipe]) -> None:
    known = sorted({name for recipe in recipes for name in recipe.parameters()})
    if unknown := [name for name in names if name not in known]:
        owners = " and ".join(recipe.name for recipe in recipes)
        raise TriagemError(f"{unknown[0]!r} is not among the hyperparameters of {owners}: {', '.join(known)}")


def _spelt(values: Mapping[str, Any]) -> dict[str, Any]:
    return {name if name in RECIPES else parameter_name(name): value for name, value in values.items()}


def parameter_name(name: str) -> str:
    return name.strip().lower().replace("-", "_")


def _read_config(settings: LearningSettings) -> dict[str, Any]:
    try:
        return _spelt(tomllib.loads(settings.config.read_text("utf-8-sig"))) if settings.config else {}
    except (tomllib.TOMLDecodeError, UnicodeError) as error:
        raise TriagemError(f"{settings.config} is not TOML: {error}") from None
