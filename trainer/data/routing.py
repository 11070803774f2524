"""Decides which language's model each labelled row trains."""

from collections import Counter
from collections.abc import Collection, Sequence

import numpy as np
from numpy.typing import NDArray

from schemas.errors import TriagemError
from trainer.data.examples import Examples
from trainer.progress import Note
from worker.jit.types import Flags, Positions
from worker.models.language import UNDETERMINED, LanguageDetector
from worker.text.tokens import Tokens, tokenize_in_runs

# A language with fewer rows than both of these is a stray, and would give a weak model.
_STRAY_SHARE, _STRAY_ROWS = 0.1, 200
# Below either of these, a row that seems to be in another language may well not be.
_SURE_WORDS, _SURE_CONFIDENCE = 6, 0.9


def route(
    examples: Examples, detector: LanguageDetector, stated: str | None, trainable: Collection[str], note: Note
) -> tuple[Tokens, dict[str, Positions]]:
    """Every row's tokens, and the rows of each language that gets a model."""
    tokens, codes, has_text, sure = _detect(examples, detector, stated)
    if not has_text.all():
        note(f"Left out, with no words: {np.count_nonzero(~has_text):,} of the rows.")
    if not has_text.any():
        raise TriagemError("no row has any words to learn from")
    languages = _languages_to_train(Counter(codes[has_text & (codes != UNDETERMINED)].tolist()), trainable, note)
    elsewhere = has_text & ~np.isin(codes, languages)
    if len(doubtful := np.flatnonzero(elsewhere & ~sure)):
        codes[doubtful] = _home_languages(examples, codes, languages, doubtful)
        note(f"Kept with the other rows of their class, as their language cannot be told: {len(doubtful):,} rows.")
    if strays := Counter(codes[elsewhere & sure].tolist()):
        counts = ", ".join(f"{code} {count:,}" for code, count in strays.most_common(6))
        note(f"Left out, in other languages: {strays.total():,} of the rows ({counts}). --language would keep them.")
    return tokens, {language: np.flatnonzero(has_text & (codes == language)) for language in languages}


def _detect(
    examples: Examples, detector: LanguageDetector, stated: str | None
) -> tuple[Tokens, NDArray[np.str_], Flags, Flags]:
    hashes, lengths, detections = [], [np.zeros(1, np.int64)], []
    known = [stated] * len(examples.texts) if stated else examples.languages
    for run, tokens in tokenize_in_runs(examples.texts):
        hashes.append(tokens.hashes.copy())
        lengths.append(np.diff(tokens.starts))
        detections.append(detector.detect(tokens, known[run]))
    languages, confidences, words = map(np.concatenate, zip(*detections, strict=True))
    sure = (words >= _SURE_WORDS) & (confidences >= _SURE_CONFIDENCE)
    everything = Tokens(np.concatenate(hashes), np.concatenate(lengths).cumsum())
    return everything, np.array(detector.codes)[languages], words > 0, sure


def is_stray(count: int, in_all_languages: int) -> bool:
    return count < min(_STRAY_ROWS, _STRAY_SHARE * in_all_languages)


def _languages_to_train(counts: Counter[str], trainable: Collection[str], note: Note) -> list[str]:
    languages = []
    for language in sorted(trainable):
        if counts[language] and not is_stray(counts[language], counts.total()):
            languages.append(language)
        elif counts[language]:
            advice = f"To train one all the same, pass those rows alone with --language {language}."
            note(f"No model for {language}: it has too few rows ({counts[language]:,}) beside the rest. {advice}")
    if not languages:
        found = ", ".join(code for code, _ in counts.most_common(3)) or "none"
        wanted = " or ".join(sorted(trainable))
        raise TriagemError(f"the rows are not in {wanted} (found: {found}); if they are, say so with --language")
    return languages


def _home_languages(
    examples: Examples, codes: NDArray[np.str_], languages: Sequence[str], rows: Positions
) -> list[str]:
    """For each row, the language that has most of its class."""
    counts = Counter(zip(codes.tolist(), examples.labels, strict=True))
    return [max(languages, key=lambda language: counts[language, examples.labels[row]]) for row in rows.tolist()]
