"""Texts to answers: tokenize once, tell the language, and ask each task's model for that language."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from schemas.events import Status
from worker.jit.types import Floats, Positions
from worker.models.answers import STATUSES, Answers
from worker.models.language import DEFAULT_LANGUAGES, UNDETERMINED, LanguageDetector
from worker.models.model import Model
from worker.text.headers import without_headers
from worker.text.tokens import Tokens, tokenize, tokenize_in_runs


@dataclass(frozen=True)
class Classification:
    """For each text: its language, as a position in the detector's `codes`, and an answer to each task."""

    classifier: Classifier
    languages: Positions
    confidences: Floats
    answers: dict[str, Answers]

    @classmethod
    def joined(cls, parts: Sequence[Classification], rows: Sequence[int] | slice = slice(None)) -> Classification:
        """Some rows of several batches that one classifier answered, counted from the first."""
        return cls(
            parts[0].classifier,
            np.concatenate([part.languages for part in parts])[rows],
            np.concatenate([part.confidences for part in parts])[rows],
            {task: Answers.joined([part.answers[task] for part in parts], rows) for task in parts[0].answers},
        )


@dataclass(frozen=True)
class Classifier:
    """Never changed, so threads may share it. A new bundle makes a new classifier, so no batch mixes versions."""

    detector: LanguageDetector
    tasks: Mapping[str, Mapping[str, Model]]
    alternatives: int = 0
    explain: bool = False

    @cached_property
    def choices(self) -> dict[str, list[tuple[Model, str]]]:
        """For each task, every label, and every parent of one, of every language's model."""
        return {
            task: [(model, label) for model in models.values() for label in model.decider.names]
            for task, models in self.tasks.items()
        }

    def classify(
        self, texts: Sequence[str], stated: Sequence[str | None] = (), assumed: str | None = None
    ) -> Classification:
        """Answer every task for each text. A text's `stated` language replaces detection; `assumed` fills its gaps."""
        count, codes = len(texts), self.detector.codes
        answers = {task: Answers(self.choices[task], count, self.explain) for task in self.tasks}
        classification = Classification(self, np.empty(count, np.int64), np.empty(count, np.float32), answers)
        for run, tokens in tokenize_in_runs(texts, len(self.tasks)):
            languages, confidences, words = self.detector.detect(tokens, stated[run])
            if assumed:
                languages[(languages == codes.index(UNDETERMINED)) & (words > 0)] = codes.index(assumed)
            classification.languages[run], classification.confidences[run] = languages, confidences
            for found in set(languages[words > 0].tolist()):
                documents = np.flatnonzero((languages == found) & (words > 0))
                for task in self.tasks:
                    self._answer(task, codes[found], texts, tokens, documents, answers[task], documents + run.start)
        return classification

    def _answer(
        self,
        task: str,
        language: str,
        texts: Sequence[str],
        tokens: Tokens,
        documents: Positions,
        answers: Answers,
        rows: Positions,
    ) -> None:
        """`documents` are positions in `tokens`, and `rows` in `texts` and `answers`."""
        models = self.tasks[task]
        if not (model := models.get(language)):
            answers.statuses[rows] = STATUSES.index(self._why_no_model(language))
            return
        if model.ignored_headers:
            tokens = tokenize(without_headers(map(texts.__getitem__, rows.tolist()), model.ignored_headers))
            documents = np.arange(len(rows))
        earlier_models = list(models.values())[: list(models).index(language)]
        first_choice = sum(len(earlier.decider.names) for earlier in earlier_models)
        answers.record(rows, model.predict(tokens, documents, self.alternatives), first_choice)

    def _why_no_model(self, language: str) -> Status:
        if language == UNDETERMINED:
            return Status.UNDETERMINED_LANGUAGE
        if language in DEFAULT_LANGUAGES or any(language in models for models in self.tasks.values()):
            return Status.NO_MODEL
        return Status.UNSUPPORTED_LANGUAGE
