"""Baselines that compare a document with every training one. Too slow to serve, they run only in `compare`."""

import zlib
from collections.abc import Callable
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray
from pydantic import Field
from sklearn.svm import SVC

from schemas.errors import TriagemError
from trainer.data.corpus import Corpus
from trainer.data.splits import at_most
from trainer.hyperparameters import Hyperparameters
from trainer.recipes.recipe import Composed
from worker.jit.compiling import compiled
from worker.jit.types import Bytes, Floats
from worker.models.terms import Terms

Scorer = Callable[[Corpus], NDArray[Any]]


class _Method(Hyperparameters):
    max_documents: int = Field(1000, ge=2, le=20_000, description="More training rows than this are sampled.")
    max_characters: int = Field(200, ge=1, le=20_000)

    def fit(self, corpus: Corpus) -> Scorer:
        raise NotImplementedError

    def _strings(self, corpus: Corpus) -> list[bytes]:
        """The start of each document, as the words that every other recipe reads."""
        terms = Terms.without([], 1).of(corpus.source.tokens, corpus.documents)
        words = corpus.lexicon.spellings(terms.hashes, stemmed=False)
        return [" ".join(words[start:stop]).encode()[: self.max_characters] for start, stop in pairwise(terms.starts)]


@dataclass(frozen=True)
class Baseline(Composed):
    name: str
    method: _Method

    def fit(self, corpus: Corpus, seed: int) -> Scorer:
        if corpus.multi_label:
            raise TriagemError(f"{self.name} needs one label a row")
        return self.method.fit(corpus.take(at_most(np.arange(len(corpus)), self.method.max_documents, seed)))


class CompressionDistance(_Method):
    """A vote of the nearest training documents, by how much better two texts compress together than apart."""

    max_characters: int = Field(4000, ge=1, le=16_000)
    neighbours: int = Field(5, ge=1)

    def fit(self, corpus: Corpus) -> Scorer:
        known, truth = self._strings(corpus), corpus.truth
        sizes = np.array([len(zlib.compress(text)) for text in known])

        def votes(text: bytes) -> Any:
            size, joint = (
                len(zlib.compress(text)),
                np.array([len(zlib.compress(other + b" " + text)) for other in known]),
            )
            distances = (joint - np.minimum(sizes, size)) / np.maximum(sizes, size)
            nearest = np.argsort(distances, kind="stable")[: self.neighbours]
            return 1 / np.maximum(distances[nearest], 1e-6) @ truth[nearest]

        return lambda other: np.array(list(map(votes, self._strings(other))))


class SubsequenceSvm(_Method):
    """An SVM on the subsequences that two texts share, each worth less the more it is spread out."""

    length: int = Field(5, ge=1, le=12)
    decay: float = Field(0.5, gt=0, le=1)
    c: float = Field(1, gt=0, le=1e6)

    def fit(self, corpus: Corpus) -> Scorer:
        known, targets = self._strings(corpus), corpus.targets
        if len(present := np.unique(targets)) < 2:
            raise TriagemError("ssk-svm's sample has one class only: raise max_documents")
        gram = self.kernel(known, known)
        machines = [SVC(C=self.c, kernel="precomputed").fit(gram, targets == label) for label in present]

        def margins(other: Corpus) -> Any:
            gram, found = self.kernel(self._strings(other), known), np.full((len(other), len(corpus.labels)), -np.inf)
            found[:, present] = np.transpose([machine.decision_function(gram) for machine in machines])
            return found

        return margins

    def kernel(self, firsts: list[bytes], seconds: list[bytes]) -> NDArray[np.float64]:
        """Scaled so that a text and itself give one."""

        def against(texts: list[bytes], others: list[bytes]) -> NDArray[np.float64]:
            width = max(map(len, others)) or 1
            columns = np.array(others, f"S{width}").view(np.uint8).reshape(-1, width).T.copy()
            shared, before = (
                np.zeros((len(texts), len(others)), np.float32),
                np.empty((self.length, width + 1, len(others)), np.float32),
            )
            for text, shared_row in zip(texts, shared, strict=True):
                before[0], before[1:] = 1, 0
                _share(
                    np.frombuffer(text, np.uint8),
                    columns,
                    np.float32(self.decay),
                    before,
                    np.empty_like(shared_row),
                    shared_row,
                )
            return shared.astype(np.float64)

        sizes = [np.sqrt([against([text], [text]).item() or 1 for text in texts]) for texts in (firsts, seconds)]
        pieces = [
            against(firsts, seconds[start : start + _TEXTS_AT_ONCE]) for start in range(0, len(seconds), _TEXTS_AT_ONCE)
        ]
        scaled: NDArray[np.float64] = np.hstack(pieces) / np.outer(*sizes)
        return scaled


_TEXTS_AT_ONCE = 128
# Smaller values would become denormal numbers, which are very slow.
_NEGLIGIBLE = np.float32(1e-20)


@compiled
def _share(text: Bytes, columns: Bytes, decay: np.float32, before: Floats, along: Floats, shared: Floats) -> None:
    """Lodhi's recurrence, a letter of `text` at a time, against many texts at once.

    `before[n, end]` sums the shared subsequences of `n` letters in what is read of `text` and the first `end` letters
    of each other, decayed to those ends. The decay that every match has in common is left out, as scaling removes it.
    """
    for letter in text:
        for size in range(len(before), 0, -1):
            for other in range(len(along)):
                along[other] = 0
            for end in range(len(columns)):
                letters, shorter = columns[end], before[size - 1, end]
                if size == len(before):
                    for other in range(len(along)):
                        shared[other] += shorter[other] * np.float32(letters[other] == letter)
                    continue
                longer = before[size, end + 1]
                for other in range(len(along)):
                    match = shorter[other] * np.float32(letters[other] == letter)
                    along[other] = max(decay * along[other] + match, _NEGLIGIBLE)
                    longer[other] = decay * longer[other] + along[other]
