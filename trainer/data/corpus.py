"""One language's training set, and the check that says what is in it."""

import hashlib
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import chain

import numpy as np
from scipy.sparse import csr_matrix

from schemas.errors import TriagemError
from trainer.data.examples import Examples, Labels
from trainer.data.lexicon import Lexicon
from trainer.progress import Note, some
from worker.jit.types import Flags, Hashes, Positions
from worker.text.alphabet import FIRST_WORD_HASH
from worker.text.tokens import Tokens

# A class with a smaller share of its rows here belongs to another language's taxonomy.
_FOREIGN_CLASS_SHARE = 0.01
_MAX_CLASSES = 5000
_SHORT_TOKENS, _SHORT_SHARE = 30, 0.05


@dataclass(frozen=True)
class Source:
    """Every row that was read, in any language."""

    examples: Examples
    tokens: Tokens
    multi_label: bool = False
    ignored_headers: tuple[str, ...] = ()


@dataclass(frozen=True)
class Corpus:
    """Rows of a source. In a single-label task, a row with several labels comes once for each."""

    source: Source
    lexicon: Lexicon
    labels: list[str]
    documents: Positions
    memberships: csr_matrix
    fingerprints: Hashes

    def __len__(self) -> int:
        return len(self.documents)

    def take(self, rows: Positions) -> Corpus:
        return replace(
            self,
            documents=self.documents[rows],
            memberships=self.memberships[rows],
            fingerprints=self.fingerprints[rows],
        )

    def with_classes(self, labels: Sequence[str]) -> Corpus:
        """Some of its classes. The rows of the others stay, as members of none."""
        columns = {label: column for column, label in enumerate(self.labels)}
        return replace(self, labels=list(labels), memberships=self.memberships[:, [columns[name] for name in labels]])

    @property
    def multi_label(self) -> bool:
        return self.source.multi_label

    @property
    def texts(self) -> list[str]:
        return [self.source.examples.texts[document] for document in self.documents.tolist()]

    @property
    def lengths(self) -> Positions:
        return self.source.tokens.lengths(self.documents)

    @property
    def has_short_texts(self) -> bool:
        """Enough of them to learn, and to validate, how far a few words can be trusted."""
        return bool(np.quantile(self.lengths, _SHORT_SHARE) < _SHORT_TOKENS)

    @property
    def label_counts(self) -> Positions:
        return np.bincount(self.memberships.indices, minlength=len(self.labels))

    @property
    def targets(self) -> Positions:
        """Each row's class. Of several, the rarest; of none, -1."""
        entries, targets = self.memberships.tocoo(), np.full(len(self), -1)
        rarest_last = np.argsort(-self.label_counts[entries.col], kind="stable")
        targets[entries.row[rarest_last]] = entries.col[rarest_last]
        return targets

    @property
    def truth(self) -> Flags:
        truth: Flags = self.memberships.toarray()
        return truth


def without_labels(
    source: Source, lexicon: Lexicon, labels: Sequence[str], documents: Positions | None = None
) -> Corpus:
    """Some documents of a source, or all. None is a member of any of the classes."""
    documents = np.arange(len(source.tokens)) if documents is None else documents
    memberships = csr_matrix((len(documents), len(labels)), dtype=bool)
    return Corpus(source, lexicon, list(labels), documents, memberships, fingerprints_of(source.tokens, documents))


def fingerprints_of(tokens: Tokens, documents: Positions) -> Hashes:
    """Equal for documents with the same words, whatever their case, accents, symbols and markup."""
    bounds = zip(tokens.starts[documents].tolist(), tokens.starts[documents + 1].tolist(), strict=True)
    texts = (tokens.hashes[start:stop] for start, stop in bounds)
    digests = (hashlib.blake2b(words[words >= FIRST_WORD_HASH].data, digest_size=8).digest() for words in texts)
    return np.frombuffer(b"".join(digests), np.uint64)


def memberships_of(rows: Sequence[Labels], labels: Sequence[str]) -> csr_matrix:
    """A row for each, and a column for each of `labels`. Other labels are left out."""
    numbers = {label: number for number, label in enumerate(labels)}
    known = {row_labels: sorted(numbers[label] for label in row_labels if label in numbers) for row_labels in set(rows)}
    columns = np.fromiter(chain.from_iterable(map(known.__getitem__, rows)), np.int64)
    starts = np.cumsum([0, *(len(known[row_labels]) for row_labels in rows)])
    return csr_matrix((np.ones(len(columns), bool), columns, starts), shape=(len(rows), len(labels)))


def build_corpus(
    source: Source, lexicon: Lexicon, rows: Positions, fingerprints: Hashes, note: Note, listed: Sequence[str] = ()
) -> Corpus:
    language, examples = "+".join(lexicon.languages), source.examples

    def noted(message: str) -> None:
        note(f"{language}: {message}")

    row_labels = [examples.labels[row] for row in rows.tolist()]
    _report_copies(examples, rows, fingerprints, noted)
    if not source.multi_label and (several := sum(len(labels) > 1 for labels in row_labels)):
        noted(f"{several:,} rows have several labels, and are an example of each. --multi-label would give several.")
    pairs = [(position, label) for position, labels in enumerate(row_labels) for label in labels]
    fingerprint_of = fingerprints.tolist()
    distinct = Counter(label for _, label in {(fingerprint_of[position], label) for position, label in pairs})
    counts = Counter(label for _, label in pairs)
    everywhere = Counter(chain.from_iterable(examples.labels))
    labels = sorted({*listed, *counts}) if listed else _usable_classes(counts, distinct, everywhere, language, noted)
    require_few_enough(labels, language)
    noted(f"{len(labels):,} classes: " + ", ".join(f"{label} {counts[label]:,}" for label in labels[:100]) + ".")
    memberships = memberships_of(row_labels, labels)
    if source.multi_label:
        # A row whose classes were all left out is no example of "none".
        kept = np.flatnonzero((np.diff(memberships.indptr) > 0) | [not labels for labels in row_labels])
        return Corpus(source, lexicon, labels, rows[kept], memberships[kept], fingerprints[kept])
    kept, targets = memberships.nonzero()
    one_each = csr_matrix((memberships.data, targets, np.arange(len(kept) + 1)), shape=(len(kept), len(labels)))
    return Corpus(source, lexicon, labels, rows[kept], one_each, fingerprints[kept])


def _report_copies(examples: Examples, rows: Positions, fingerprints: Hashes, note: Note) -> None:
    _, group_of_row, sizes = np.unique(fingerprints, return_inverse=True, return_counts=True)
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
    return labels


def require_few_enough(labels: Sequence[str], language: str) -> None:
    if len(labels) > _MAX_CLASSES:
        raise TriagemError(
            f"{language}: {len(labels):,} classes, and the limit is {_MAX_CLASSES:,}; is the label right?"
        )
