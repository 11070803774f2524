"""Features to margins: a table alone, or a network."""

from collections.abc import Callable
from typing import Protocol

import numpy as np

from schemas.manifest import HeadSettings
from worker.jit.types import Floats
from worker.models.arrays import Arrays
from worker.models.bag import Bags, Vectorizer
from worker.models.layers import Stack
from worker.models.linear import Linear
from worker.models.sequences import Convolution, Lstm

Head = Callable[[Bags], Floats]


class _Encoder(Protocol):
    terms: int

    def __call__(self, bags: Bags) -> Floats: ...


def unit_length(rows: Floats) -> Floats:
    lengths = np.sqrt(np.square(rows, dtype=np.float64).sum(axis=1, keepdims=True))
    scaled: Floats = np.divide(rows, np.maximum(lengths, 1e-12).astype(np.float32))
    return scaled


_AFTER_PROJECTION: dict[str, Callable[[Floats], Floats]] = {
    "nothing": lambda rows: rows,
    "relu": lambda rows: np.maximum(rows, 0),
    "unit_length": unit_length,
}


def build_head(settings: HeadSettings, features: Vectorizer, arrays: Arrays, classes: int) -> Head:
    encoder: _Encoder
    if settings.kind == "linear":
        weights, bias = arrays.layer()
        if "background_weights" in arrays:  # One more column costs no second pass.
            more_weights, more_bias = arrays.layer("background_")
            weights, bias = np.hstack([weights, more_weights[:, :1]]), np.append(bias, more_bias[0])
        encoder = Linear(weights, bias, settings.full_bias_from, classes)
    elif settings.kind == "projection":
        encoder = Linear(*arrays.layer("projection_"))
    else:
        encoder = (Convolution if settings.kind == "convolution" else Lstm)(features, arrays, settings)
    if (encoder.terms, len(arrays.layer()[1])) != (features.size, classes):
        raise ValueError("the weights do not match the vocabulary and the labels")
    if settings.kind == "linear":
        return encoder
    stack, after = Stack(arrays, settings.pools), _AFTER_PROJECTION[settings.after_projection]
    return lambda bags: stack(after(encoder(bags)))
