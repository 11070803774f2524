"""A training run: prepare, validate, fit, compare with what is live, store, and make live."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from schemas.errors import TriagemError
from schemas.manifest import ModelManifest
from schemas.training import TrainingSettings
from trainer.data.corpus import Corpus
from trainer.data.preparing import prepare, prepare_holdout
from trainer.features.suspicious import suspicious_words
from trainer.progress import Progress, some
from trainer.recipes.auto import Auto
from trainer.recipes.baselines import Baseline
from trainer.recipes.catalogue import chosen_recipes, teacher_of
from trainer.recipes.recipe import Recipe
from trainer.release.gate import no_better_than_guessing, not_validated, worse_than_live
from trainer.release.packaging import ensure_detector, store_model
from trainer.release.rollout import promote
from trainer.selection.abstention import fit_decision
from trainer.selection.choosing import choose
from trainer.selection.cross_lingual import cross_lingual_model
from trainer.selection.final_fit import FinalModel, ScoredRows
from trainer.selection.validation import Attempt
from worker.bundles.volume import Bundle, open_volume
from worker.models.language import DEFAULT_LANGUAGES, LanguageDetector


@dataclass(frozen=True)
class Trained:
    """The last of the attempts is the one that was chosen."""

    manifest: ModelManifest
    bundle: Bundle
    attempts: list[Attempt]


@dataclass(frozen=True)
class _Candidate:
    language: str
    final: FinalModel
    attempts: list[Attempt]
    holdout: ScoredRows | None = None
    borrowed_from: str | None = None


def train(data: Sequence[Path], settings: TrainingSettings, progress: Progress) -> list[Trained]:
    """If any manifest has a refusal, all are stored and none is live."""
    (recipe,) = chosen_recipes([settings.model], settings)
    if isinstance(recipe, Baseline):
        raise TriagemError(f"{recipe.name} is too slow to serve, so it runs only in `triagem compare`")
    volume = open_volume(settings.bundles)
    detector = cache(lambda: ensure_detector(volume))
    teacher = teacher_of([recipe])
    corpora = prepare(data, settings, detector, progress, has_teacher=bool(teacher))
    holdouts: Sequence[Corpus | None] = [None] * len(corpora)
    if settings.holdout:
        holdouts = prepare_holdout(settings.holdout, corpora, settings, detector(), progress.note)
    candidates = [
        candidate
        for corpus, holdout in zip(corpora, holdouts, strict=True)
        for candidate in _learn(recipe, corpus, holdout, settings, progress)
    ]
    live = volume.live_bundles(settings.task)
    if teacher:
        candidates += _cross_lingual(corpora, teacher, live, settings, progress)

    progress.begin("Storing")
    trained = []
    for candidate in candidates:
        live_bundle = live.get(candidate.language)
        facts = {
            "task": settings.task,
            "language": candidate.language,
            "seed": settings.seed,
            "holdout": candidate.holdout and candidate.holdout.scores,
            "borrowed_from": candidate.borrowed_from,
            "refusal": None if settings.force else _refusal(candidate, live_bundle, detector(), settings, progress),
            "not_validated": not_validated(candidate.final),
        }
        trained.append(Trained(*store_model(volume, candidate.final, facts), candidate.attempts))
    if settings.promote and not any(result.manifest.refusal for result in trained):
        promote(volume, settings.task, [result.manifest.version for result in trained])
    return trained


def _learn(
    recipe: Auto | Recipe, corpus: Corpus, holdout: Corpus | None, settings: TrainingSettings, progress: Progress
) -> list[_Candidate]:
    name = "+".join(corpus.lexicon.languages)
    progress.begin(f"Training {name} on {len(corpus):,} documents of {len(corpus.labels)} classes")
    validation, attempts = choose(recipe, corpus, settings.seed, progress.advance)
    final = FinalModel.of(corpus, validation, fit_decision(validation, settings), settings.seed)
    if words := suspicious_words(final.fitted.vocabulary):
        found = some([f"{word} ({label})" for word, label in words])
        progress.note(f"{name}: warning: nearly every row of a class, and no other, has {found}. Will the stream too?")
    if settings.target_precision:
        share = final.held_out.predictions.ok.mean()
        progress.note(f"{name}: with --target-precision, {share:.1%} of held-out rows get a label.")
    attempts[-1] = attempts[-1]._replace(scores=final.held_out.scores)
    scored = final.score_rows(holdout) if holdout else None
    return [_Candidate(language, final, attempts, scored) for language in corpus.lexicon.languages]


def _cross_lingual(
    corpora: Sequence[Corpus], teacher: str, live: dict[str, Bundle], settings: TrainingSettings, progress: Progress
) -> Iterator[_Candidate]:
    """A cross-lingual model never displaces one that learnt from its own language."""
    source_corpus = max(corpora, key=len)
    for language in sorted(set(DEFAULT_LANGUAGES).difference(*(corpus.lexicon.languages for corpus in corpora))):
        if language in live and not live[language].manifest(ModelManifest).borrowed_from:
            progress.note(f"{language} keeps its live model, which was trained on rows of its own.")
            continue
        progress.begin(f"Making a model for {language} with the teacher")
        final, source = (
            cross_lingual_model(source_corpus, language, teacher, settings),
            source_corpus.lexicon.languages[0],
        )
        attempt = Attempt(f"teacher alone, validated in {source}", final.held_out.scores)
        yield _Candidate(language, final, [attempt], borrowed_from=source)


def _refusal(
    candidate: _Candidate,
    live: Bundle | None,
    detector: LanguageDetector,
    settings: TrainingSettings,
    progress: Progress,
) -> str | None:
    reason = worse_than_live(candidate.final, candidate.holdout, live, detector) if live else None
    if reason and not settings.promote:  # Whoever promotes it by hand may have seen more, in a shadow.
        progress.note(f"{candidate.language}: warning: the gate would refuse it: {reason}.")
        reason = None
    return reason or no_better_than_guessing(candidate.final)
