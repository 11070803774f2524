"""A sentence transformer's vectors for general words and for documents. Both languages share its space."""

import hashlib
import math
import os
import time
from collections.abc import Sequence
from contextlib import closing
from functools import cache, lru_cache
from operator import itemgetter
from pathlib import Path
from typing import Any

import numpy as np
import wordfreq

from schemas.errors import TriagemError
from trainer.data.corpus import Corpus
from trainer.data.lexicon import general_words, positions_in
from trainer.extras import optional
from trainer.features.vector_cache import VectorCache
from trainer.features.vectors import Features, TermVectors
from trainer.features.vocabulary import Text, Vocabulary, content_word_mask, fit_vocabulary
from trainer.progress import Progress
from worker.jit.types import Floats
from worker.text.tokens import tokenize

# A word this frequent counts half. IDF cannot tell that of a language that has no rows.
_COMMON_FREQUENCY = np.float32(3e-4)
_DOCUMENTS_AT_ONCE, _DOCUMENTS_A_BATCH = 128, 32


class TeacherFeatures(Features):
    teacher: str

    def vocabulary(self, corpus: Corpus, text: Text) -> Vocabulary:
        return fit_vocabulary(corpus, text, general=corpus.lexicon)

    def fit(self, vocabulary: Vocabulary, seed: int) -> TermVectors:
        return TermVectors(vocabulary, self.vectors(vocabulary)).scaled()

    def vectors(self, vocabulary: Vocabulary) -> Floats:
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
        return projection


@cache
def word_vectors(teacher: str, language: str) -> Floats:
    """For each general word: centred, and shorter if it is common. Embedding takes minutes, so it is kept on disk."""
    words = general_words((language,)).spellings.tolist()
    if not words:
        raise TriagemError(f"--teacher needs a list of general words, and there is none for {language}")
    file = _cache_file(teacher, words, ".npy")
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


def document_vectors(teacher: str, texts: Sequence[str], progress: Progress) -> Floats:
    """Each is kept on disk as soon as it is made, so a later run pays only for the texts that are new."""
    keys = [hashlib.blake2b(text.encode(), digest_size=16).digest() for text in texts]
    with closing(VectorCache(_cache_file(teacher, "documents", ".sqlite"))) as kept:
        found = kept.get(keys)
        # Texts of like length are padded least. The longest go first, so the estimate of the time errs high.
        missing = sorted(
            {key: text for key, text in zip(keys, texts, strict=True) if key not in found}.items(),
            key=lambda item: -len(item[1]),
        )
        pieces = [dict(missing[at : at + _DOCUMENTS_AT_ONCE]) for at in range(0, len(missing), _DOCUMENTS_AT_ONCE)]
        if pieces[1:]:
            progress.begin(f"The teacher is reading {len(missing):,} documents", len(pieces))
        for number, piece in enumerate(pieces):
            started = time.monotonic()
            vectors = dict(
                zip(piece, embed(teacher, list(piece.values()), _DOCUMENTS_A_BATCH).astype(np.float16), strict=True)
            )
            kept.put(vectors)
            found |= vectors
            if number == 1:  # The first piece also loads the model.
                minutes = (time.monotonic() - started) * (len(pieces) - 2) / 60
                progress.note(f"That will take up to about {math.ceil(minutes) or 1} min.")
            if pieces[1:]:
                progress.advance()
    return np.array([found[key] for key in keys], np.float32)


def embed(teacher: str, texts: list[str], batch_size: int = 512) -> Any:
    return _model(teacher).encode(texts, batch_size=batch_size, show_progress_bar=False)


@lru_cache(maxsize=1)
def _model(teacher: str) -> Any:
    library, torch = optional("sentence_transformers", "teacher"), optional("torch", "teacher")
    try:
        model = library.SentenceTransformer(teacher)
    except (OSError, ValueError) as error:
        raise TriagemError(f"cannot load the teacher {teacher}: {str(error).splitlines()[0]}") from None
    # Three times as quick on a processor that has instructions for it, and far slower on any other.
    is_quicker = model.device.type == "cpu" and torch.cpu.get_capabilities().get("avx512_bf16")
    return model.to(torch.bfloat16) if is_quicker else model


def _cache_file(teacher: str, subject: object, suffix: str) -> Path:
    changes = [f"{file} {file.stat().st_mtime_ns}" for file in sorted(Path(teacher).resolve().rglob("*"))]
    name = hashlib.sha256(repr((teacher, changes, subject)).encode()).hexdigest()[:16]
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache", "triagem", "teachers", name + suffix)


def _keep(file: Path, vectors: Any) -> None:
    aside = file.with_suffix(f".{os.getpid()}.npy")
    try:
        file.parent.mkdir(parents=True, exist_ok=True)
        np.save(aside, vectors)
        aside.replace(file)
    except OSError:  # Without a cache, it only takes longer.
        return
