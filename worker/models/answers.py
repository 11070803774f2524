"""One task's answers to a batch, from the models of all languages, in columns."""

from collections.abc import Sequence

import numpy as np

from schemas.events import Status
from worker.jit.types import Floats, Objects, Positions
from worker.models.decision import NO_GUESS, Predictions
from worker.models.explaining import MOST_WORDS
from worker.models.model import Model

STATUSES = list(Status)
OK, UNCERTAIN = STATUSES.index(Status.OK), STATUSES.index(Status.UNCERTAIN)


class Answers:
    """A row for each text. Guesses are positions in `choices`; the first `given` are labels, the rest alternatives.

    `best` is the likeliest class of the model that answered, whatever became of it. `reasons` are positions in
    `REASONS`, for the texts that are `uncertain`.
    """

    def __init__(self, choices: list[tuple[Model, str]], count: int, explain: bool = False) -> None:
        self.choices = choices
        self.statuses: Positions = np.full(count, STATUSES.index(Status.NO_TEXT))
        self.reasons: Positions = np.zeros(count, np.int64)
        self.best: Positions = np.full(count, NO_GUESS)
        self.guesses: Positions = np.full((count, 1), NO_GUESS)
        self.scores: Floats = np.zeros((count, 1), np.float32)
        self.given: Positions = np.zeros(count, np.int64)
        self.words: Positions = np.zeros(count, np.int64)
        self.unknown_words: Positions = np.zeros(count, np.int64)
        self.explanations: Objects | None = np.full((count, 1, MOST_WORDS), "", object) if explain else None

    @classmethod
    def joined(cls, parts: Sequence[Answers], rows: Sequence[int] | slice) -> Answers:
        """Some rows of several batches, counted from the first. It makes the batches as wide as each other."""
        whole, width = cls(parts[0].choices, 0), max(part.guesses.shape[1] for part in parts)
        for part in parts:
            part._widen(width)
        for name in [name for name, column in vars(parts[0]).items() if isinstance(column, np.ndarray)]:
            setattr(whole, name, np.concatenate([getattr(part, name) for part in parts])[rows])
        return whole

    def record(self, rows: Positions, predictions: Predictions, first_choice: int) -> None:
        """`first_choice` is where the labels of the model that made the predictions start in `choices`."""
        guesses, width = predictions.guesses, predictions.guesses.shape[1]
        if width > self.guesses.shape[1]:
            self._widen(width)
        self.statuses[rows], self.reasons[rows] = np.where(predictions.ok, OK, UNCERTAIN), predictions.reasons
        self.best[rows], self.given[rows] = predictions.best + first_choice, predictions.given
        self.guesses[rows, :width] = np.where(guesses == NO_GUESS, NO_GUESS, guesses + first_choice)
        self.scores[rows, :width] = predictions.scores
        self.words[rows], self.unknown_words[rows] = predictions.stats.words, predictions.stats.unknown_words
        if self.explanations is not None:
            self.explanations[rows, :width] = predictions.explanations

    def _widen(self, width: int) -> None:
        more = [(0, 0), (0, width - self.guesses.shape[1])]
        self.guesses, self.scores = np.pad(self.guesses, more, constant_values=NO_GUESS), np.pad(self.scores, more)
        if self.explanations is not None:
            self.explanations = np.pad(self.explanations, [*more, (0, 0)], constant_values="")
