"""Training with Keras: what all networks share."""

import os
import sys
from collections.abc import Callable, Sequence
from functools import cache
from typing import Any, NamedTuple

import numpy as np
from pydantic import Field

from schemas.errors import TriagemError
from schemas.manifest import HeadSettings
from trainer.data.corpus import Corpus
from trainer.data.splits import make_folds
from trainer.extras import optional
from trainer.features.vectors import TermVectors
from trainer.heads.balancing import Balancing, Rows
from trainer.heads.head import FittedModel, Head
from trainer.hyperparameters import Epochs, Rate, Size, Sizes
from worker.models.arrays import Arrays

# One part in so many tells when to stop.
_PARTS = 10


@cache
def load_keras() -> Any:
    """TensorFlow greets on standard error from C++, whatever its log level."""
    os.environ["KERAS_BACKEND"] = "tensorflow"
    os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
    sys.stderr.flush()
    saved, silence = os.dup(2), os.open(os.devnull, os.O_WRONLY)
    try:
        os.dup2(silence, 2)
        tensorflow, keras = optional("tensorflow", "neural"), optional("keras", "neural")
        tensorflow.config.list_physical_devices()
    finally:
        os.dup2(saved, 2)
        os.close(saved)
        os.close(silence)
    tensorflow.get_logger().setLevel("ERROR")
    tensorflow.config.experimental.enable_op_determinism()
    return keras


class Body(NamedTuple):
    """A network up to its dense layers. `export` gives its arrays once it is trained."""

    source: Any
    end: Any
    inputs: Callable[[Corpus], Any]
    settings: HeadSettings
    export: Callable[[], dict[str, Any]]
    convolutions: Sequence[Any] = ()


class Network(Head):
    layers: Sizes = Field((512, 512), description="The units of each dense ReLU layer.")
    dropout: Rate = 0.5
    epochs: Epochs = 150
    patience: Epochs = Field(5, description="How many epochs without a better validation loss end the training.")
    batch_size: Size = 64
    learning_rate: float = Field(0.001, gt=0, le=1)

    def _body(self, keras: Any, vectors: TermVectors) -> Body:
        raise NotImplementedError

    def _constraint(self, keras: Any) -> Any:
        return None

    def _dense_layers(self, vectors: TermVectors) -> Sequence[int]:
        return self.layers

    def _batches(self, rows: Rows, seed: int) -> dict[str, Any]:
        """As arguments for Keras's `fit`."""
        targets = rows.memberships.toarray().astype(np.float32)
        return {"x": rows.inputs, "y": targets, "sample_weight": rows.weights, "batch_size": self.batch_size}

    def fit(self, vectors: TermVectors, balancing: Balancing, seed: int) -> FittedModel:
        keras, corpus = load_keras(), vectors.vocabulary.corpus
        keras.backend.clear_session()
        keras.utils.set_random_seed(seed)
        body = self._body(keras, vectors)
        dense = [keras.layers.Dense(units, "relu") for units in self._dense_layers(vectors)]
        last, values = keras.layers.Dense(len(corpus.labels), kernel_constraint=self._constraint(keras)), body.end
        for layer in dense:
            values = keras.layers.Dropout(self.dropout)(layer(values))
        network = keras.Model(body.source, last(values))
        curves = self._train(keras, network, body.inputs, corpus, balancing, seed)

        arrays = body.export() | layer_arrays("", last)
        for depth, layer in enumerate([*body.convolutions, *dense]):
            arrays |= layer_arrays(f"hidden{depth}_", layer)
        if not all(np.isfinite(array).all() for array in arrays.values()):
            raise TriagemError("the network's training diverged: lower learning_rate")
        return FittedModel(
            vectors.vocabulary,
            body.settings.model_copy(update={"pools": [*body.settings.pools, *[1] * len(dense)]}),
            Arrays({name: np.ascontiguousarray(array, np.float32) for name, array in arrays.items()}),
            curves,
        )

    def _train(
        self, keras: Any, network: Any, inputs: Callable[[Corpus], Any], corpus: Corpus, balancing: Balancing, seed: int
    ) -> dict[str, list[float]]:
        learnt, watched = map(corpus.take, make_folds(corpus, _PARTS, seed)[0])
        rows = balancing.balanced(inputs(learnt), learnt, seed)
        loss = keras.losses.BinaryCrossentropy if corpus.multi_label else keras.losses.CategoricalCrossentropy
        metric = keras.metrics.BinaryAccuracy("accuracy", threshold=0) if corpus.multi_label else "categorical_accuracy"
        network.compile(
            keras.optimizers.Adam(self.learning_rate), loss(from_logits=True), metrics=[metric], jit_compile=False
        )
        history = network.fit(
            **self._batches(rows, seed),
            validation_data=(inputs(watched), watched.truth.astype(np.float32)),
            epochs=self.epochs,
            validation_batch_size=256,
            callbacks=[keras.callbacks.EarlyStopping(patience=self.patience, restore_best_weights=True)],
            verbose=0,
        )
        return {name.replace("categorical_", ""): values for name, values in history.history.items()}


def layer_arrays(prefix: str, layer: Any) -> dict[str, Any]:
    """A convolution's window and channels become one axis, which is how the worker reads them."""
    kernel, bias = layer.get_weights()
    return {f"{prefix}weights": kernel.reshape(-1, len(bias)), f"{prefix}bias": bias}
