"""Word embeddings: trained with gensim on the corpus, or read from a file."""

from dataclasses import replace
from functools import lru_cache
from itertools import pairwise
from pathlib import Path
from typing import Any

import numpy as np
from pydantic import field_validator

from schemas.errors import TriagemError
from trainer.data.corpus import Corpus
from trainer.data.lexicon import Lexicon, Words, positions_in
from trainer.extras import optional
from trainer.features.vectors import Features, TermVectors
from trainer.features.vocabulary import Text, Vocabulary, fit_vocabulary
from trainer.hyperparameters import Epochs, Size
from worker.jit.types import Floats
from worker.text.tokens import tokenize

_TRAINED = ("skip-gram", "cbow", "fasttext")
_FASTTEXT_MAGIC = (793712314).to_bytes(4, "little")
_FASTTEXT_BUCKETS = 200_000
_WORDS_READ = 200_000
_WORDS_LEARNT = 2_000_000
# gensim reads no further into a sentence.
_LONGEST_SENTENCE = 10_000


def keys_of(vocabulary: Vocabulary) -> list[str]:
    """A distinct string for each term, which is its spelling where it has one."""
    return [spelling or f"#{column}" for column, spelling in enumerate(vocabulary.spellings)]


def sentences(vocabulary: Vocabulary, corpus: Corpus) -> list[list[str]]:
    """Each document's known terms, in order."""
    keys, found = np.array(["", *keys_of(vocabulary)], object), []
    for bags in vocabulary.bags(corpus):
        words = keys[vocabulary.vectorizer.rows(bags.terms.hashes)]
        found += [
            list(filter(None, words[start:stop]))[:_LONGEST_SENTENCE] for start, stop in pairwise(bags.terms.starts)
        ]
    return found


def epochs_to_read(words: int, texts: list[list[str]]) -> int:
    """A small corpus needs many passes, and a large one few."""
    return min(max(words // max(sum(map(len, texts)), 1), 5), 100)


class WordVectors(Features):
    """The mean of a document's words."""

    weighting = "mean"
    vectors: str = "skip-gram"
    dimensions: Size = 300
    window: Size = 5
    vector_epochs: Epochs | None = None

    @field_validator("vectors")
    @classmethod
    def _trained_or_a_file(cls, vectors: str) -> str:
        if vectors not in _TRAINED and not Path(vectors).is_file():
            raise ValueError(f"choose {', '.join(_TRAINED)}, or a .vec or .bin file that exists")
        return vectors

    def vocabulary(self, corpus: Corpus, text: Text) -> Vocabulary:
        general = None if self.vectors in _TRAINED else _with_words_of(self.vectors, corpus.lexicon)
        return fit_vocabulary(corpus, text, self.weighting, general)

    def fit(self, vocabulary: Vocabulary, seed: int) -> TermVectors:
        return TermVectors(vocabulary, self.embed(vocabulary, seed)).scaled()

    def embed(self, vocabulary: Vocabulary, seed: int) -> Floats:
        if self.vectors not in _TRAINED:
            return _look_up(self.vectors, vocabulary)
        models = optional("gensim.models", "gensim")
        # With more than one worker, the order of updates, and so the model, would differ from run to run.
        shared = {"vector_size": self.dimensions, "window": self.window, "workers": 1, "seed": seed, "min_count": 1}
        texts = sentences(vocabulary, vocabulary.corpus)
        shared |= {"sg": self.vectors != "cbow", "epochs": self.vector_epochs or epochs_to_read(_WORDS_LEARNT, texts)}
        fasttext = self.vectors == "fasttext"
        found = (
            models.FastText(texts, bucket=_FASTTEXT_BUCKETS, **shared) if fasttext else models.Word2Vec(texts, **shared)
        ).wv
        absent = np.zeros(self.dimensions, np.float32)
        vectors: Floats = np.array([found[key] if key in found else absent for key in keys_of(vocabulary)])  # noqa: SIM401
        # Vectors from a small corpus all point much the same way.
        return vectors - np.average(vectors, axis=0, weights=vocabulary.frequencies).astype(np.float32)


@lru_cache(maxsize=1)
def _read(file: str) -> tuple[Any, Words]:
    models, path = optional("gensim.models", "gensim"), str(Path(file).resolve())
    try:
        with optional("gensim.utils", "gensim").open(path, "rb") as content:
            start = content.readline(1000)
        if start.startswith(_FASTTEXT_MAGIC):
            vectors = models.fasttext.load_facebook_vectors(path)
        else:
            options = {"binary": ".bin" in Path(file.lower()).suffixes, "no_header": len(start.split()) > 2}
            vectors = models.KeyedVectors.load_word2vec_format(
                path, limit=_WORDS_READ, unicode_errors="replace", **options
            )
    except (ValueError, EOFError, TypeError, NotImplementedError, AssertionError) as error:
        raise TriagemError(f"{file} holds no word vectors in word2vec's or fastText's format: {error}") from None
    if not np.isfinite(vectors.vectors).all():
        raise TriagemError(f"{file} holds vectors that are not finite")
    return vectors, Words.of([word for word in vectors.index_to_key[:_WORDS_READ] if word])


@lru_cache(maxsize=2)
def _with_words_of(file: str, lexicon: Lexicon) -> Lexicon:
    return replace(lexicon, general=_read(file)[1])


def _look_up(file: str, vocabulary: Vocabulary) -> Floats:
    """Whatever the case and accents. fastText makes a vector for any word from its pieces."""
    vectors, words = _read(file)
    spelt = np.flatnonzero(vocabulary.spellings != "")
    places = positions_in(words.hashes, tokenize(vocabulary.spellings[spelt].tolist()).hashes)
    keys = np.where(places >= 0, np.append(words.spellings, "")[places], vocabulary.spellings[spelt])
    embeddings = np.zeros((len(vocabulary), vectors.vector_size), np.float32)
    for column, key in zip(spelt, keys, strict=True):
        if key in vectors:
            embeddings[column] = vectors[key]
    if not embeddings[vocabulary.frequencies > 0].any():
        raise TriagemError(f"{file} has a vector for none of the training words")
    return embeddings
