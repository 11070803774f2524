"""Builds the language detector's table from wordfreq's word lists."""

from collections.abc import Sequence
from itertools import chain
from typing import Any

import numpy as np
import wordfreq
from numpy.typing import NDArray

from worker.compiled import Bytes, Hashes
from worker.models.language import STEPS_PER_NAT
from worker.text.tokens import tokenize

# Frequencies in wordfreq's unit, centibels below 1: 700 is one word in ten million.
_FLOOR = 800
_DEEP, _USUAL, _SHALLOW = 700, 600, 500
# The served languages and those most often mistaken for them get the same depth, or a rare word would favour one.
_DEEP_LANGUAGES = frozenset({"pt", "en", "es", "ca", "fr", "it"})
# Another script tells most of the story.
_SHALLOW_LANGUAGES = frozenset("ar bg bn el fa he hi ja ko mk ru ta uk ur zh".split())  # noqa: SIM905


def _evidence_of(language: str) -> tuple[Hashes, Bytes]:
    depth = _DEEP if language in _DEEP_LANGUAGES else _SHALLOW if language in _SHALLOW_LANGUAGES else _USUAL
    bands = wordfreq.get_frequency_list(language, "large" if depth > _USUAL else "small")[:depth]
    frequencies = np.repeat(10 ** (-np.arange(len(bands)) / 100), [len(band) for band in bands])
    # Entries go through the tokenizer, so "não" and "nao" add up, and "didn't" counts for both of its tokens.
    tokens = tokenize(list(chain.from_iterable(bands)))
    words, word_of_token = np.unique(tokens.hashes, return_inverse=True)
    totals = np.bincount(word_of_token, np.repeat(frequencies, np.diff(tokens.starts)))
    return words, np.round(np.log(totals * 10 ** (_FLOOR / 100)) * STEPS_PER_NAT).astype(np.uint8)


def build_language_table(languages: Sequence[str]) -> dict[str, NDArray[Any]]:
    columns = [_evidence_of(language) for language in languages]
    words, word_of_entry = np.unique(np.concatenate([words for words, _ in columns]), return_inverse=True)
    # The first row stays blank: it sorts first, and stands for unknown words.
    table = np.zeros((len(words) + 1, len(languages)), np.uint8)
    language_of_entry = np.repeat(np.arange(len(languages)), [len(words) for words, _ in columns])
    table[word_of_entry + 1, language_of_entry] = np.concatenate([evidence for _, evidence in columns])
    # Most words belong to one language, so few rows are distinct.
    distinct, rows = np.unique(table.view(f"V{len(languages)}").ravel(), return_inverse=True)
    evidence = distinct.view(np.uint8).reshape(-1, len(languages))
    return {"words": words, "rows": rows[1:].astype(np.uint32), "evidence": evidence}
