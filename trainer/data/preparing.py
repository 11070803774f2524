"""Files to a corpus for each language, with the data check on the way."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from itertools import chain
from pathlib import Path

import numpy as np

from schemas.errors import TriagemError
from schemas.training import LearningSettings
from trainer.data.classes import Classes, as_listed
from trainer.data.corpus import Corpus, Source, build_corpus, fingerprints_of, memberships_of
from trainer.data.corrections import still_current
from trainer.data.examples import Examples, read_examples
from trainer.data.leaks import leaking_headers
from trainer.data.lexicon import Lexicon, general_words, spelled
from trainer.data.routing import route
from trainer.files.columns import spelling_key
from trainer.language.stopwords import Stopwords, stopword_lists
from trainer.progress import Note, Progress, some
from worker.jit.types import Positions
from worker.models.language import LanguageDetector
from worker.text.headers import without_headers

# Fewer rows with several labels are slips, not a kind of task.
_MULTI_LABEL_SHARE = 0.02


def prepare(
    data: Sequence[Path],
    settings: LearningSettings,
    detector: Callable[[], LanguageDetector],
    progress: Progress,
    has_teacher: bool = False,
    classes: Classes | None = None,
) -> list[Corpus]:
    """With `classes`, every corpus has all of those, however few rows they have."""
    stopwords, note = trainable_stopwords(settings), progress.note
    progress.begin("Reading")
    examples = read_examples(data, settings, note)
    progress.begin(f"Checking {len(examples.texts):,} labelled rows")
    if classes:
        examples.labels[:] = as_listed(examples.labels, classes, settings.none_label)
    multi_label = _settle_labels(examples, settings, note)
    if leaks := [] if settings.keep_headers else leaking_headers(examples):
        note(f"These header lines give the label away, so no model reads them: {some(leaks)}. See --keep-headers.")
        examples.texts[:] = without_headers(examples.texts, leaks)
    languages = detector()
    if unknown := sorted(set(stopwords) - set(languages.codes[:-1])):
        raise TriagemError(f"--stopwords has {unknown[0]}.txt, but the detector knows only {' '.join(languages.codes)}")
    tokens, rows = route(examples, languages, settings.language, stopwords, note)
    source, fingerprints = Source(examples, tokens, multi_label, tuple(leaks)), np.zeros(len(tokens), np.uint64)
    for code, positions in rows.items():
        fingerprints[positions] = fingerprints_of(tokens, positions)
        rows[code] = positions[still_current(source, positions, fingerprints[positions], note)]
    return [
        build_corpus(
            source,
            lexicon_for(codes, stopwords, [examples.texts[at] for at in positions]),
            positions,
            fingerprints[positions],
            note,
            list(classes or []),
        )
        for codes, positions in _taxonomies(examples, rows, has_teacher, note).items()
    ]


def trainable_stopwords(settings: LearningSettings) -> Mapping[str, Stopwords]:
    """A language can be trained if it has a list."""
    stopwords = stopword_lists(settings.stopwords)
    if settings.language not in (None, *stopwords):
        advice = f"choose {' or '.join(sorted(stopwords))}, or bring {settings.language}.txt with --stopwords"
        raise TriagemError(f"--language is {settings.language!r}: {advice}")
    return stopwords


def lexicon_for(languages: tuple[str, ...], stopwords: Mapping[str, Stopwords], texts: Sequence[str]) -> Lexicon:
    together = Stopwords(*(list(chain(*lists)) for lists in zip(*map(stopwords.__getitem__, languages), strict=True)))
    return Lexicon(languages, together, spelled(texts), general_words(languages))


def _settle_labels(examples: Examples, settings: LearningSettings, note: Note) -> bool:
    """Whether the task is multi-label. There, "none" is no class but the lack of any."""
    several = sum(len(labels) > 1 for labels in examples.labels)
    many = several >= _MULTI_LABEL_SHARE * len(examples.labels) and several > 1
    if not (settings.multi_label or (many and not settings.single_label)):
        if empty := examples.labels.count(()):
            note(f"Left out, with no label: {empty:,} rows. With --multi-label they would teach that none applies.")
        return False
    note(f"A multi-label task: {several:,} rows have several labels. --single-label would give one.")
    _drop_none_label(examples, settings)
    return True


def _drop_none_label(examples: Examples, settings: LearningSettings) -> None:
    none = spelling_key(settings.none_label)
    real = {labels: tuple(label for label in labels if spelling_key(label) != none) for labels in set(examples.labels)}
    examples.labels[:] = [real[labels] for labels in examples.labels]


def _taxonomies(
    examples: Examples, rows: Mapping[str, Positions], has_teacher: bool, note: Note
) -> dict[tuple[str, ...], Positions]:
    """A teacher's vectors are the same in every language, so a class that one lacks can be learnt from another."""
    classes = {
        frozenset(label for row in positions.tolist() for label in examples.labels[row]) for positions in rows.values()
    }
    if has_teacher and len(classes) > 1:
        note(f"{' and '.join(rows)} have different classes. With the teacher, one model gives them all to both.")
        return {tuple(rows): np.sort(np.concatenate(list(rows.values())))}
    return {(code,): positions for code, positions in rows.items()}


def prepare_holdout(
    path: Path, corpora: Sequence[Corpus], settings: LearningSettings, detector: LanguageDetector, note: Note
) -> list[Corpus]:
    """The file's rows for each corpus, less copies of its own. A row of another class is wrong whatever the guess."""
    examples = read_examples([path], settings.model_copy(update={"group_by": None, "split_by_time": None}), note)
    first = corpora[0].source
    if first.multi_label:
        _drop_none_label(examples, settings)
    examples.texts[:] = without_headers(examples.texts, first.ignored_headers)
    trained = [code for corpus in corpora for code in corpus.lexicon.languages]
    tokens, rows = route(examples, detector, settings.language, trained, lambda _: None)
    source, held = replace(first, examples=examples, tokens=tokens), []
    for corpus in corpora:
        positions = np.concatenate([rows.get(code, np.empty(0, np.int64)) for code in corpus.lexicon.languages])
        positions = (
            positions[[first.multi_label or bool(examples.labels[row]) for row in positions.tolist()]]
            if len(positions)
            else positions
        )
        fingerprints = fingerprints_of(tokens, positions)
        if not (new := ~np.isin(fingerprints, corpus.fingerprints)).all():
            note(f"Left out of {path}, as the training rows have the same text: {np.count_nonzero(~new):,} rows.")
        spellings = {spelling_key(label): label for label in corpus.labels}
        labels = [
            tuple(spellings.get(spelling_key(name), name) for name in examples.labels[row]) for row in positions[new]
        ]
        memberships = memberships_of(labels, corpus.labels)
        held.append(Corpus(source, corpus.lexicon, corpus.labels, positions[new], memberships, fingerprints[new]))
    if not any(held):
        raise TriagemError(f"{path} has no row that is not among the training rows, so it can tell nothing")
    return held
