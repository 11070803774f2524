"""Runs recipes on the same repeated folds, and tells which differences are more than chance."""

import time
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from pydantic import BaseModel
from scipy import stats
from scipy.sparse import vstack

from schemas.errors import TriagemError
from schemas.manifest import Scores
from schemas.training import ComparisonSettings
from trainer.data.corpus import Corpus
from trainer.data.preparing import prepare
from trainer.data.splits import Split, make_folds
from trainer.language.table import detector_or_new
from trainer.progress import Progress
from trainer.recipes.baselines import Baseline
from trainer.recipes.catalogue import AnyRecipe, chosen_recipes, parameter_name, require_known, teacher_of
from trainer.selection.calibration import probabilities
from trainer.selection.choosing import choose_recipe
from trainer.selection.export import all_arrays, model_files
from trainer.selection.scores import ClassScores, best_guesses, class_scores, roc_aucs, score, selection_score
from worker.bundles.volume import open_volume
from worker.models.heads import build_head
from worker.text.tokens import tokenize_in_runs


class Spread(BaseModel):
    mean: float
    deviation: float


class Result(BaseModel):
    """`p_value` is for the difference from the language's best recipe, which has none."""

    language: str
    recipe: str
    accuracy: Spread
    macro_f1: Spread
    micro_f1: Spread
    roc_auc: float | None
    p_value: float | None
    training_seconds: float
    serving_microseconds: float
    bundle_bytes: int | None
    classes: dict[str, ClassScores]


class _Run(NamedTuple):
    scores: Scores
    margins: Any
    training_seconds: float
    serving_seconds: float
    bundle_bytes: int | None


def compare(data: Sequence[Path], settings: ComparisonSettings, progress: Progress) -> list[Result]:
    recipes, results = _contenders(settings), []
    has_teacher = bool(teacher_of(recipes.values()))
    volume = open_volume(settings.bundles) if settings.bundles else None
    for corpus in prepare(data, settings, lambda: detector_or_new(volume), progress, has_teacher):
        seeds = [(settings.seed + repeat) % 2**32 for repeat in range(settings.repeats)]
        folds = [(split, seed) for seed in seeds for split in make_folds(corpus, settings.folds, seed)]
        language = "+".join(corpus.lexicon.languages)
        runs: dict[str, list[_Run]] = {}
        for name, recipe in recipes.items():
            progress.begin(f"{language}: {name}", len(folds))
            runs[name] = []
            for split, seed in folds:
                runs[name].append(_run(recipe, corpus, split, seed, with_size=not runs[name]))
                progress.advance()
        results += _summarise(language, runs, corpus, [split for split, _ in folds])
    return results


def _contenders(settings: ComparisonSettings) -> dict[str, AnyRecipe]:
    recipes = chosen_recipes(settings.model, settings)
    if not settings.sweep:
        return {recipe.name: recipe for recipe in recipes}
    ((name, listed),) = settings.sweep.items()
    require_known([name := parameter_name(name)], recipes)
    if not (values := [value.strip() for value in str(listed).split(",") if value.strip()]):
        raise TriagemError(f"--sweep {name}= has no values")
    return {
        f"{recipe.name} {name}={value}" if name in recipe.parameters() else recipe.name: recipe.with_parameters(
            {name: value}
        )
        for recipe in recipes
        for value in values
    }


def _run(recipe: AnyRecipe, corpus: Corpus, split: Split, seed: int, with_size: bool) -> _Run:
    """Whatever a recipe chooses, it chooses inside the training part."""
    training, held_out = map(corpus.take, split)
    size, started = None, time.perf_counter()
    if isinstance(recipe, Baseline):
        scorer = recipe.fit(training, seed)
        training_seconds, started = time.perf_counter() - started, time.thread_time()
        margins = scorer(held_out)
        serving_seconds = time.thread_time() - started
    else:
        fitted = choose_recipe(recipe, training, seed).fit(training, seed)
        training_seconds, margins = time.perf_counter() - started, fitted.margins(held_out)
        features, texts = fitted.vocabulary.vectorizer, held_out.texts
        head, started = build_head(fitted.settings, features, fitted.arrays, len(corpus.labels)), time.thread_time()
        for _, tokens in tokenize_in_runs(texts):
            head(features.transform(tokens, np.arange(len(tokens))))
        serving_seconds = time.thread_time() - started
        if with_size:
            size = sum(map(len, model_files(all_arrays(fitted), fitted.vocabulary.names(), training).values()))
    scores = score(held_out.memberships, best_guesses(margins, corpus.multi_label), corpus.multi_label)
    return _Run(scores, margins, training_seconds, serving_seconds / len(held_out), size)


def _summarise(language: str, runs: dict[str, list[_Run]], corpus: Corpus, splits: Sequence[Split]) -> list[Result]:
    selection_scores = {name: np.array([selection_score(run.scores) for run in folds]) for name, folds in runs.items()}
    ranked = sorted(runs, key=lambda name: -selection_scores[name].mean())
    results: list[Result] = []
    overlap = float(np.mean([len(split.held_out) / len(split.training) for split in splits]))
    held_out = corpus.take(np.concatenate([split.held_out for split in splits]))
    for name in ranked:
        folds = runs[name]
        spreads = {
            measure: Spread(mean=np.mean(values), deviation=np.std(values, ddof=len(values) > 1))
            for measure in ("accuracy", "macro_f1", "micro_f1")
            for values in [[getattr(run.scores, measure) for run in folds]]
        }
        guesses = vstack([best_guesses(run.margins, corpus.multi_label) for run in folds], "csr")
        likely = probabilities(np.concatenate([run.margins for run in folds]), corpus.multi_label)
        areas = [area for area in roc_aucs(held_out.truth, likely) if area is not None]
        results.append(
            Result(
                language=language,
                recipe=name,
                **spreads,
                roc_auc=np.mean(areas) if areas else None,
                p_value=paired_p_value(selection_scores[ranked[0]] - selection_scores[name], overlap)
                if results
                else None,
                # Medians, since the first fold also pays for imports and compiling.
                training_seconds=np.median([run.training_seconds for run in folds]),
                serving_microseconds=np.median([run.serving_seconds for run in folds]) * 1e6,
                bundle_bytes=folds[0].bundle_bytes,
                classes=class_scores(held_out.memberships, guesses, corpus.labels),
            )
        )
    return results


def paired_p_value(differences: Any, overlap: float) -> float | None:
    """Nadeau and Bengio's t-test, which allows for folds sharing their training rows. `overlap` is test / training."""
    if len(differences) < 2:
        return None
    error = np.sqrt((1 / len(differences) + overlap) * np.var(differences, ddof=1))
    if not error:
        return float(not np.any(differences))
    return float(2 * stats.t.sf(abs(np.mean(differences)) / error, len(differences) - 1))
