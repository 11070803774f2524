"""A fitted model as the arrays and the files that a worker reads."""

import numpy as np
import orjson
import safetensors.numpy

from trainer.data.corpus import Corpus
from trainer.heads.head import FittedModel
from worker.bundles.loading import WORDS_FILE
from worker.bundles.volume import WEIGHTS_FILE
from worker.jit.types import Floats
from worker.models.arrays import Arrays
from worker.models.bag import Bags, SparseRows, VocabularyStats
from worker.models.heads import build_head
from worker.text.tokens import Tokens

SEEN_FILE = "seen.safetensors"
_TERMS_AT_ONCE = 4096


def model_files(arrays: Arrays, names: list[str], corpus: Corpus) -> dict[str, bytes]:
    return {
        WEIGHTS_FILE: safetensors.numpy.save({name: np.ascontiguousarray(array) for name, array in arrays.items()}),
        WORDS_FILE: orjson.dumps(names),
        SEEN_FILE: safetensors.numpy.save({"documents": np.unique(corpus.fingerprints)}),
    }


def all_arrays(fitted: FittedModel) -> Arrays:
    effects = {} if fitted.settings.kind == "linear" else {"effects": _effects(fitted)}
    return Arrays(fitted.vocabulary.arrays | fitted.arrays | effects)


def _effects(fitted: FittedModel) -> Floats:
    """What each term does to a network's margins when it is a document by itself, against an empty one."""
    vocabulary = fitted.vocabulary
    head = build_head(fitted.settings, vocabulary.vectorizer, fitted.arrays, len(vocabulary.corpus.labels))
    pieces = []
    for first in range(0, len(vocabulary), _TERMS_AT_ONCE):
        columns = np.arange(first, min(first + _TERMS_AT_ONCE, len(vocabulary)), dtype=np.uint32)
        starts = np.append(0, np.arange(len(columns) + 1))
        vectors = SparseRows(np.ones(len(columns), np.float32), columns, starts)
        uncounted = VocabularyStats(starts, starts, starts, vectors.values)
        margins = head(Bags(Tokens(vocabulary.arrays["vocabulary"][columns], starts), vectors, uncounted))
        pieces.append(margins[1:] - margins[0])
    return np.concatenate(pieces)
