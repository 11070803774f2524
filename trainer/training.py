"""A training run: read, sort by language, validate, fit, store, and make live."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

import numpy as np

from schemas.errors import TriagemError
from schemas.manifest import ModelManifest
from schemas.training import TrainingSettings
from trainer.bundling import ensure_detector, store_model
from trainer.corpus import Corpus, build_corpus
from trainer.examples import read_examples
from trainer.publishing import promote
from trainer.recipes import candidates
from trainer.routing import route
from trainer.stopwords import stopword_lists
from trainer.validation import Trial, best_trial, held_out_folds, try_recipe
from worker.bundles.volume import Volume


class Progress(Protocol):
    def begin(self, stage: str, steps: int | None = None) -> None: ...

    def advance(self) -> None: ...

    def note(self, message: str) -> None: ...


@dataclass(frozen=True)
class Trained:
    manifest: ModelManifest
    trials: list[Trial]
    chosen: Trial


def train(data: Sequence[Path], settings: TrainingSettings, progress: Progress) -> list[Trained]:
    recipes = candidates(settings.model, settings.ngrams, settings.seed)
    volume = Volume(settings.bundles)
    corpora = _prepare(data, settings, volume, progress)
    trained = []
    for corpus in corpora:
        folds = held_out_folds(corpus, settings.seed)
        stage = f"Training {corpus.language} on {len(corpus.documents):,} documents of {len(corpus.labels)} classes"
        progress.begin(stage, len(recipes) * len(folds) + 1)
        trials = [try_recipe(recipe, corpus, folds, progress.advance) for recipe in recipes]
        chosen = best_trial(trials)
        fitted = chosen.recipe.fit(corpus, np.arange(len(corpus.documents)))
        trained.append(Trained(store_model(volume, settings.task, corpus, chosen, fitted), trials, chosen))
        progress.advance()
    if settings.promote:
        promote(volume, settings.task, {result.manifest.language: result.manifest.version for result in trained})
    return trained


def _prepare(data: Sequence[Path], settings: TrainingSettings, volume: Volume, progress: Progress) -> list[Corpus]:
    stopwords = stopword_lists(settings.stopwords)
    if settings.language not in (None, *stopwords):
        advice = f"choose {' or '.join(sorted(stopwords))}, or bring {settings.language}.txt with --stopwords"
        raise TriagemError(f"--language is {settings.language!r}: {advice}")
    progress.begin("Reading")
    examples = read_examples(data, settings, progress.note)
    progress.begin(f"Checking {len(examples.texts):,} labelled rows")
    detector = ensure_detector(volume)
    if unknown := sorted(set(stopwords) - set(detector.codes[:-1])):
        raise TriagemError(f"--stopwords has {unknown[0]}.txt, but the detector knows only {' '.join(detector.codes)}")
    tokens, rows = route(examples, detector, settings.language, stopwords, progress.note)
    return [build_corpus(code, stopwords[code], examples, tokens, own, progress.note) for code, own in rows.items()]
