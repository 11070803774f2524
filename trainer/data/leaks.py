"""Finds what gives the label away in the training texts, and will not be there, or not be true, in the stream."""

import re
from collections import Counter, defaultdict
from collections.abc import Sequence
from functools import cache

from trainer.data.examples import Examples, Labels
from trainer.files.columns import spelling_key

_HEADER = re.compile(r"^([^\W\d_][\w-]{0,39}(?: [\w-]{1,20}){0,2})[ \t]*:(?!//)(.{1,500})$", re.MULTILINE)
_SAMPLED_ROWS, _END_CHARACTERS = 5000, 3000
_LEAST_LINES, _LEAST_SHARE = 5, 0.01
_NAMING_SHARE = 0.6
# A code, such as a section's number: on many rows, with few values, and each nearly always under one label.
_CODE_SHARE, _CODES_PER_CLASS, _CODE_ACCURACY = 0.2, 3, 0.95


def leaking_headers(examples: Examples) -> list[str]:
    """The names of `Name: value` lines whose value names the label, or stands for it."""
    step = len(examples.texts) // _SAMPLED_ROWS + 1
    texts, labels = examples.texts[::step], examples.labels[::step]
    lines = defaultdict(list)
    for text, row_labels in zip(texts, labels, strict=True):
        # A text of one line is the document, whatever it begins with.
        if row_labels and "\n" in text.strip():
            ends = f"{text[:_END_CHARACTERS]}\n{text[_END_CHARACTERS:][-_END_CHARACTERS:]}".removeprefix("\ufeff")
            for name, value in {name.lower(): value for name, value in _HEADER.findall(ends)}.items():
                lines[name].append((value, row_labels))
    return sorted(
        name
        for name, found in lines.items()
        if len(found) >= max(_LEAST_LINES, _LEAST_SHARE * len(texts))
        and len({labels for _, labels in found}) > 1
        and (_names_label(found) or (len(found) >= _CODE_SHARE * len(texts) and _is_code(found)))
    )


def _spaced(text: str) -> str:
    return " " + " ".join(re.findall(r"[^\W_]+", text.lower() if text.isascii() else spelling_key(text))) + " "


def _names_label(lines: Sequence[tuple[str, Labels]]) -> bool:
    def names(value: str, label: str) -> bool:
        # "1" or "a" turns up in any line by chance.
        return value == label if len(label.strip()) < 3 else label in value

    spaced = cache(_spaced)
    return sum(any(names(spaced(value), spaced(label)) for label in row_labels) for value, row_labels in lines) >= (
        _NAMING_SHARE * len(lines)
    )


def _is_code(lines: Sequence[tuple[str, Labels]]) -> bool:
    under: dict[str, Counter[Labels]] = defaultdict(Counter)
    for value, labels in lines:
        under[value.strip().lower()][labels] += 1
    classes = Counter(labels for _, labels in lines)
    wrong = sum(counts.total() - max(counts.values()) for counts in under.values())
    wrong_without = len(lines) - max(classes.values())
    few = len(under) <= min(_CODES_PER_CLASS * len(classes), len(lines) / _LEAST_LINES)
    return few and wrong <= (1 - _CODE_ACCURACY) * wrong_without
