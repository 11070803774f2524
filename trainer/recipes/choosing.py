"""Settles what a recipe leaves open, by validation."""

from collections.abc import Callable

from trainer.data.corpus import Corpus
from trainer.data.splits import validation_splits
from trainer.recipes.auto import Auto, describe
from trainer.recipes.recipe import Recipe, Trainable
from trainer.scoring import merit
from trainer.validation import Attempt, Trial, validate

# Pairs of words must win by this much.
_WORTH_PAYING_FOR = 0.005


def choose(
    recipe: Auto | Recipe, corpus: Corpus, seed: int, advance: Callable[[], None]
) -> tuple[Trial, list[Attempt]]:
    """The winner's validation, and all that was tried, with the winner last."""
    splits = validation_splits(corpus, seed)
    if isinstance(recipe, Auto):
        blend, attempts = recipe.search(corpus, splits, seed, advance)
        trial = validate(blend, corpus, splits, seed, advance)
        others = [attempt for attempt in attempts if attempt.description != describe(blend)]
        return trial, [*others, Attempt(describe(blend), trial.scores)]
    # Each fold of a network takes as long as the network itself.
    splits = splits[: 1 if recipe.is_network else None]
    trials = [validate(variant, corpus, splits, seed, advance) for variant in recipe.variants()]
    best = max(merit(trial.scores) for trial in trials)
    chosen = next(trial for trial in trials if merit(trial.scores) > best - _WORTH_PAYING_FOR)
    return chosen, [
        Attempt(f"{recipe.name}, ngrams={trial.recipe.parameters()['ngrams']}", trial.scores)
        for trial in sorted(trials, key=lambda trial: trial is chosen)
    ]


def settled(recipe: Auto | Recipe, corpus: Corpus, seed: int) -> Trainable:
    """The same choice, with no more validation than it takes."""
    if isinstance(recipe, Auto):
        return recipe.search(corpus, validation_splits(corpus, seed), seed, lambda: None)[0]
    return choose(recipe, corpus, seed, lambda: None)[0].recipe if recipe.variants()[1:] else recipe
