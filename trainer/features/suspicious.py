"""Finds words that tell a class too well, such as a source's signature. The stream may not have them."""

import numpy as np

from trainer.features.vocabulary import Vocabulary

_SUSPECT_ROWS, _SUSPECT_RECALL, _SUSPECT_PRECISION = 20, 0.9, 0.98


def suspicious_words(vocabulary: Vocabulary) -> list[tuple[str, str]]:
    """Each word that is in nearly all rows of one class and hardly any others, with that class."""
    corpus, sizes = vocabulary.corpus, vocabulary.corpus.label_counts
    common = np.flatnonzero((vocabulary.frequencies >= _SUSPECT_RECALL * _SUSPECT_ROWS) & (vocabulary.spellings != ""))
    shared = ((vocabulary.training_matrix[:, common] > 0).T @ corpus.memberships.astype(np.int32)).tocoo()
    terms, classes = common[shared.row], shared.col
    suspect = (shared.data >= _SUSPECT_RECALL * sizes[classes]) & (sizes[classes] >= _SUSPECT_ROWS)
    suspect &= shared.data >= _SUSPECT_PRECISION * vocabulary.frequencies[terms]
    found = zip(terms[suspect], classes[suspect], strict=True)
    return sorted((vocabulary.spellings[term], corpus.labels[label]) for term, label in found)
