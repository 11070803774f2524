"""A model for a language that has no labelled rows, from those of another and a teacher that knows both."""

from dataclasses import replace

from schemas.training import TrainingSettings
from trainer.data.corpus import Corpus
from trainer.data.lexicon import Lexicon
from trainer.data.preparing import lexicon_for
from trainer.data.splits import validation_splits
from trainer.features.vocabulary import Text
from trainer.language.stopwords import stopword_lists
from trainer.recipes.auto import teacher_members
from trainer.recipes.recipe import Recipe
from trainer.selection.abstention import fit_decision
from trainer.selection.final_fit import ValidatedModel
from trainer.selection.validation import validate


def cross_lingual_model(corpus: Corpus, language: str, teacher: str, settings: TrainingSettings) -> ValidatedModel:
    """It is validated on the other language's rows, so its scores run high."""
    (member,) = teacher_members(teacher)
    both: Lexicon = lexicon_for((*corpus.lexicon.languages, language), stopword_lists(settings.stopwords), [])
    corpus = replace(corpus, lexicon=replace(both, training_spellings=corpus.lexicon.training_spellings))
    recipe = Recipe("auto", Text(), member.features, member.head, member.balancing)
    validation = validate(recipe, corpus, validation_splits(corpus, settings.seed), settings.seed, lambda: None)
    # With no rows in its language, only the score can tell that a document is unlike the training data.
    decision = fit_decision(validation, settings).model_copy(update={"familiar_from": None})
    return ValidatedModel.of(corpus, validation, decision, settings.seed)
