"""Texts to answers: tokenize once, tell the language, and ask each task's model for that language."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from schemas.events import Status
from worker.compiled import Floats, Positions
from worker.models.language import DEFAULT_LANGUAGES, UNDETERMINED, LanguageDetector
from worker.models.model import Model
from worker.text.tokens import Tokens, tokenize_in_runs

STATUSES = list(Status)
OK, UNCERTAIN = STATUSES.index(Status.OK), STATUSES.index(Status.UNCERTAIN)
NO_GUESS = -1


@dataclass(frozen=True)
class Answers:
    """One task's answers, with a row for each text. Guesses come best first, and are positions in `choices`."""

    choices: list[tuple[Model, str]]
    statuses: Positions
    guesses: Positions
    scores: Floats

    def best_guesses(self) -> list[str | None]:
        names: NDArray[np.object_] = np.array([*(name for _, name in self.choices), None], object)
        return list(names[self.guesses[:, 0]].tolist())


@dataclass(frozen=True)
class Verdicts:
    """For each text: its language, as a position in the detector's `codes`, and an answer to each task."""

    languages: Positions
    confidences: Floats
    answers: dict[str, Answers]


@dataclass(frozen=True)
class Classifier:
    """Never changed: a new bundle makes a new classifier, so whoever holds one cannot mix versions."""

    detector: LanguageDetector
    tasks: Mapping[str, Mapping[str, Model]]
    alternatives: int = 0

    @cached_property
    def choices(self) -> dict[str, list[tuple[Model, str]]]:
        """For each task, every label of every language's model."""
        return {
            task: [(model, label) for model in models.values() for label in model.labels]
            for task, models in self.tasks.items()
        }

    def classify(self, texts: Sequence[str], stated: Sequence[str | None] = (), assumed: str | None = None) -> Verdicts:
        """Answer every task for each text. A text's `stated` language replaces detection; `assumed` fills its gaps."""
        count, codes = len(texts), self.detector.codes
        answers = {task: self._unanswered(task, count) for task in self.tasks}
        verdicts = Verdicts(np.empty(count, np.int64), np.empty(count, np.float32), answers)
        for run, tokens in tokenize_in_runs(texts):
            languages, confidences, words = self.detector.detect(tokens, stated[run])
            if assumed:
                languages[(languages == codes.index(UNDETERMINED)) & (words > 0)] = codes.index(assumed)
            verdicts.languages[run], verdicts.confidences[run] = languages, confidences
            for found in set(languages[words > 0].tolist()):
                documents = np.flatnonzero((languages == found) & (words > 0))
                for task in self.tasks:
                    self._answer(task, codes[found], tokens, documents, answers[task], documents + run.start)
        return verdicts

    def _unanswered(self, task: str, count: int) -> Answers:
        shape = count, min(1 + self.alternatives, len(self.choices[task]))
        statuses = np.full(count, STATUSES.index(Status.NO_TEXT))
        return Answers(self.choices[task], statuses, np.full(shape, NO_GUESS), np.zeros(shape, np.float32))

    def _answer(
        self, task: str, language: str, tokens: Tokens, documents: Positions, answers: Answers, rows: Positions
    ) -> None:
        models = self.tasks[task]
        if language not in models:
            answers.statuses[rows] = STATUSES.index(self._why_no_model(language))
            return
        probabilities, has_evidence = models[language].predict(tokens, documents)
        if self.alternatives:
            ranked = np.argsort(-probabilities, axis=1, kind="stable")[:, : 1 + self.alternatives]
        else:
            ranked = probabilities.argmax(axis=1, keepdims=True)
        earlier_models = list(models.values())[: list(models).index(language)]
        answers.statuses[rows] = np.where(has_evidence, OK, UNCERTAIN)
        answers.guesses[rows, : ranked.shape[1]] = ranked + sum(len(model.labels) for model in earlier_models)
        answers.scores[rows, : ranked.shape[1]] = probabilities[np.arange(len(rows))[:, None], ranked]

    def _why_no_model(self, language: str) -> Status:
        if language == UNDETERMINED:
            return Status.UNDETERMINED_LANGUAGE
        if language in DEFAULT_LANGUAGES or any(language in models for models in self.tasks.values()):
            return Status.NO_MODEL
        return Status.UNSUPPORTED_LANGUAGE
