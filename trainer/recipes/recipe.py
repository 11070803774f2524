"""A recipe: how text is read, the features, how the rows are balanced, and a head."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any, Protocol, Self

import numpy as np
from pydantic import ValidationError

from schemas.errors import TriagemError, first_problem
from trainer.data.corpus import Corpus
from trainer.features.vectors import Features, TermVectors
from trainer.features.vocabulary import Text, Vocabulary
from trainer.heads.balancing import Balancing
from trainer.heads.head import FittedModel, Head
from trainer.heads.networks import Network
from trainer.hyperparameters import Hyperparameters


class Trainable(Protocol):
    @property
    def name(self) -> str: ...

    def parameters(self) -> dict[str, Any]: ...

    def fit(self, corpus: Corpus, seed: int) -> FittedModel: ...


@dataclass(frozen=True)
class Composed:
    """Hyperparameters of all its parts share one set of names."""

    def _parts(self) -> dict[str, Hyperparameters]:
        return {name: part for name, part in vars(self).items() if isinstance(part, Hyperparameters)}

    def parameters(self) -> dict[str, Any]:
        return {name: value for part in self._parts().values() for name, value in part.model_dump(mode="json").items()}

    def with_parameters(self, values: Mapping[str, Any]) -> Self:
        """With those of the values that it has a name for."""
        changed: dict[str, Any] = {}
        for role, part in self._parts().items():
            given = {name: value for name, value in values.items() if name in type(part).model_fields}
            try:
                changed[role] = type(part).model_validate(part.model_dump(exclude_unset=True) | given)
            except ValidationError as error:
                name, problem = first_problem(error)
                raise TriagemError(f"{name}={values.get(name)}: {problem}") from None
        return replace(self, **changed)


@dataclass(frozen=True)
class Recipe(Composed):
    """With `tries_pairs`, validation chooses the n-grams unless they are set."""

    name: str
    text: Text
    features: Features
    head: Head
    balancing: Balancing = field(default_factory=Balancing)
    tries_pairs: bool = False

    @property
    def is_network(self) -> bool:
        return isinstance(self.head, Network)

    def variants(self) -> list[Recipe]:
        """Cheapest to serve first."""
        if self.tries_pairs and "ngrams" not in self.text.model_fields_set:
            return [self.with_parameters({"ngrams": size}) for size in (1, 2)]
        return [self]

    def fit(self, corpus: Corpus, seed: int) -> FittedModel:
        vocabulary = self.features.vocabulary(self.balancing.edited(corpus), self.text)
        return self.head.fit(self._vectors(vocabulary, seed), self.balancing, seed)

    def _vectors(self, vocabulary: Vocabulary, seed: int) -> TermVectors:
        parameters = self.parameters()
        by_default = "tuned" if "vectors" in self.features.model_fields_set else "random"
        if (parameters.get("embeddings", "none") or by_default) != "random":
            return self.features.fit(vocabulary, seed)
        shape = len(vocabulary), parameters["dimensions"]
        return TermVectors(vocabulary, np.random.default_rng(seed).standard_normal(shape, np.float32))
