"""Keeps a model that is clearly worse than the live one from taking its place."""

from pathlib import Path

import numpy as np
import safetensors.numpy
from numpy.typing import NDArray

from schemas.manifest import ModelManifest, Scores
from trainer.bundling import SEEN_FILE
from trainer.data.corpus import Corpus, memberships_of
from trainer.files.columns import spelling_key
from trainer.finishing import Finished, Judged
from trainer.progress import some
from trainer.scoring import guess_matrix, right_rows
from worker.bundles.loading import load_model, read_checked
from worker.bundles.volume import MANIFEST_FILE, read_stored
from worker.text.headers import without_headers
from worker.text.tokens import tokenize

_ENOUGH_UNSEEN = 100
# Clearly worse is by this much, and by more than chance would give.
_CLEAR_GAP, _STANDARD_ERRORS = 0.03, 2
# Corrections are rows that the live model gets wrong, so on a few of those anything looks better.
_SHRUNK, _REMNANT = 0.5, 0.1
_ROWS_AT_ONCE = 2000


def objection(candidate: Finished, holdout: Judged | None, live_folder: Path) -> str | None:
    live = read_stored(live_folder / MANIFEST_FILE, ModelManifest)
    kept = set(map(spelling_key, candidate.corpus.labels))
    if dropped := [label for label in live.labels if spelling_key(label) not in kept]:
        return f"it lacks labels that the live model has: {some(dropped)}"
    if holdout:
        return _worse_on(holdout, _unseen(holdout, live_folder, live), live_folder, "held-out rows")
    rows, live_rows = int(candidate.corpus.label_counts.sum()), sum(live.label_counts)
    if rows < _REMNANT * live_rows:
        return f"it has {rows:,} examples to the live model's {live_rows:,}; add the old rows, or pass --holdout"
    validation = candidate.validation
    unseen = _unseen(validation, live_folder, live)
    enough = unseen.sum() >= _ENOUGH_UNSEEN
    if enough and (reason := _worse_on(validation, unseen, live_folder, "rows that the live model never saw")):
        return reason
    return None if enough and rows >= _SHRUNK * live_rows else _validates_worse(validation.scores, live.validation)


def _unseen(judged: Judged, folder: Path, live: ModelManifest) -> NDArray[np.bool_]:
    seen = safetensors.numpy.load(read_checked(folder, live, SEEN_FILE))["documents"]
    return ~np.isin(judged.corpus.fingerprints, seen)


def _worse_on(judged: Judged, unseen: NDArray[np.bool_], folder: Path, what: str) -> str | None:
    # If the live model trained on them all, it has the advantage, and the candidate may need --force.
    rows = np.flatnonzero(unseen) if unseen.any() else np.arange(len(unseen))
    corpus = judged.corpus.take(rows)
    ours = right_rows(corpus.memberships, judged.guesses[rows], corpus.multi_label)
    theirs = _live_is_right(corpus, folder)
    gaps = theirs.astype(int) - ours
    if gaps.mean() > max(_CLEAR_GAP, _STANDARD_ERRORS * gaps.std() / np.sqrt(len(gaps))):
        return f"on {len(rows):,} {what} it gets {ours.mean():.1%} right, and the live model {theirs.mean():.1%}"
    return None


def _live_is_right(corpus: Corpus, folder: Path) -> NDArray[np.bool_]:
    model, spellings = load_model(folder), {spelling_key(label): label for label in corpus.labels}
    as_ours = memberships_of([(spellings[spelling_key(label)],) for label in model.labels], corpus.labels)
    multi_label, right = model.decider.settings.multi_label, []
    for rows in np.array_split(np.arange(len(corpus)), len(corpus) // _ROWS_AT_ONCE + 1):
        piece = corpus.take(rows)
        texts = without_headers(piece.texts, model.ignored_headers)
        probabilities, bags = model.predict(tokenize(texts), np.arange(len(rows)))
        decided = model.decider.decide(probabilities, bags.coverage)
        guesses = guess_matrix(decided.guesses, decided.best, len(model.labels), multi_label) @ as_ours
        right.append(right_rows(piece.memberships, guesses, corpus.multi_label))
    return np.concatenate(right)


def _validates_worse(ours: Scores, theirs: Scores) -> str | None:
    error = np.sqrt(sum(own.accuracy * (1 - own.accuracy) / own.documents for own in (ours, theirs)))
    if theirs.accuracy - ours.accuracy > max(_CLEAR_GAP, _STANDARD_ERRORS * error):
        return f"it validates at {ours.accuracy:.1%}, and the live model did at {theirs.accuracy:.1%}"
    return None
