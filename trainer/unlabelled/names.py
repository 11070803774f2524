"""A table from the classes' names and descriptions alone, for when there is no stream to carry them further."""

from dataclasses import dataclass

import numpy as np
from sklearn.preprocessing import normalize

from trainer.data.corpus import Corpus
from trainer.features.teacher import TeacherFeatures
from trainer.features.vocabulary import Text, Vocabulary, fit_vocabulary
from trainer.unlabelled.views import centred_names, single_words
from worker.jit.types import Floats


@dataclass(frozen=True)
class NamesTable:
    """A term counts for the classes whose names have it or, with a teacher, have words of like meaning."""

    vocabulary: Vocabulary
    teacher: str | None

    @classmethod
    def of(cls, names: Corpus, text: Text, teacher: str | None) -> NamesTable:
        return cls(fit_vocabulary(names, single_words(text), general=names.lexicon if teacher else None), teacher)

    def table(self, seeds: Corpus) -> tuple[Floats, Floats]:
        names = self.vocabulary.training_matrix
        weights = normalize(names).T.toarray()
        if self.teacher:
            vectors = TeacherFeatures(teacher=self.teacher).vectors(self.vocabulary)
            weights = weights + vectors @ centred_names(names @ vectors).T
        return weights.astype(np.float32), np.zeros(names.shape[0], np.float32)
