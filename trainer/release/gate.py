"""Keeps a model from going live if it is no better than guessing, or clearly worse than the live one."""

from pathlib import Path

import numpy as np
import safetensors.numpy

from schemas.manifest import ModelManifest
from trainer.data.corpus import Corpus, memberships_of
from trainer.data.splits import validation_splits
from trainer.files.columns import spelling_key
from trainer.progress import some
from trainer.release.chance import Skill
from trainer.selection.export import SEEN_FILE
from trainer.selection.final_fit import FinalModel, Judged
from trainer.selection.scores import best_guesses, guess_matrix, right_rows
from trainer.selection.validation import validate
from worker.bundles.loading import load_model, read_checked
from worker.bundles.volume import MANIFEST_FILE, BundleError, read_stored
from worker.jit.types import Flags
from worker.text.headers import without_headers
from worker.text.tokens import tokenize

_ENOUGH_UNSEEN = 100
# Clearly worse is by this much, and by more than chance would give.
_CLEAR_GAP, _STANDARD_ERRORS = 0.03, 2
# Other rows may well be harder than the live model's, but not by this much.
_COLLAPSE = 0.2
_SHRUNK, _REMNANT = 0.5, 0.1
_ROWS_AT_ONCE = 2000


def no_better_than_guessing(candidate: FinalModel) -> str | None:
    if not _skill(candidate).is_ruled_out:
        return None
    scores = candidate.validation.scores
    return f"it is no better than guessing: it gets {scores.accuracy:.1%} of {scores.documents:,} held-out rows right"


def not_validated(candidate: FinalModel) -> str | None:
    skill = _skill(candidate)
    if skill.is_shown or skill.is_ruled_out:
        return None
    return f"{skill.rows:,} held-out rows are too few to tell whether it is better than guessing"


def _skill(candidate: FinalModel) -> Skill:
    return Skill.of(candidate.validation.corpus.memberships, candidate.validation.guesses)


def objection(candidate: FinalModel, holdout: Judged | None, live_folder: Path) -> str | None:
    try:
        return _Comparison(live_folder).objection(candidate, holdout)
    except BundleError as error:
        return f"it cannot be compared with the live model: {error}"


class _Comparison:
    """No one test will do. Corrections are rows that the live model gets wrong, so on those anything looks better."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._live = read_stored(folder / MANIFEST_FILE, ModelManifest)
        self._seen = safetensors.numpy.load(read_checked(folder, self._live, SEEN_FILE))["documents"]

    def objection(self, candidate: FinalModel, holdout: Judged | None) -> str | None:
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

    def _by_validation(self, candidate: FinalModel) -> str | None:
        rows, live_rows = int(candidate.corpus.label_counts.sum()), sum(self._live.label_counts)
        if rows < _REMNANT * live_rows:
            advice = f"add the old rows, or pass a --holdout of {_ENOUGH_UNSEEN} new ones"
            return f"it has {rows:,} examples to the live model's {live_rows:,}; {advice}"
        validation, seen = candidate.validation, self._has_seen(candidate.validation.corpus)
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

    def _worse_on_its_rows(self, candidate: FinalModel, seen: Flags) -> str | None:
        """The live model's score was measured on these very rows."""
        what = "on the live model's own rows it validates at"
        reason = self._below_validation(candidate.validation, seen, what)
        old_rows = np.flatnonzero(self._has_seen(candidate.corpus))
        if not reason or len(old_rows) == len(candidate.corpus):
            return reason
        # Corrections were picked for contradicting these rows, and lower the score on them though not on new ones.
        # So the same recipe is validated on the old rows alone, with the labels that they have now.
        corpus, recipe = candidate.corpus.take(old_rows), candidate.trial.recipe
        splits = validation_splits(corpus, self._live.seed)[: None if candidate.fitted.settings.kind == "linear" else 1]
        trial = validate(recipe, corpus, splits, self._live.seed, lambda: None)
        alone = Judged.of(trial.held_out, trial.margins, trial.stats, candidate.decision)
        return self._below_validation(alone, np.ones(len(trial.held_out), bool), what)

    def _has_seen(self, corpus: Corpus) -> Flags:
        return np.isin(corpus.fingerprints, self._seen)

    def _worse_on(self, judged: Judged, chosen: Flags, what: str) -> str | None:
        """Both models answer the same rows."""
        if not (rows := np.flatnonzero(chosen)).size:
            return None
        corpus = judged.corpus.take(rows)
        ours = right_rows(corpus.memberships, judged.guesses[rows], corpus.multi_label)
        theirs = _live_is_right(corpus, self._folder)
        gaps = theirs.astype(int) - ours
        # Rows with wrong labels favour neither model, and so hide part of any gap.
        clear = _CLEAR_GAP * min(theirs.mean() / (self._live.validation.accuracy or 1), 1)
        if gaps.mean() > max(clear, _STANDARD_ERRORS * gaps.std() / np.sqrt(len(gaps))):
            return f"on {len(rows):,} {what} it gets {ours.mean():.1%} right, and the live model {theirs.mean():.1%}"
        return None

    def _below_validation(self, judged: Judged, chosen: Flags, what: str, gap: float = 0) -> str | None:
        """Against the live model's own validation, and on its classes only: further ones make any task harder."""
        known, multi_label = set(map(spelling_key, self._live.labels)), judged.corpus.multi_label
        columns = [at for at, label in enumerate(judged.corpus.labels) if spelling_key(label) in known]
        truth = judged.corpus.memberships[:, columns]
        if not (rows := np.flatnonzero(chosen & (multi_label | (truth.getnnz(axis=1) > 0)))).size:
            return None
        guesses = judged.guesses[:, columns] if multi_label else best_guesses(judged.probabilities[:, columns], False)
        ours, theirs = right_rows(truth[rows], guesses[rows], multi_label).mean(), self._live.validation
        pooled = np.average([ours, theirs.accuracy], weights=[len(rows), theirs.documents])
        error = np.sqrt(pooled * (1 - pooled) * (1 / len(rows) + 1 / theirs.documents))
        if theirs.accuracy - ours > max(gap, _CLEAR_GAP, _STANDARD_ERRORS * error):
            return f"{what} {ours:.1%}, and the live model validated at {theirs.accuracy:.1%}"
        return None


def _live_is_right(corpus: Corpus, folder: Path) -> Flags:
    model, spellings = load_model(folder), {spelling_key(label): label for label in corpus.labels}
    as_ours = memberships_of([(spellings[spelling_key(label)],) for label in model.labels], corpus.labels)
    multi_label, right = model.decider.settings.multi_label, []
    for rows in np.array_split(np.arange(len(corpus)), len(corpus) // _ROWS_AT_ONCE + 1):
        piece = corpus.take(rows)
        texts = without_headers(piece.texts, model.ignored_headers)
        probabilities, bags = model.predict(tokenize(texts), np.arange(len(rows)))
        decided = model.decider.decide(probabilities, bags.stats)
        guesses = guess_matrix(decided.guesses, decided.best, len(model.labels), multi_label) @ as_ours
        right.append(right_rows(piece.memberships, guesses, corpus.multi_label))
    return np.concatenate(right)
