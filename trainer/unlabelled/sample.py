"""A bounded sample of the stream: each document once, as tokens, under the language that a worker would give it."""

from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from schemas.errors import TriagemError
from schemas.settings import FileSettings
from schemas.training import TrainingSettings
from trainer.data.corpus import Corpus, fingerprints_of, without_labels
from trainer.data.examples import Examples
from trainer.data.lexicon import Words, opening, spelled
from trainer.files.records import RecordReader
from trainer.progress import Note
from worker.jit.types import Hashes
from worker.models.bag import Vectorizer
from worker.models.language import UNDETERMINED, LanguageDetector
from worker.models.terms import Terms
from worker.records.codec import Decoder
from worker.records.documents import Documents
from worker.records.json_decoder import JsonDecoder
from worker.records.record import Record
from worker.records.text_decoder import TextDecoder
from worker.text.headers import without_headers
from worker.text.tokens import Tokens, tokenize_in_runs

# A word that fewer documents have could give one of them away to whoever reads the bundle.
LEAST_DOCUMENTS_A_TERM = 3
# A document's subject shows within this many tokens.
_MOST_TOKENS = 1000
# Tokens are hashes, so some texts are kept to tell how the words are spelt.
_SPELLING_CHARACTERS = 40_000_000
# A teacher reads the openings of no more than this, in all languages.
_OPENINGS = 20_000
_DOCUMENTS_AT_ONCE = 4096

Batches = Iterable[Sequence[Record]]


class _Document(NamedTuple):
    language: str
    tokens: Hashes


class _Lowest[Item]:
    """The items with the lowest keys that fit a budget. With hashes as keys, that is an even sample with no repeats."""

    def __init__(self, budget: int) -> None:
        self._budget, self._used, self._too_high = budget, 0, 1 << 64
        self._items: dict[int, tuple[Item, int]] = {}

    def wants(self, key: int) -> bool:
        return key < self._too_high and key not in self._items

    def add(self, key: int, item: Item, size: int = 1) -> None:
        self._items[key], self._used = (item, size), self._used + size
        if self._used > 1.2 * self._budget:
            self.items()

    def items(self) -> dict[int, Item]:
        keys = sorted(self._items)
        while self._used > self._budget:
            self._too_high = keys.pop()
            self._used -= self._items.pop(self._too_high)[1]
        return {key: self._items[key][0] for key in keys}


class Sample:
    def __init__(
        self,
        settings: TrainingSettings,
        detector: LanguageDetector,
        languages: Collection[str],
        ignored_headers: Sequence[str],
        has_teacher: bool,
    ) -> None:
        self._settings, self._detector, self._languages, self.ignored_headers = (
            settings,
            detector,
            languages,
            ignored_headers,
        )
        self._documents = _Lowest[_Document](settings.unlabelled_limit)
        self._texts = _Lowest[tuple[str, str]](_SPELLING_CHARACTERS)
        self._openings = _Lowest[str](_OPENINGS) if has_teacher else None

    def read(self, topic: Batches | None, note: Note) -> None:
        """The settings' files, and the topic's records."""
        settings = self._settings
        # As `classify` would read them: a column named like a label is nothing special here.
        as_files = FileSettings(**settings.model_dump(include=set(FileSettings.model_fields), exclude_unset=True))
        for path in settings.unlabelled:
            self._read(str(path), RecordReader(path, as_files), JsonDecoder(settings), note)
        if topic is not None:
            decoder = (TextDecoder if settings.plain_text else JsonDecoder)(settings)
            self._read(f"the topic {', '.join(settings.unlabelled_topic)}", topic, decoder, note)

    @property
    def counts(self) -> Counter[str]:
        return Counter(document.language for document in self._documents.items().values())

    def corpus_beside(self, labelled: Corpus) -> Corpus:
        """The documents in those rows' language, in random order. Copies of the rows are left out.

        Its lexicon also spells the words that enough of the documents have. Its texts are openings, or empty.
        """
        languages, known = labelled.lexicon.languages, set(labelled.fingerprints.tolist())
        documents = self._documents.items().items()
        chosen = {key: hashes for key, (language, hashes) in documents if language in languages and key not in known}
        hashes = np.concatenate([np.empty(0, np.uint64), *chosen.values()])
        tokens = Tokens(hashes, np.cumsum([0, *map(len, chosen.values())]))
        openings = self._openings.items() if self._openings else {}
        texts = [text for language, text in self._texts.items().values() if language in languages]
        spellings = [*labelled.lexicon.training_spellings, *_common(Words.of(spelled(texts)), tokens)]
        source = replace(labelled.source, examples=Examples([openings.get(key, "") for key in chosen]), tokens=tokens)
        return without_labels(source, replace(labelled.lexicon, training_spellings=spellings), labelled.labels)

    def _read(self, name: str, batches: Batches, decoder: Decoder, note: Note) -> None:
        languages, refused, first = Counter[str](), 0, ""
        for records in batches:
            documents = decoder.decode(records)
            for position, error in documents.errors.items():
                refused, first = refused + 1, first or f"at {records[position].offset}: {error}"
            languages.update(self._add(documents))
        if refused and not languages:
            raise TriagemError(f"{name} holds no document; its first record is refused {first}")
        found = ", ".join(f"{code} {count:,}" for code, count in languages.most_common(4))
        note(f"Read {languages.total():,} unlabelled documents from {name}" + (f" ({found})." if found else "."))
        if refused:
            note(f"Left out, as they are not documents: {refused:,} of its records. The first is {first}.")

    def _add(self, documents: Documents) -> Iterator[str]:
        """Yields each one's language."""
        texts = without_headers(documents.texts, self.ignored_headers) if self.ignored_headers else documents.texts
        for run, tokens in tokenize_in_runs(texts):
            found, _, words = self._detector.detect(tokens, documents.languages[run])
            rows = np.flatnonzero(words > 0)
            for row, key in zip(rows.tolist(), fingerprints_of(tokens, rows).tolist(), strict=True):
                language = self._detector.codes[found[row]]
                yield (language := self._settings.language or language if language == UNDETERMINED else language)
                if language in self._languages and self._documents.wants(key):
                    kept = tokens.hashes[tokens.starts[row] : tokens.starts[row + 1]][:_MOST_TOKENS]
                    self._documents.add(key, _Document(language, kept.copy()))
                    if self._texts.wants(key):
                        text = texts[run.start + row]
                        self._texts.add(key, (language, text), len(text))
                    if self._openings and self._openings.wants(key):
                        self._openings.add(key, opening(texts[run.start + row]))


def _common(words: Words, tokens: Tokens) -> list[str]:
    counter = Vectorizer(Terms.without([], 1), words.hashes, np.ones(len(words.hashes), np.float32))
    counts = np.zeros(len(words.hashes), np.int64)
    for first in range(0, len(tokens), _DOCUMENTS_AT_ONCE):
        documents = np.arange(first, min(first + _DOCUMENTS_AT_ONCE, len(tokens)))
        counts += np.bincount(counter.transform(tokens, documents).vectors.columns, minlength=len(counts))
    common: list[str] = words.spellings[counts >= LEAST_DOCUMENTS_A_TERM].tolist()
    return common
