"""Networks that read a document's words in order. Padding and unknown words never change what they give."""

from collections.abc import Callable, Iterator
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray
from pydantic import Field

from schemas.errors import TriagemError
from schemas.manifest import HeadSettings
from trainer.data.corpus import Corpus
from trainer.extras import optional
from trainer.features.vectors import TermVectors
from trainer.features.vocabulary import Vocabulary
from trainer.heads.balancing import Balancing, Rows
from trainer.heads.head import FittedModel
from trainer.heads.networks import Body, Network
from trainer.hyperparameters import Epochs, Rate, Size, Sizes
from worker.models.sequences import first_words

# The spread of each embedding's values at the start.
_SPREAD = 0.1


class _Sequential(Network):
    embeddings: Literal["random", "frozen", "tuned", "two-channel"] | None = Field(
        None, description="By default tuned if `vectors` is set. Else random: a small corpus's own vectors do harm."
    )
    embedding_dropout: Rate = 0.2
    max_words: Size = 200
    layers: Sizes = ()
    epochs: Epochs = 50
    patience: Epochs = 3
    batch_size: Size = 50

    def fit(self, vectors: TermVectors, balancing: Balancing, seed: int) -> FittedModel:
        if balancing.imbalance == "smote" or vectors.vocabulary.settings.ngrams > 1:
            raise TriagemError("a network that reads words in order takes neither imbalance=smote nor ngrams=2")
        return super().fit(vectors, balancing, seed)

    def _batches(self, rows: Rows, seed: int) -> dict[str, Any]:
        """Documents of about one length go together, with little padding, which is three times quicker."""
        tensorflow, random = optional("tensorflow", "neural"), np.random.default_rng(seed)
        words, targets = rows.inputs, rows.memberships.toarray()
        weights = np.ones(len(words)) if rows.weights is None else rows.weights
        lengths, steps = words.shape[1] - (words[:, ::-1] > 0).argmax(axis=1), -(-len(words) // self.batch_size)

        def batches() -> Iterator[Any]:
            while True:
                parts = np.array_split(np.argsort(lengths * random.uniform(1, 1.5, len(words))), steps)
                for batch in map(parts.__getitem__, random.permutation(steps)):
                    yield words[batch, : lengths[batch].max()], targets[batch], weights[batch]

        shapes = {(None, None): "int32", (None, targets.shape[1]): "float32", (None,): "float32"}
        signature = tuple(tensorflow.TensorSpec(*shape) for shape in shapes.items())
        stream = tensorflow.data.Dataset.from_generator(batches, output_signature=signature)
        return {"x": stream, "steps_per_epoch": steps, "shuffle": False}

    def _embedded(self, keras: Any, vectors: TermVectors) -> tuple[Any, Any, Callable[[], Any]]:
        """The input, its embeddings with zeros for padding, and what gives the table after training."""
        table = np.pad(vectors.projection, [(1, 0), (0, 0)])
        table *= _SPREAD / (table[table.any(axis=1)].std() or 1)
        tuned = {"frozen": [False], "two-channel": [False, True]}.get(self.embeddings or "", [True])
        channels = [keras.layers.Embedding(*table.shape, weights=[table], trainable=trainable) for trainable in tuned]
        source = keras.Input((None,), dtype="int32")
        embedded = keras.ops.concatenate([channel(source) for channel in channels], axis=2)
        embedded *= keras.ops.expand_dims(keras.ops.cast(source > 0, "float32"), 2)
        dropped = keras.layers.Dropout(self.embedding_dropout)(embedded)
        return source, dropped, lambda: np.hstack([channel.get_weights()[0][1:] for channel in channels])

    def _rows(self, vocabulary: Vocabulary, corpus: Corpus) -> NDArray[np.int32]:
        pieces = [first_words(vocabulary.vectorizer, bags.terms, self.max_words) for bags in vocabulary.bags(corpus)]
        lengths = np.concatenate([np.diff(starts) for _, starts in pieces])
        padded = np.zeros((len(corpus), lengths.max(initial=1)), np.int32)
        padded[np.arange(padded.shape[1]) < lengths[:, None]] = np.concatenate([rows for rows, _ in pieces])
        return padded


class TextCnn(_Sequential):
    widths: Sizes = Field((3, 4, 5), min_length=1)
    filters: Size = 100
    max_norm: float = Field(3, gt=0, description="The cap on the length of each class's weights.")

    def _constraint(self, keras: Any) -> Any:
        return keras.constraints.MaxNorm(self.max_norm)

    def _body(self, keras: Any, vectors: TermVectors) -> Body:
        source, embedded, embeddings = self._embedded(keras, vectors)
        groups = [keras.layers.Conv1D(self.filters, width, activation="relu") for width in self.widths]
        # One window of padding alone is always among them, so more padding changes no maximum.
        highest = [
            keras.layers.GlobalMaxPooling1D()(group(keras.layers.ZeroPadding1D((width - 1, width))(embedded)))
            for group, width in zip(groups, self.widths, strict=True)
        ]

        def export() -> dict[str, Any]:
            kernels, biases = zip(*(group.get_weights() for group in groups), strict=True)
            spread = [
                np.pad(bias, (0, (width - 1) * len(bias))) for bias, width in zip(biases, self.widths, strict=True)
            ]
            weights = np.hstack([place for kernel in kernels for place in kernel])
            return {"embeddings": embeddings(), "words_weights": weights, "words_bias": np.concatenate(spread)}

        return Body(
            source,
            keras.layers.Dropout(self.dropout)(keras.ops.concatenate(highest, axis=1)),
            lambda corpus: self._rows(vectors.vocabulary, corpus),
            HeadSettings(kind="convolution", widths=list(self.widths), max_words=self.max_words),
            export,
        )


class Lstm(_Sequential):
    units: Size = 100

    def _body(self, keras: Any, vectors: TermVectors) -> Body:
        source, embedded, embeddings = self._embedded(keras, vectors)
        lstm = keras.layers.LSTM(self.units, use_cudnn=False)
        lstm.supports_masking = True  # Or Keras warns, though it does use the mask.

        def export() -> dict[str, Any]:
            names = ("words_weights", "recurrent_weights", "words_bias")
            return {"embeddings": embeddings(), **dict(zip(names, lstm.get_weights(), strict=True))}

        return Body(
            source,
            keras.layers.Dropout(self.dropout)(lstm(embedded, mask=source > 0)),
            lambda corpus: self._rows(vectors.vocabulary, corpus),
            HeadSettings(kind="lstm", max_words=self.max_words),
            export,
        )
