"""Doc2Vec (PV-DBOW), trained by gensim, with an inference that is a table look-up.

gensim infers a document's vector by noisy gradient steps, with the words' output vectors held still. We take one
Newton step on the same objective instead: the sum of the document's output vectors, less that of the noise words,
times the inverse of their covariance. It is linear in the words, so it folds into a table, and it has no randomness.
"""

from typing import Any

import numpy as np

from trainer.extras import optional
from trainer.features.vectors import Features, TermVectors
from trainer.features.vocabulary import Vocabulary
from trainer.features.word_vectors import epochs_to_read, keys_of, sentences
from trainer.hyperparameters import Epochs, Size

# Damps the step in directions that the output vectors hardly span, as gensim's early end does.
_DAMPING = 1.0
_WORDS_LEARNT = 20_000_000


class Doc2Vec(Features):
    dimensions: Size = 300
    vector_epochs: Epochs | None = None

    def train(self, vocabulary: Vocabulary, seed: int) -> Any:
        doc2vec = optional("gensim.models.doc2vec", "gensim")
        texts = sentences(vocabulary, vocabulary.corpus)
        epochs = self.vector_epochs or epochs_to_read(_WORDS_LEARNT, texts)
        tagged = [doc2vec.TaggedDocument(words, [tag]) for tag, words in enumerate(texts)]
        # With more than one worker, the order of updates, and so the model, would differ from run to run.
        return doc2vec.Doc2Vec(
            tagged, dm=0, vector_size=self.dimensions, epochs=epochs, min_count=1, workers=1, seed=seed
        )

    def fit(self, vocabulary: Vocabulary, seed: int) -> TermVectors:
        return as_table(self.train(vocabulary, seed), vocabulary)


def as_table(model: Any, vocabulary: Vocabulary) -> TermVectors:
    noise = model.wv.expandos["count"] ** model.ns_exponent
    outputs = model.syn1neg - np.average(model.syn1neg, axis=0, weights=noise)
    covariance = (outputs.T * noise / noise.sum()) @ outputs
    damping = _DAMPING * np.trace(covariance) / len(covariance) + 1e-12
    steps = np.linalg.solve(covariance + damping * np.eye(len(covariance)), outputs.T).T
    rows = [model.wv.key_to_index.get(key, -1) for key in keys_of(vocabulary)]
    return TermVectors(vocabulary, np.pad(steps, [(0, 1), (0, 0)])[rows].astype(np.float32), to_unit_length=True)
