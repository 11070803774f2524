"""One language's training set, and the check that says what is in it."""

import hashlib
from collections import Counter, defaultdict
from dataclasses import dataclass
from itertools import chain

import numpy as np

from schemas.errors import TriagemError
from trainer.examples import Examples, Note, some
from worker.compiled import Hashes, Positions
from worker.text.tokens import Tokens

# A class with a smaller share of its rows here belongs to another language's taxonomy.
_FOREIGN_CLASS_SHARE = 0.01
_MAX_CLASSES = 5000


@dataclass(frozen=True)
class Corpus:
    """`documents` are positions in `tokens`, and `targets` in `labels`. A row comes once for each of its labels."""

    language: str
    stopwords: list[str]
    labels: list[str]
    tokens: Tokens
    documents: Positions
    targets: Positions
    fingerprints: Hashes


def fingerprints(tokens: Tokens, documents: Positions) -> Hashes:
    """Equal for documents with the same words, whatever their case, accents and markup."""
    bounds = zip(tokens.starts[documents].tolist(), tokens.starts[documents + 1].tolist(), strict=True)
    digests = (hashlib.blake2b(tokens.hashes[start:stop].data, digest_size=8).digest() for start, stop in bounds)
    return np.frombuffer(b"".join(digests), np.uint64)


def build_corpus(
    language: str, stopwords: list[str], examples: Examples, tokens: Tokens, rows: Positions, note: Note
) -> Corpus:
    def noted(message: str) -> None:
        note(f"{language}: {message}")

    prints, own = fingerprints(tokens, rows), [examples.labels[row] for row in rows.tolist()]
    _report_copies(examples, rows, prints, noted)
    if several := sum(len(labels) > 1 for labels in own):
        noted(f"{several:,} rows have several labels, and are an example of each. A model gives one label.")
    pairs = [(position, label) for position, labels in enumerate(own) for label in labels]
    print_of = prints.tolist()
    distinct = Counter(label for _, label in {(print_of[position], label) for position, label in pairs})
    counts = Counter(label for _, label in pairs)
    labels = _usable_classes(counts, distinct, Counter(chain.from_iterable(examples.labels)), language, noted)
    noted(f"{len(labels):,} classes: " + ", ".join(f"{label} {counts[label]:,}" for label in labels[:100]) + ".")
    numbers = {label: number for number, label in enumerate(labels)}
    kept, targets = np.array([(position, numbers[label]) for position, label in pairs if label in numbers]).T
    return Corpus(language, stopwords, labels, tokens, rows[kept], targets.copy(), prints[kept])


def _report_copies(examples: Examples, rows: Positions, prints: Hashes, note: Note) -> None:
    _, group_of_row, sizes = np.unique(prints, return_inverse=True, return_counts=True)
    copies = defaultdict(list)
    for position in np.flatnonzero(sizes[group_of_row] > 1).tolist():
        copies[group_of_row[position]].append(rows[position])
    if copies:
        note(
            f"{len(rows) - len(sizes):,} rows repeat another's text. Copies stay on one side of each validation split."
        )
    conflicts = [group for group in copies.values() if len({frozenset(examples.labels[row]) for row in group}) > 1]
    if conflicts:
        labels = sorted({label for row in conflicts[0] for label in examples.labels[row]})
        example = f"{examples.texts[conflicts[0][0]][:60]!r} is under {some(labels)}"
        note(f"{len(conflicts):,} texts have conflicting labels, and train with all of them. For one, {example}.")


def _usable_classes(
    counts: Counter[str], distinct: Counter[str], everywhere: Counter[str], language: str, note: Note
) -> list[str]:
    foreign = {label for label in counts if counts[label] < _FOREIGN_CLASS_SHARE * everywhere[label]}
    if foreign:
        note(f"left out classes whose rows are nearly all in another language: {some(sorted(foreign))}.")
    if lone := sorted(label for label in counts if distinct[label] == 1 and label not in foreign):
        note(f"left out classes with one example, which cannot be validated: {some(lone)}.")
    labels = sorted(label for label in counts if distinct[label] > 1 and label not in foreign)
    if len(labels) < 2:
        found = f"only {labels[0]!r} has" if labels else "none has"
        raise TriagemError(f"{language}: a model needs two classes with two or more examples each, and {found}")
    if len(labels) > _MAX_CLASSES:
        raise TriagemError(
            f"{language}: {len(labels):,} classes, and the limit is {_MAX_CLASSES:,}; is the label right?"
        )
    return labels
