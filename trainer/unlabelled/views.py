"""The ways of looking at the stream: by its terms, by its own main directions, and by the teacher's vectors."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_matrix, diags
from sklearn.preprocessing import normalize

from trainer.data.corpus import Corpus, Source, without_labels
from trainer.data.examples import Examples
from trainer.data.lexicon import opening
from trainer.features.teacher import TeacherFeatures, document_vectors
from trainer.features.vocabulary import Text, Vocabulary, fit_vocabulary, term_limit
from trainer.progress import Progress
from trainer.unlabelled.learners import main_directions
from trainer.unlabelled.sample import LEAST_DOCUMENTS_A_TERM
from worker.jit.types import Flags, Floats
from worker.text.tokens import tokenize

_MOST_TERMS = 100_000
# Work is distinct terms of documents times classes. Past it, further documents give only their vocabulary.
_MOST_WORK, _MOST_MARGINS = 200_000_000, 5_000_000
# The teacher is slow, and reads only the start of so many documents, and of so many labelled rows.
_TAUGHT_DOCUMENTS, _TAUGHT_ROWS = 10_000, 2000


@dataclass(frozen=True)
class View:
    """Centred vectors for the stream's documents, the labelled rows and the classes' names.

    A view with a `projection` sums a vector for each term, and so can be served as a table. `weight` is its say in a
    guess, beside 1 for the terms themselves, and `strength` is how much it is regularised.
    """

    documents: Floats
    rows: Floats
    names: Floats | None
    weight: float
    strength: float
    projection: Floats | None = None
    centre: Floats | None = None

    @property
    def is_from_teacher(self) -> bool:
        """The stream's own directions cannot place a name that it lacks."""
        return self.names is not None


class Terms(NamedTuple):
    documents: csr_matrix
    rows: csr_matrix
    names: csr_matrix


class Views(NamedTuple):
    vocabulary: Vocabulary
    terms: Terms
    dense: list[View]


def class_names(labelled: Corpus, descriptions: Mapping[str, str]) -> Corpus:
    """A document for each class. The punctuation of a name such as rec.sport.hockey would make an address of it."""
    names = [re.sub(r"[\W_]+", " ", label).strip().lower() for label in labelled.labels]
    texts = [
        ": ".join(filter(None, [name, descriptions.get(label)]))
        for name, label in zip(names, labelled.labels, strict=True)
    ]
    return without_labels(Source(Examples(texts), tokenize(texts)), labelled.lexicon, labelled.labels)


def single_words(text: Text, **changes: int) -> Text:
    """Pairs and stopwords tell more of a document's style than of its subject."""
    return text.model_copy(update={"ngrams": 1, "stopwords": "drop", "symbols": False, **changes})


def stream_vocabulary(stream: Corpus, text: Text, teacher: str | None) -> Vocabulary:
    limit = min(text.max_terms or _MOST_TERMS, term_limit(len(stream.labels)) // 2)
    text = single_words(text, min_df=max(text.min_df, LEAST_DOCUMENTS_A_TERM), max_terms=limit)
    return fit_vocabulary(stream, text, general=stream.lexicon if teacher else None)


def views_of(
    vocabulary: Vocabulary, labelled: Corpus, names: Corpus, teacher: str | None, seed: int, progress: Progress
) -> Views:
    """Rows in another language than the stream's are seen only by the teacher, as whole documents."""
    stream, classes = vocabulary.corpus, len(labelled.labels)
    affordable = _MOST_WORK * len(stream) // (classes * int(vocabulary.frequencies.sum()))
    stream = stream.take(np.arange(min(len(stream), affordable, _MOST_MARGINS // classes)))
    is_foreign = labelled.lexicon.languages != stream.lexicon.languages
    blank = csr_matrix((len(labelled), len(vocabulary)), dtype=np.float32)
    rows = vocabulary.matrix(labelled) if labelled and not is_foreign else blank
    every_term = Terms(vocabulary.matrix(stream), rows, vocabulary.matrix(names))
    # General words that the stream lacks, or all but lacks, learn nothing from it.
    terms = Terms(*(_only(matrix, vocabulary.frequencies > 0) for matrix in every_term))
    dense = [_projected(terms, main_directions(terms.documents, seed), weight=0.5, strength=0.1, from_teacher=False)]
    if teacher:
        word_vectors = TeacherFeatures(teacher=teacher).vectors(vocabulary)
        dense.append(_projected(every_term, word_vectors, weight=0.25, strength=1, from_teacher=True))
        dense.append(_whole_documents(stream, labelled, names, teacher, is_foreign, progress))
    return Views(vocabulary, terms, dense)


def _only(matrix: csr_matrix, columns: Flags) -> csr_matrix:
    return matrix if columns.all() else matrix @ diags(columns.astype(np.float32))


def _projected(terms: Terms, projection: Floats, weight: float, strength: float, from_teacher: bool) -> View:
    centre = np.asarray(terms.documents.mean(axis=0), np.float32).ravel() @ projection
    documents, rows = ((matrix @ projection - centre) * (matrix.getnnz(axis=1) > 0)[:, None] for matrix in terms[:2])
    names = centred_names(terms.names @ projection) if from_teacher else None
    return View(documents, rows, names, weight, strength, projection, centre)


def centred_names(vectors: Floats) -> Floats:
    """Names have more in common with each other than with any document."""
    unit = normalize(vectors)
    centred: Floats = normalize(unit - unit.mean(axis=0)) * unit.any(axis=1, keepdims=True)
    return centred


def _whole_documents(
    stream: Corpus, labelled: Corpus, names: Corpus, teacher: str, is_foreign: bool, progress: Progress
) -> View:
    taught = np.flatnonzero([bool(text) for text in stream.texts])[:_TAUGHT_DOCUMENTS]
    taught_rows = np.argsort(labelled.fingerprints)[:_TAUGHT_ROWS]
    texts = [*stream.take(taught).texts, *map(opening, labelled.take(taught_rows).texts), *names.texts]
    of_documents, of_rows, of_names = np.split(
        normalize(document_vectors(teacher, texts, progress)), np.cumsum([len(taught), len(taught_rows)])
    )
    documents, rows = (np.zeros((len(corpus), of_names.shape[1]), np.float32) for corpus in (stream, labelled))
    documents[taught] = of_documents - of_documents.mean(axis=0)
    rows[taught_rows] = of_rows - (of_rows if is_foreign else of_documents).mean(axis=0)
    return View(documents, rows, centred_names(of_names), weight=2, strength=1)
