"""One task's answers to a batch, in columns."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from schemas.events import Status
from worker.jit.types import Floats, Positions
from worker.models.decision import NO_GUESS, Decisions
from worker.models.model import Model, Prediction

STATUSES = list(Status)
OK, UNCERTAIN = STATUSES.index(Status.OK), STATUSES.index(Status.UNCERTAIN)


class Answers:
    """A row for each text. Guesses are positions in `choices`; the first `given` are labels, the rest alternatives.

    `best` is the likeliest class of the model that answered, whatever became of it.
    """

    def __init__(self, choices: list[tuple[Model, str]], count: int, explain: bool = False) -> None:
        self.choices = choices
        self.statuses: Positions = np.full(count, STATUSES.index(Status.NO_TEXT))
        self.best: Positions = np.full(count, NO_GUESS)
        self.guesses: Positions = np.full((count, 1), NO_GUESS)
        self.scores: Floats = np.zeros((count, 1), np.float32)
        self.given: Positions = np.zeros(count, np.int64)
        self.words: Positions = np.zeros(count, np.int64)
        self.unknown_words: Positions = np.zeros(count, np.int64)
        self.explanations: NDArray[np.object_] | None = np.empty((count, 1), object) if explain else None

    @classmethod
    def joined(cls, parts: Sequence["Answers"], rows: Sequence[int]) -> "Answers":
        """Some rows of several batches, counted from the first. It makes the batches as wide as each other."""
        whole, width = cls(parts[0].choices, 0), max(part.guesses.shape[1] for part in parts)
        for part in parts:
            part._widen(width)
        for name in [name for name, column in vars(parts[0]).items() if isinstance(column, np.ndarray)]:
            setattr(whole, name, np.concatenate([getattr(part, name) for part in parts])[rows])
        return whole

    def record(
        self, rows: Positions, model: Model, first_choice: int, prediction: Prediction, decided: Decisions
    ) -> None:
        width = decided.guesses.shape[1]
        if width > self.guesses.shape[1]:
            self._widen(width)
        self.statuses[rows] = np.where(decided.ok, OK, UNCERTAIN)
        self.best[rows], self.given[rows] = decided.best + first_choice, decided.given
        self.guesses[rows, :width] = np.where(decided.guesses == NO_GUESS, NO_GUESS, decided.guesses + first_choice)
        self.scores[rows, :width] = decided.scores
        self.words[rows], self.unknown_words[rows] = prediction.bags.stats[:2]
        if self.explanations is not None and model.explainer:
            for rank, guesses in enumerate(decided.guesses.T):
                classes = model.decider.likeliest_class(prediction.probabilities, guesses)
                self.explanations[rows, rank] = model.explainer.explain(prediction.bags.vectors, classes)

    def _widen(self, width: int) -> None:
        more = [(0, 0), (0, width - self.guesses.shape[1])]
        self.guesses, self.scores = np.pad(self.guesses, more, constant_values=NO_GUESS), np.pad(self.scores, more)
        if self.explanations is not None:
            self.explanations = np.pad(self.explanations, more)

    def best_guesses(self) -> list[str | None]:
        names: NDArray[np.object_] = np.array([*(name for _, name in self.choices), None], object)
        return list(names[self.best].tolist())
