"""A training run: prepare, validate, fit, compare with what is live, store, and make live."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from schemas.errors import TriagemError
from schemas.manifest import ModelManifest
from schemas.training import TrainingSettings
from trainer.data.classes import read_classes
from trainer.data.preparing import prepare, prepare_holdout, trainable_stopwords
from trainer.progress import Progress
from trainer.recipes.baselines import Baseline
from trainer.recipes.catalogue import chosen_recipes, teacher_of
from trainer.release.candidates import Candidate, Candidates
from trainer.release.gate import no_better_than_guessing, not_validated, replaces_validated, worse_than_live
from trainer.release.packaging import ensure_detector, store_model
from trainer.release.rollout import promote
from trainer.selection.final_fit import ScoredRows, ValidatedModel
from trainer.selection.validation import Attempt
from trainer.unlabelled.sample import Batches, Sample
from worker.bundles.volume import Bundle, open_volume
from worker.models.language import LanguageDetector


@dataclass(frozen=True)
class Trained:
    """The last of the attempts is the one that was chosen. A model that is not validated has none."""

    manifest: ModelManifest
    bundle: Bundle
    attempts: list[Attempt]


def train(
    data: Sequence[Path], settings: TrainingSettings, progress: Progress, topic: Batches | None = None
) -> list[Trained]:
    """`topic` has the records of --unlabelled-topic. If any model is refused, all are stored and none is live."""
    (recipe,) = chosen_recipes([settings.model], settings)
    if isinstance(recipe, Baseline):
        raise TriagemError(f"{recipe.name} is too slow to serve, so it runs only in `triagem compare`")
    _require_something_to_learn(data, settings)
    classes = read_classes(settings.classes) if settings.classes else {}
    volume, has_teacher = open_volume(settings.bundles), bool(teacher_of([recipe]))
    detector = cache(lambda: ensure_detector(volume))
    corpora = prepare(data, settings, detector, progress, has_teacher, classes) if data else []
    holdouts = {}
    if settings.holdout:
        held = prepare_holdout(settings.holdout, corpora, settings, detector(), progress.note)
        holdouts = {language: rows for rows in held if rows for language in rows.lexicon.languages}
    sample = None
    if settings.has_unlabelled:
        progress.begin("Reading unlabelled documents")
        ignored_headers = corpora[0].source.ignored_headers if corpora else ()
        sample = Sample(settings, detector(), trainable_stopwords(settings), ignored_headers, has_teacher)
        sample.read(topic, progress.note)
    maker, live = Candidates(recipe, classes, sample, settings, progress), volume.live_bundles(settings.task)
    candidates = [
        *(candidate for corpus in corpora for candidate in maker.of(corpus)),
        *maker.without_rows(corpora, live),
    ]
    if not candidates:
        raise TriagemError(
            "no model could be made: it takes labelled rows, or unlabelled documents that name the classes"
        )

    progress.begin("Storing")
    trained = []
    for candidate in candidates:
        final, rows = candidate.final, holdouts.get(candidate.language)
        holdout = final.score_rows(rows.with_classes(final.corpus.labels)) if rows else None
        refusal = (
            None
            if settings.force
            else _refusal(candidate, holdout, live.get(candidate.language), detector(), settings, progress)
        )
        facts = {
            "task": settings.task,
            "language": candidate.language,
            "seed": settings.seed,
            "holdout": holdout and holdout.scores,
            "borrowed_from": candidate.borrowed_from,
            "refusal": refusal,
            "not_validated": not_validated(final, candidate.borrowed_from),
        }
        trained.append(Trained(*store_model(volume, final, facts), candidate.attempts))
    if settings.promote and not any(result.manifest.refusal for result in trained):
        promote(volume, settings.task, [result.manifest.version for result in trained])
    return trained


def _require_something_to_learn(data: Sequence[Path], settings: TrainingSettings) -> None:
    if not data and not (settings.classes and settings.has_unlabelled):
        raise TriagemError(
            "name a file of labelled documents, or pass --classes with --unlabelled or --unlabelled-topic"
        )
    if not data and settings.holdout:
        raise TriagemError(
            "--holdout needs labelled rows to train on too; score a model of names alone with `triagem evaluate`"
        )


def _refusal(
    candidate: Candidate,
    holdout: ScoredRows | None,
    live: Bundle | None,
    detector: LanguageDetector,
    settings: TrainingSettings,
    progress: Progress,
) -> str | None:
    if not isinstance(final := candidate.final, ValidatedModel):
        return replaces_validated(live, candidate.borrowed_from) if live else None
    reason = worse_than_live(final, holdout, live, detector) if live else None
    if reason and not settings.promote:  # Whoever promotes it by hand may have seen more, in a shadow.
        progress.note(f"{candidate.language}: warning: the gate would refuse it: {reason}.")
        reason = None
    return reason or no_better_than_guessing(final)
