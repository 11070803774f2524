"""Networks over one vector for each document: fully connected, or convolutional along the vector."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from pydantic import Field

from schemas.errors import TriagemError
from schemas.manifest import HeadSettings
from trainer.features.vectors import TermVectors
from trainer.heads.networks import Body, Network, layer_arrays
from trainer.hyperparameters import Size, Sizes


class FullyConnected(Network):
    def _dense_layers(self, vectors: TermVectors) -> Sequence[int]:
        return self.layers[vectors.projection is None :]

    def _body(self, keras: Any, vectors: TermVectors) -> Body:
        if vectors.projection is not None:
            return _projected(keras, vectors)
        if not self.layers:
            raise TriagemError("dimensions=0 needs one or more layers")
        # With nothing reduced, the first layer is the table that the worker looks terms up in.
        source, first = keras.Input((len(vectors.vocabulary),), sparse=True), keras.layers.Dense(self.layers[0], "relu")
        return Body(
            source,
            keras.layers.Dropout(self.dropout)(first(source)),
            lambda corpus: vectors.matrix(corpus).sorted_indices(),
            HeadSettings(kind="projection", after_projection="relu"),
            lambda: layer_arrays("projection_", first),
        )


class Convolutional(Network):
    layers: Sizes = ()
    filters: Sizes = Field((32, 16), min_length=1)
    kernel: Size = 3
    pool: Size = 2

    def _body(self, keras: Any, vectors: TermVectors) -> Body:
        length = 0 if vectors.projection is None else vectors.projection.shape[1]
        for _ in self.filters:
            length = (length - self.kernel + 1) // self.pool
        if length < 1:
            raise TriagemError("the convolutions leave nothing of the vector: raise dimensions, or use fewer filters")
        body = _projected(keras, vectors)
        convolutions = [keras.layers.Conv1D(filters, self.kernel, activation="relu") for filters in self.filters]
        # Vectors have unit length, so their values are too small to get past the biases.
        gain = np.float32(np.sqrt(vectors.projection.shape[1]))
        values = keras.layers.Reshape((-1, 1))(body.end * gain)
        for convolution in convolutions:
            values = keras.layers.MaxPooling1D(self.pool)(convolution(values))
        return body._replace(
            end=keras.layers.Dropout(self.dropout)(keras.layers.Flatten()(values)),
            settings=body.settings.model_copy(update={"pools": [self.pool] * len(convolutions)}),
            convolutions=[_Amplified(convolutions[0], gain), *convolutions[1:]],
        )


class _Amplified:
    """A layer with the gain before it folded in."""

    def __init__(self, layer: Any, gain: np.float32) -> None:
        self._layer, self._gain = layer, gain

    def get_weights(self) -> tuple[Any, Any]:
        kernel, bias = self._layer.get_weights()
        return kernel * self._gain, bias


def _projected(keras: Any, vectors: TermVectors) -> Body:
    source = keras.Input(vectors.projection.shape[1:])
    settings = HeadSettings(kind="projection", after_projection="unit_length" if vectors.to_unit_length else "nothing")
    arrays = {"projection_weights": vectors.projection, "projection_bias": np.zeros(vectors.projection.shape[1])}
    return Body(source, source, vectors.matrix, settings, lambda: arrays)
