"""Settles what a recipe leaves open, by validation."""

from collections.abc import Callable

from trainer.data.corpus import Corpus
from trainer.data.splits import validation_splits
from trainer.recipes.auto import Auto
from trainer.recipes.recipe import Recipe, Trainable
from trainer.selection.scores import selection_score
from trainer.selection.search import describe, search
from trainer.selection.validation import Attempt, Validation, validate

# Pairs of words must win by this much.
_WORTH_PAYING_FOR = 0.005


def choose(
    recipe: Auto | Recipe, corpus: Corpus, seed: int, advance: Callable[[], None]
) -> tuple[Validation, list[Attempt]]:
    """The winner's validation, and all that was tried, with the winner last."""
    splits = validation_splits(corpus, seed)
    if isinstance(recipe, Auto):
        blend, attempts = search(recipe, corpus, splits, seed, advance)
        validation = validate(blend, corpus, splits, seed, advance)
        others = [attempt for attempt in attempts if attempt.description != describe(blend)]
        return validation, [*others, Attempt(describe(blend), validation.scores)]
    # Each fold of a network takes as long as the network itself.
    splits = splits[: 1 if recipe.is_network else None]
    validations = [validate(variant, corpus, splits, seed, advance) for variant in recipe.variants()]
    best = max(selection_score(validation.scores) for validation in validations)
    chosen = next(
        validation for validation in validations if selection_score(validation.scores) > best - _WORTH_PAYING_FOR
    )
    return chosen, [
        Attempt(f"{recipe.name}, ngrams={validation.recipe.parameters()['ngrams']}", validation.scores)
        for validation in sorted(validations, key=lambda validation: validation is chosen)
    ]


def choose_recipe(recipe: Auto | Recipe, corpus: Corpus, seed: int) -> Trainable:
    """The same choice, with no more validation than it takes."""
    if isinstance(recipe, Auto):
        return search(recipe, corpus, validation_splits(corpus, seed), seed, lambda: None)[0]
    return choose(recipe, corpus, seed, lambda: None)[0].recipe if recipe.variants()[1:] else recipe
