"""A weighted sum of linear models over the same terms, which is still one table."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from schemas.manifest import HeadSettings
from trainer.data.corpus import Corpus
from trainer.features.subwords import Tfidf
from trainer.features.vectors import Features
from trainer.features.vocabulary import Text, Vocabulary, fit_vocabulary
from trainer.heads.balancing import Balancing
from trainer.heads.head import FittedModel, Head
from worker.jit.types import Numbers
from worker.models.arrays import Arrays


class Member(NamedTuple):
    name: str
    features: Features
    head: Head
    balancing: Balancing = Balancing()

    @property
    def knows_unseen_words(self) -> bool:
        return self.features != Tfidf()


def shared_vocabulary(corpus: Corpus, text: Text, members: Sequence[Member]) -> Vocabulary:
    general = any(member.knows_unseen_words for member in members)
    return fit_vocabulary(corpus, text, general=corpus.lexicon if general else None)


def fit_members(vocabulary: Vocabulary, members: Sequence[Member], seed: int) -> Iterator[FittedModel]:
    vectors = {features: features.fit(vocabulary, seed) for features in {member.features for member in members}}
    for member in members:
        yield member.head.fit(vectors[member.features], member.balancing, seed)


@dataclass(frozen=True)
class Blend:
    """`shift` is added to each class's bias, and `lift` to its weight for every term."""

    text: Text
    members: dict[Member, float]
    shift: Numbers
    lift: Numbers
    name: str = "auto"

    def parameters(self) -> dict[str, Any]:
        members = {member.name: round(weight, 4) for member, weight in self.members.items()}
        return self.text.model_dump() | {"members": members}

    def fit(self, corpus: Corpus, seed: int) -> FittedModel:
        return self.fit_on(self.vocabulary(corpus), seed)

    def vocabulary(self, corpus: Corpus) -> Vocabulary:
        return shared_vocabulary(corpus, self.text, list(self.members))

    def fit_on(self, vocabulary: Vocabulary, seed: int) -> FittedModel:
        weights, bias = np.tile(self.lift.astype(np.float32), (len(vocabulary), 1)), self.shift.astype(np.float32)
        for fitted, share in zip(fit_members(vocabulary, list(self.members), seed), self.members.values(), strict=True):
            weights += np.float32(share) * fitted.arrays["weights"]
            bias += np.float32(share) * fitted.arrays["bias"]
        return FittedModel(vocabulary, HeadSettings(), Arrays(weights=weights, bias=bias))
