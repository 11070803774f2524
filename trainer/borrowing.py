"""A model for a language that has no labelled rows, from those of another and a teacher that knows both."""

from dataclasses import replace

import numpy as np

from schemas.training import TrainingSettings
from trainer.abstention import fit_decision
from trainer.data.corpus import Corpus
from trainer.data.lexicon import Lexicon
from trainer.data.preparing import lexicon_for
from trainer.data.splits import validation_splits
from trainer.features.vocabulary import Text
from trainer.finishing import Finished
from trainer.recipes.auto import taught_members
from trainer.recipes.recipe import Recipe
from trainer.stopwords import stopword_lists
from trainer.validation import validate

# With no rows in its language, only the score can tell that a document is unlike the training data.
_DOUBTED_SHARE = 0.05


def borrowed_model(corpus: Corpus, language: str, teacher: str, settings: TrainingSettings) -> Finished:
    """Its validation is on the lender's rows, and so says less than usual."""
    (member,) = taught_members(teacher)
    both: Lexicon = lexicon_for((*corpus.lexicon.languages, language), stopword_lists(settings.stopwords), [])
    corpus = replace(corpus, lexicon=replace(both, own_spellings=corpus.lexicon.own_spellings))
    recipe = Recipe("auto", Text(), member.features, member.head, member.balancing)
    trial = validate(recipe, corpus, validation_splits(corpus, settings.seed), settings.seed, lambda: None)
    decision = fit_decision(trial, settings).model_copy(update={"least_familiarity": None})
    finished = Finished.of(corpus, trial, decision, settings.seed)
    if decision.thresholds:
        return finished
    least = float(np.quantile(finished.validation.probabilities.max(axis=1), _DOUBTED_SHARE))
    return replace(finished, decision=decision.model_copy(update={"thresholds": [least] * len(corpus.labels)}))
