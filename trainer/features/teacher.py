"""A sentence transformer's vector for each general word. Both languages share its space."""

import hashlib
import os
from functools import cache
from operator import itemgetter
from pathlib import Path
from typing import Any

import numpy as np
import wordfreq

from schemas.errors import TriagemError
from trainer.data.corpus import Corpus
from trainer.data.lexicon import general_words, positions_in
from trainer.extras import optional
from trainer.features.vectors import Features, TermVectors
from trainer.features.vocabulary import Text, Vocabulary, content_word_mask, fit_vocabulary
from worker.jit.types import Floats
from worker.text.tokens import tokenize

# A word this frequent counts half. IDF cannot tell that of a language that has no rows.
_COMMON_FREQUENCY = np.float32(3e-4)


class TeacherFeatures(Features):
    teacher: str

    def vocabulary(self, corpus: Corpus, text: Text) -> Vocabulary:
        return fit_vocabulary(corpus, text, general=corpus.lexicon)

    def fit(self, vocabulary: Vocabulary, seed: int) -> TermVectors:
        lexicon = vocabulary.corpus.lexicon
        content_words = np.flatnonzero(content_word_mask(vocabulary, lexicon))
        words = tokenize(vocabulary.spellings[content_words].tolist()).hashes
        tables = [word_vectors(self.teacher, language) for language in lexicon.languages]
        ranks = np.array([positions_in(general_words((language,)).hashes, words) for language in lexicon.languages])
        # A word on several lists goes by the language in which it is commonest.
        homes = np.where(ranks < 0, np.inf, ranks).argmin(axis=0)
        projection = np.zeros((len(vocabulary), tables[0].shape[1]), np.float32)
        for home, (vectors, word_ranks) in enumerate(zip(tables, ranks, strict=True)):
            found = (homes == home) & (word_ranks >= 0)
            projection[content_words[found]] = vectors[word_ranks[found]]
        return TermVectors(vocabulary, projection).scaled()


@cache
def word_vectors(teacher: str, language: str) -> Floats:
    """For each general word: centred, and shorter if it is common. Embedding takes minutes, so it is kept on disk."""
    words = general_words((language,)).spellings.tolist()
    if not words:
        raise TriagemError(f"--teacher needs a list of general words, and there is none for {language}")
    changes = [f"{file} {file.stat().st_mtime_ns}" for file in sorted(Path(teacher).resolve().rglob("*"))]
    name = hashlib.sha256(repr((teacher, changes, words)).encode()).hexdigest()[:16]
    file = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache", "triagem", "teachers", f"{name}.npy")
    if file.exists():
        vectors = np.load(file)
    else:
        vectors = embed(teacher, words).astype(np.float16)
        _keep(file, vectors)
    frequencies = np.array(itemgetter(*words)(wordfreq.get_frequency_dict(language)), np.float32)
    weights = _COMMON_FREQUENCY / (_COMMON_FREQUENCY + frequencies)
    centred = vectors.astype(np.float32) - vectors.mean(axis=0, dtype=np.float32)
    unit = centred / np.maximum(np.linalg.norm(centred, axis=1, keepdims=True), 1e-6)
    # Running text of either language then averages zero, which is what lets a class carry over.
    weighted: Floats = (unit - np.average(unit, axis=0, weights=frequencies * weights)) * weights[:, None]
    return weighted


def embed(teacher: str, words: list[str]) -> Any:
    library = optional("sentence_transformers", "teacher")
    try:
        model = library.SentenceTransformer(teacher)
    except (OSError, ValueError) as error:
        raise TriagemError(f"cannot load the teacher {teacher}: {str(error).splitlines()[0]}") from None
    return model.encode(words, batch_size=512, show_progress_bar=False)


def _keep(file: Path, vectors: Any) -> None:
    aside = file.with_suffix(f".{os.getpid()}.npy")
    try:
        file.parent.mkdir(parents=True, exist_ok=True)
        np.save(aside, vectors)
        aside.replace(file)
    except OSError:  # Without a cache, it only takes longer.
        return
