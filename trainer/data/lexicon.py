"""What is known of words besides their hashes: spellings, stems, and how common they are in the language at large."""

import html
import re
import unicodedata
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache, cached_property, lru_cache
from itertools import chain
from typing import NamedTuple

import numpy as np
import wordfreq
from numpy.typing import NDArray

from schemas.errors import TriagemError
from trainer.language.stopwords import Stopwords
from trainer.language.table import Frequencies, word_frequencies
from worker.jit.types import Hashes, Objects, Positions
from worker.text.tokens import tokenize

STEMMERS = {"pt": "portuguese", "en": "english", "es": "spanish", "fr": "french", "it": "italian", "de": "german"}
_GENERAL_WORDS = 60_000
# A word that is too rare to turn up in this much text goes without a spelling.
_SPELLING_CHARACTERS = 40_000_000
_OPENING_TOKENS = 120
_TOKEN = re.compile(r"[^\W_]+|[^\w\s]")
_EMOTICONS = "🙂🙁❤"


class Words(NamedTuple):
    """Distinct words, commonest first."""

    hashes: Hashes
    spellings: Objects

    @classmethod
    def of(cls, spellings: Sequence[str]) -> Words:
        """Those that read as one token. Of several with one hash, the first."""
        tokens = tokenize(spellings)
        single = np.flatnonzero(np.diff(tokens.starts) == 1)
        first = single[np.sort(np.unique(tokens.hashes[tokens.starts[single]], return_index=True)[1])]
        return cls(tokens.hashes[tokens.starts[first]], np.array(spellings, object)[first])


def positions_in(known: NDArray[np.integer], wanted: NDArray[np.integer]) -> Positions:
    """Where each of `wanted` first is in `known`, or -1."""
    distinct, first = np.unique(known, return_index=True)
    places = np.searchsorted(distinct, wanted)
    return np.where(
        np.append(distinct, np.zeros(1, distinct.dtype))[places] == wanted, np.append(first, -1)[places], -1
    )


@cache
def general_words(languages: tuple[str, ...]) -> Words:
    listed = [language for language in languages if language in wordfreq.available_languages()]
    lists = [wordfreq.top_n_list(language, _GENERAL_WORDS) for language in listed]
    return Words.of([word for rank in zip(*lists, strict=False) for word in rank if word.isalpha()])


@cache
def general_frequencies(languages: tuple[str, ...]) -> Frequencies:
    hashes, frequencies = zip(*map(word_frequencies, languages), strict=True)
    return np.concatenate(hashes), np.concatenate(frequencies) / len(languages)


def spelled(texts: Sequence[str]) -> list[str]:
    """The texts' words in lower case, commonest first."""
    chunks: Counter[str] = Counter()
    for text in texts[:: sum(map(len, texts)) // _SPELLING_CHARACTERS + 1]:
        chunks.update(text.lower().split())
    words = Counter(_EMOTICONS)
    for chunk, count in chunks.items():
        for word in [chunk] if chunk.isalpha() else _TOKEN.findall(unicodedata.normalize("NFC", html.unescape(chunk))):
            words[word] += count
    return [word for word, _ in words.most_common()]


def opening(text: str) -> str:
    """The first words that a worker reads of it, so with no markup."""
    words = Words.of(spelled([text]))
    places = positions_in(words.hashes, tokenize([text]).hashes[:_OPENING_TOKENS])
    return " ".join(words.spellings[places[places >= 0]])


@lru_cache(maxsize=4)
def _stemmed(language: str, words: tuple[str, ...]) -> list[str]:
    from nltk.stem.snowball import SnowballStemmer  # A second to import.

    if language not in STEMMERS:
        raise TriagemError(f"stem=true needs one of the languages {', '.join(STEMMERS)}")
    return list(map(SnowballStemmer(STEMMERS[language]).stem, words))


@dataclass(frozen=True, eq=False)
class Lexicon:
    """`general` words may enter a model's table although training never saw them."""

    languages: tuple[str, ...]
    stopwords: Stopwords
    training_spellings: Sequence[str]
    general: Words

    @cached_property
    def words(self) -> Words:
        """The general ones first, since their accents are right."""
        return Words.of([*self.general.spellings, *self.training_spellings])

    @cached_property
    def stems(self) -> Hashes:
        """For each of `words`. A stopword is its own."""
        general, in_training = np.split(self.words.spellings, [len(self.general.hashes)])
        stems = tokenize(
            list(chain(*(_stemmed("+".join(self.languages), tuple(part)) for part in (general, in_training))))
        )
        stopwords = tokenize([*self.stopwords.words, *self.stopwords.negations]).hashes
        changes = (np.diff(stems.starts) == 1) & ~np.isin(self.words.hashes, stopwords)
        hashes = self.words.hashes.copy()
        hashes[changes] = stems.hashes[stems.starts[:-1][changes]]
        return hashes

    def spellings(self, terms: Hashes, stemmed: bool) -> Objects:
        """Empty for a pair. A stem is spelt as its commonest form."""
        spellings: Objects = np.append(self.words.spellings, "")
        return spellings[positions_in(self.stems if stemmed else self.words.hashes, terms)]
