"""Texts to answers: tokenize once, tell the language, and ask each task's model for that language."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from schemas.events import Status
from worker.compiled import Positions
from worker.models.language import UNDETERMINED, Detections, LanguageDetector
from worker.models.model import Model
from worker.text.tokens import Tokens, tokenize_in_runs

# The shape of `schemas.events.Answer`. Equal answers may be one shared dict.
Answer = dict[str, Any]

_ALWAYS_SERVED = frozenset({"pt", "en"})
_OK = Status.OK.value
_DECIMALS = 4


@dataclass(frozen=True)
class Verdicts:
    """Columns with an entry for each text."""

    languages: list[str]
    confidences: list[float]
    answers: dict[str, list[Answer]]


@dataclass(frozen=True)
class Classifier:
    """Never changed: a new bundle makes a new classifier, so whoever holds one cannot mix versions."""

    detector: LanguageDetector
    tasks: Mapping[str, Mapping[str, Model]]
    alternatives: int = 0

    def classify(self, texts: Sequence[str], language: str | None = None) -> Verdicts:
        """Answer every task for each text. `language` replaces detection."""
        verdicts = Verdicts([], [], {task: [] for task in self.tasks})
        for _, tokens in tokenize_in_runs(texts):
            found = self._detect(tokens, language)
            verdicts.languages.extend([self.detector.codes[position] for position in found.languages.tolist()])
            verdicts.confidences.extend(_rounded(found.confidences))
            routes = {
                self.detector.codes[position]: np.flatnonzero((found.languages == position) & (found.words > 0))
                for position in set(found.languages.tolist())
            }
            for task, models in self.tasks.items():
                verdicts.answers[task].extend(self._answer_task(models, tokens, routes))
        return verdicts

    def _detect(self, tokens: Tokens, language: str | None) -> Detections:
        found = self.detector.detect(tokens)
        if language is not None:
            found.languages[:] = self.detector.codes.index(language)
            found.confidences[:] = 1
        return found

    def _answer_task(self, models: Mapping[str, Model], tokens: Tokens, routes: dict[str, Positions]) -> list[Answer]:
        answers = np.full(len(tokens), _unanswered(Status.NO_TEXT), object)
        for language, documents in routes.items():
            if language in models:
                answers[documents] = self._ask(models[language], tokens, documents)
            else:
                answers[documents] = _unanswered(self._why_no_model(language))
        return list(answers.tolist())

    def _why_no_model(self, language: str) -> Status:
        if language == UNDETERMINED:
            return Status.UNDETERMINED_LANGUAGE
        if language in _ALWAYS_SERVED or any(language in models for models in self.tasks.values()):
            return Status.NO_MODEL
        return Status.UNSUPPORTED_LANGUAGE

    def _ask(self, model: Model, tokens: Tokens, documents: Positions) -> list[Answer]:
        probabilities, has_evidence = model.predict(tokens, documents)
        names, version = model.labels, model.version
        answers: list[Answer] = [
            {"status": _OK, "labels": [{"name": names[best], "score": score}], "model": version}
            for best, score in zip(probabilities.argmax(1).tolist(), _rounded(probabilities.max(1)), strict=True)
        ]
        if self.alternatives:
            runners_up = np.argsort(-probabilities, axis=1, kind="stable")[:, 1 : self.alternatives + 1]
            scores = _rounded(np.take_along_axis(probabilities, runners_up, axis=1))
            for answer, labels, own in zip(answers, runners_up.tolist(), scores, strict=True):
                answer["alternatives"] = [{"name": names[n], "score": s} for n, s in zip(labels, own, strict=True)]
        for row in np.flatnonzero(~has_evidence).tolist():
            guesses = answers[row]["labels"] + answers[row].get("alternatives", [])
            answers[row] |= {"status": Status.UNCERTAIN.value, "labels": [], "alternatives": guesses}
        return answers


def best_guess(answer: Answer) -> str | None:
    guesses = answer["labels"] or answer.get("alternatives")
    return guesses[0]["name"] if guesses else None


def _unanswered(status: Status) -> Answer:
    return {"status": status.value, "labels": [], "model": None}


def _rounded(scores: NDArray[np.floating]) -> list[Any]:
    return list(scores.astype(np.float64).round(_DECIMALS).tolist())
