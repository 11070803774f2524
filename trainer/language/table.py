"""Builds the language detector's table from wordfreq's word lists."""

from collections.abc import Sequence
from itertools import chain
from typing import Any

import numpy as np
import wordfreq
from numpy.typing import NDArray

from trainer.language import galician
from worker.bundles.loading import load_detector
from worker.bundles.volume import DETECTOR_LANGUAGE, DETECTOR_TASK, Volume
from worker.jit.types import Bytes, Hashes
from worker.models.language import DEFAULT_LANGUAGES, STEPS_PER_NAT, LanguageDetector
from worker.text.tokens import tokenize

Frequencies = tuple[Hashes, NDArray[np.float64]]

_FLOOR = 1e-8
# How far down each list is read, in wordfreq's unit: 700 centibels is one word in ten million.
_DEEP, _USUAL, _SHALLOW = 700, 600, 500
# The served languages and those most often mistaken for them get the same depth, or a rare word would favour one.
_DEEP_LANGUAGES = frozenset({"pt", "en", "es", "ca", "fr", "it"})
# Another script tells most of the story.
_SHALLOW_LANGUAGES = frozenset("ar bg bn el fa he hi ja ko mk ru ta uk ur zh".split())  # noqa: SIM905
# A stream that is sent here is mostly in the served languages, which settles "excelente" alone.
_SERVED_PRIOR_NATS = 1.25
# Text in no listed language is a rival to them all, so that a few chance hits do not win. It gets a head start, a
# little for any word, and more for one that many languages share, as an unlisted one would too.
_RIVAL_PRIOR_NATS = 4
_RIVAL_NATS = 3
_RIVAL_SHARE_OF_MEAN = 1 / 3


def known_languages() -> list[str]:
    return sorted([*wordfreq.available_languages("small"), "gl"])


def _listed(language: str, respelt: bool = False) -> Frequencies:
    depth = _DEEP if language in _DEEP_LANGUAGES else _SHALLOW if language in _SHALLOW_LANGUAGES else _USUAL
    bands = wordfreq.get_frequency_list(language, "large" if depth > _USUAL else "small")[:depth]
    frequencies = np.repeat(10 ** (-np.arange(len(bands)) / 100), [len(band) for band in bands])
    words = list(chain.from_iterable(bands))
    # Entries go through the tokenizer, so "não" and "nao" add up, and "didn't" counts for both of its tokens.
    tokens = tokenize(galician.respell(words, language) if respelt else words)
    return tokens.hashes, np.repeat(frequencies, np.diff(tokens.starts))


def word_frequencies(language: str) -> Frequencies:
    sources = (
        [_listed(neighbour, True) for neighbour in galician.RESPELLINGS] if language == "gl" else [_listed(language)]
    )
    words, word_of_entry = np.unique(np.concatenate([words for words, _ in sources]), return_inverse=True)
    totals = np.bincount(word_of_entry, np.concatenate([frequencies for _, frequencies in sources]))
    return words, totals / len(sources)


def _steps(frequencies: NDArray[np.floating], least_nats: float = 0) -> Bytes:
    nats = np.log(np.maximum(frequencies / _FLOOR, np.exp(least_nats)))
    return np.round(nats * STEPS_PER_NAT).astype(np.uint8)


def build_language_table(languages: Sequence[str]) -> dict[str, NDArray[Any]]:
    columns = [word_frequencies(language) for language in languages]
    words, word_of_entry = np.unique(np.concatenate([words for words, _ in columns]), return_inverse=True)
    frequencies = np.concatenate([frequencies for _, frequencies in columns])
    language_of_entry = np.repeat(np.arange(len(languages)), [len(words) for words, _ in columns])
    # The first row is in no language: it sorts first, and stands for unknown words.
    table = np.zeros((len(words) + 1, len(languages) + 1), np.uint8)
    table[word_of_entry + 1, language_of_entry] = _steps(frequencies)
    means = np.bincount(word_of_entry + 1, frequencies) / len(languages)
    table[:, -1] = _steps(means * _RIVAL_SHARE_OF_MEAN, _RIVAL_NATS)
    # Most words belong to one language, so few rows are distinct.
    distinct, rows = np.unique(table.view(f"V{table.shape[1]}").ravel(), return_inverse=True)
    priors = np.append(np.isin(languages, DEFAULT_LANGUAGES) * _SERVED_PRIOR_NATS, _RIVAL_PRIOR_NATS) * STEPS_PER_NAT
    return {
        "words": words,
        "rows": rows[1:].astype(np.uint32),
        "evidence": distinct.view(np.uint8).reshape(-1, table.shape[1]),
        "priors": priors.astype(np.uint8),
    }


def detector_or_new(volume: Volume | None) -> LanguageDetector:
    """The volume's detector if there is one, or else a new one that is not stored."""
    if volume and (live := volume.live_bundles(DETECTOR_TASK)):
        return load_detector(live[DETECTOR_LANGUAGE])
    return LanguageDetector(known_languages(), **build_language_table(known_languages()))
