"""Keeps a model from going live if it is no better than guessing, or clearly worse than the live one."""

import numpy as np
import safetensors.numpy
from scipy.sparse import csr_matrix

from schemas.manifest import ModelManifest
from trainer.data.corpus import Corpus
from trainer.data.splits import validation_splits
from trainer.files.columns import spelling_key
from trainer.progress import some
from trainer.release.chance import Skill
from trainer.selection.export import SEEN_FILE
from trainer.selection.final_fit import FinalModel, ScoredRows, ValidatedModel
from trainer.selection.scores import answered_classes, best_guesses, right_rows
from trainer.selection.validation import validate
from worker.bundles.loading import load_model
from worker.bundles.store import BundleError
from worker.bundles.volume import Bundle
from worker.jit.types import Flags
from worker.models.classifier import Classifier
from worker.models.language import LanguageDetector

_ENOUGH_UNSEEN = 100
# Clearly worse is by this much, and by more than chance would give.
_CLEAR_GAP, _STANDARD_ERRORS = 0.03, 2
# Other rows may well be harder than the live model's, but not by this much.
_COLLAPSE = 0.2
_SHRUNK, _REMNANT = 0.5, 0.1


def no_better_than_guessing(candidate: ValidatedModel) -> str | None:
    if not _skill(candidate).is_ruled_out:
        return None
    scores = candidate.held_out.scores
    return f"it is no better than guessing: it gets {scores.accuracy:.1%} of {scores.documents:,} held-out rows right"


def not_validated(candidate: FinalModel, borrowed_from: str | None = None) -> str | None:
    if not isinstance(candidate, ValidatedModel):
        if borrowed_from:
            return f"its labelled rows are in {borrowed_from}, so none of them can test it"
        return (
            "its labelled rows are too few to test it"
            if len(candidate.corpus)
            else "it has only the names of the classes to go by"
        )
    skill = _skill(candidate)
    if skill.is_shown or skill.is_ruled_out:
        return None
    return f"{skill.rows:,} held-out rows are too few to tell whether it is better than guessing"


def replaces_validated(live: Bundle, borrowed_from: str | None) -> str | None:
    """For a model that no row could test. One from another language's rows may follow another such."""
    try:
        manifest = live.manifest(ModelManifest)
    except BundleError as error:
        return f"it cannot be compared with the live model: {error}"
    if manifest.borrowed_from and not borrowed_from:
        return f"it is not validated, and the live model learnt from labelled rows in {manifest.borrowed_from}"
    if manifest.validation and not manifest.borrowed_from:
        return "it is not validated, and the live model was tested on labelled rows"
    return None


def _skill(candidate: ValidatedModel) -> Skill:
    return Skill.of(candidate.held_out.corpus.memberships, candidate.held_out.guesses)


def worse_than_live(
    candidate: ValidatedModel, holdout: ScoredRows | None, live: Bundle, detector: LanguageDetector
) -> str | None:
    try:
        return _Comparison(live, detector).refusal(candidate, holdout)
    except BundleError as error:
        return f"it cannot be compared with the live model: {error}"


class _Comparison:
    """No one test will do. Corrections are rows that the live model gets wrong, so on those anything looks better."""

    def __init__(self, bundle: Bundle, detector: LanguageDetector) -> None:
        self._bundle, self._detector = bundle, detector
        self._live = bundle.manifest(ModelManifest)
        self._seen = safetensors.numpy.load(bundle.read(SEEN_FILE, self._live))["documents"]

    def refusal(self, candidate: ValidatedModel, holdout: ScoredRows | None) -> str | None:
        kept = set(map(spelling_key, candidate.corpus.labels))
        if dropped := [label for label in self._live.labels if spelling_key(label) not in kept]:
            return f"it lacks labels that the live model has: {some(dropped)}"
        if holdout:
            unseen = ~self._has_seen(holdout.corpus)
            reason = self._worse_on(holdout, unseen, "held-out rows")
            if reason or unseen.sum() >= _ENOUGH_UNSEEN:
                return reason
            if reason := self._below_validation(holdout, ~unseen, "on the holdout file it scores"):
                return reason
        return self._by_validation(candidate)

    def _by_validation(self, candidate: ValidatedModel) -> str | None:
        rows, live_rows = int(candidate.corpus.label_counts.sum()), sum(self._live.label_counts)
        if rows < _REMNANT * live_rows:
            advice = f"add the old rows, or pass a --holdout of {_ENOUGH_UNSEEN} new ones"
            return f"it has {rows:,} examples to the live model's {live_rows:,}; {advice}"
        validation, seen = candidate.held_out, self._has_seen(candidate.held_out.corpus)
        files = np.searchsorted(candidate.corpus.source.examples.file_ends, validation.corpus.documents, side="right")
        groups = {"rows": ~seen}
        if len(numbers := np.unique(files[~seen])) > 1:
            groups |= {f"rows of file {number + 1}": ~seen & (files == number) for number in numbers}
        for name, group in groups.items():
            what = f"{name} that the live model never saw"
            if group.sum() >= _ENOUGH_UNSEEN and (reason := self._worse_on(validation, group, what)):
                return reason
        if seen.any() and np.isin(self._seen, candidate.corpus.fingerprints).mean() >= _SHRUNK:
            reason = self._worse_on_its_rows(candidate, seen)
        else:
            compared = (~seen).sum() >= _ENOUGH_UNSEEN and rows >= _SHRUNK * live_rows
            # Later files may be corrections, which are harder than most rows.
            main = first if (first := files == files.min()).sum() >= _ENOUGH_UNSEEN else np.ones_like(seen)
            reason = self._below_validation(validation, main, "it validates at", _COLLAPSE * compared)
        if not reason and rows < live_rows and not self._live.not_validated and (doubt := not_validated(candidate)):
            return f"the live model was validated on more, and {doubt}"
        return reason

    def _worse_on_its_rows(self, candidate: ValidatedModel, seen: Flags) -> str | None:
        """The live model's score was measured on these very rows."""
        what = "on the live model's own rows it validates at"
        reason = self._below_validation(candidate.held_out, seen, what)
        old_rows = np.flatnonzero(self._has_seen(candidate.corpus))
        if not reason or len(old_rows) == len(candidate.corpus):
            return reason
        # Corrections were picked for contradicting these rows, and lower the score on them though not on new ones.
        # So the same recipe is validated on the old rows alone, with the labels that they have now.
        corpus, recipe = candidate.corpus.take(old_rows), candidate.validation.recipe
        splits = validation_splits(corpus, self._live.seed)[: None if candidate.fitted.settings.kind == "linear" else 1]
        revalidated = validate(recipe, corpus, splits, self._live.seed, lambda: None)
        alone = ScoredRows.of(revalidated.held_out, revalidated.margins, revalidated.stats, candidate.decision)
        return self._below_validation(alone, np.ones(len(revalidated.held_out), bool), what)

    def _has_seen(self, corpus: Corpus) -> Flags:
        return np.isin(corpus.fingerprints, self._seen)

    def _worse_on(self, scored: ScoredRows, chosen: Flags, what: str) -> str | None:
        """Both models answer the same rows."""
        if not (rows := np.flatnonzero(chosen)).size:
            return None
        corpus = scored.corpus.take(rows)
        ours = right_rows(corpus.memberships, scored.guesses[rows], corpus.multi_label)
        theirs = right_rows(corpus.memberships, self._live_guesses(corpus), corpus.multi_label)
        gaps = theirs.astype(int) - ours
        # Rows with wrong labels favour neither model, and so hide part of any gap.
        usual = self._live.validation.accuracy if self._live.validation else 1
        clear = _CLEAR_GAP * min(theirs.mean() / (usual or 1), 1)
        if gaps.mean() > max(clear, _STANDARD_ERRORS * gaps.std() / np.sqrt(len(gaps))):
            return f"on {len(rows):,} {what} it gets {ours.mean():.1%} right, and the live model {theirs.mean():.1%}"
        return None

    def _live_guesses(self, corpus: Corpus) -> csr_matrix:
        task, language, _ = self._bundle.key
        classifier = Classifier(self._detector, {task: {language: load_model(self._bundle)}})
        answers = classifier.classify(corpus.texts, [language] * len(corpus)).answers[task]
        return answered_classes(answers, corpus.labels, self._live.decision.multi_label)

    def _below_validation(self, scored: ScoredRows, chosen: Flags, what: str, gap: float = 0) -> str | None:
        """Against the live model's own validation, and on its classes only: further ones make any task harder."""
        if not (theirs := self._live.validation):
            return None
        known, multi_label = set(map(spelling_key, self._live.labels)), scored.corpus.multi_label
        columns = [at for at, label in enumerate(scored.corpus.labels) if spelling_key(label) in known]
        truth = scored.corpus.memberships[:, columns]
        if not (rows := np.flatnonzero(chosen & (multi_label | (truth.getnnz(axis=1) > 0)))).size:
            return None
        guesses = (
            scored.guesses[:, columns]
            if multi_label
            else best_guesses(scored.predictions.probabilities[:, columns], False)
        )
        ours = right_rows(truth[rows], guesses[rows], multi_label).mean()
        pooled = np.average([ours, theirs.accuracy], weights=[len(rows), theirs.documents])
        error = np.sqrt(pooled * (1 - pooled) * (1 / len(rows) + 1 / theirs.documents))
        if theirs.accuracy - ours > max(gap, _CLEAR_GAP, _STANDARD_ERRORS * error):
            return f"{what} {ours:.1%}, and the live model validated at {theirs.accuracy:.1%}"
        return None
