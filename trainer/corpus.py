"""Sorts labelled documents into one corpus for each language, and says what it leaves out."""

import hashlib
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from schemas.errors import TriagemError
from trainer.examples import Examples
from trainer.stopwords import trainable_languages
from worker.compiled import Hashes, Positions
from worker.models.language import UNDETERMINED, LanguageDetector
from worker.text.tokens import Tokens, tokenize_in_runs

# A language with fewer rows than both of these is a stray, and would give a weak model.
_STRAY_SHARE, _STRAY_ROWS = 0.1, 200
_FOREIGN_CLASS_SHARE = 0.01


@dataclass(frozen=True)
class Corpus:
    """One language's documents, as positions in `tokens`. `targets` are positions in `labels`."""

    language: str
    labels: list[str]
    tokens: Tokens
    documents: Positions
    targets: Positions
    fingerprints: Hashes


def split_by_language(
    examples: Examples, detector: LanguageDetector, stated: str | None, note: Callable[[str], None]
) -> list[Corpus]:
    tokens, codes, has_text = _tokenize_and_detect(examples.texts, detector)
    if examples.unlabelled:
        note(f"Left out {examples.unlabelled:,} rows with no label.")
    if not has_text.all():
        note(f"Left out {np.count_nonzero(~has_text):,} rows with no words.")
    if not has_text.any():
        raise TriagemError("no row has any words to learn from")
    if stated:
        codes[:] = stated
    languages = [stated] if stated else _languages_to_train(Counter(codes[has_text].tolist()), note)
    if len(languages) == 1:
        codes[codes == UNDETERMINED] = languages[0]
    if strays := Counter(codes[has_text & ~np.isin(codes, languages)].tolist()):
        counts = ", ".join(f"{code} {count:,}" for code, count in strays.most_common(6))
        note(f"Left out {strays.total():,} rows in other languages ({counts}); --language would keep them.")
    return [
        _corpus(language, tokens, np.flatnonzero(has_text & (codes == language)), examples.labels, note)
        for language in languages
    ]


def _tokenize_and_detect(texts: Sequence[str], detector: LanguageDetector) -> tuple[Tokens, np.ndarray, np.ndarray]:
    hashes, lengths, detections = [], [np.zeros(1, np.int64)], []
    for _, tokens in tokenize_in_runs(texts):
        hashes.append(tokens.hashes.copy())
        lengths.append(np.diff(tokens.starts))
        detections.append(detector.detect(tokens))
    codes = np.array(detector.codes)[np.concatenate([found.languages for found in detections])]
    has_text = np.concatenate([found.words > 0 for found in detections])
    return Tokens(np.concatenate(hashes), np.concatenate(lengths).cumsum()), codes, has_text


def _languages_to_train(counts: Counter[str], note: Callable[[str], None]) -> list[str]:
    languages = []
    for language in trainable_languages():
        if counts[language] >= min(_STRAY_ROWS, _STRAY_SHARE * counts.total()):
            languages.append(language)
        elif counts[language]:
            note(f"No model for {language}: it has too few rows ({counts[language]:,}) beside the rest.")
    if not languages:
        found = ", ".join(code for code, _ in counts.most_common(3))
        wanted = " or ".join(trainable_languages())
        raise TriagemError(f"the rows are not in {wanted} (found: {found}); if they are, say so with --language")
    return languages


def fingerprints(tokens: Tokens, documents: Positions) -> Hashes:
    """Equal for documents with the same words, whatever their case, accents and markup."""
    bounds = list(pairwise(tokens.starts.tolist()))
    digests = (hashlib.blake2b(tokens.hashes[slice(*bounds[at])].data, digest_size=8).digest() for at in documents)
    return np.frombuffer(b"".join(digests), np.uint64)


def _some(labels: Sequence[str]) -> str:
    return ", ".join(map(repr, labels[:10])) + (f" and {len(labels) - 10:,} more" if labels[10:] else "")


def _corpus(
    language: str, tokens: Tokens, documents: Positions, all_labels: Sequence[str], note: Callable[[str], None]
) -> Corpus:
    own_labels = np.array([all_labels[document] for document in documents.tolist()], object)
    prints = fingerprints(tokens, documents)
    distinct = Counter(label for label, _ in set(zip(own_labels.tolist(), prints.tolist(), strict=True)))
    everywhere = Counter(all_labels)
    here = Counter(own_labels.tolist())
    if foreign := sorted(label for label in here if here[label] < _FOREIGN_CLASS_SHARE * everywhere[label]):
        note(f"{language}: left out classes whose rows are nearly all in another language: {_some(foreign)}.")
    labels = sorted(label for label, count in distinct.items() if count > 1 and label not in foreign)
    if lone := sorted(set(distinct) - {*labels, *foreign}):
        note(f"{language}: left out classes with one example, which cannot be validated: {_some(lone)}.")
    if len(labels) < 2:
        found = f"only {labels[0]!r} has" if labels else "none has"
        raise TriagemError(f"{language}: a model needs two classes with two or more examples each, and {found}")
    positions = {label: position for position, label in enumerate(labels)}
    targets = np.array([positions.get(label, -1) for label in own_labels.tolist()])
    kept = targets >= 0
    return Corpus(language, labels, tokens, documents[kept], targets[kept], prints[kept])
