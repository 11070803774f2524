"""Scores a task's live bundles on labelled documents, through the worker's own classifier."""

from collections import Counter
from itertools import chain
from pathlib import Path
from statistics import mean

from pydantic import BaseModel

from schemas.errors import TriagemError
from schemas.events import Status
from schemas.training import EvaluationSettings
from trainer.examples import Note, read_examples
from trainer.files.columns import spelling_key
from worker.bundles.live import LiveBundles
from worker.models.classifier import STATUSES


class ClassScores(BaseModel):
    precision: float
    recall: float
    f1: float
    documents: int


class Evaluation(BaseModel):
    """Every labelled document counts, by its best guess. One with no guess is wrong."""

    documents: int
    accuracy: float
    macro_f1: float
    micro_f1: float
    coverage: float
    languages: dict[str, int]
    statuses: dict[str, int]
    classes: dict[str, ClassScores]


def evaluate(data: Path, settings: EvaluationSettings, note: Note) -> Evaluation:
    classifier = LiveBundles(settings.bundles, [settings.task]).classifier
    if settings.language not in (None, *classifier.tasks[settings.task]):
        raise TriagemError(f"the task {settings.task!r} has no live model for the language {settings.language!r}")
    examples = read_examples([data], settings, note)
    stated = [settings.language] * len(examples.texts) if settings.language else examples.languages
    verdicts = classifier.classify(examples.texts, stated)
    answers = verdicts.answers[settings.task]

    due = Counter(chain.from_iterable(examples.labels))
    as_in_the_data = {spelling_key(label): label for label in due}
    spellings = {name: as_in_the_data.get(spelling_key(name), name) for _, name in answers.choices}
    guesses = [guess and spellings[guess] for guess in answers.best_guesses()]
    given = Counter(filter(None, guesses))
    right = Counter(guess for guess, labels in zip(guesses, examples.labels, strict=True) if guess in labels)
    classes = {
        name: ClassScores(
            precision=right[name] / (given[name] or 1),
            recall=right[name] / (due[name] or 1),
            f1=2 * right[name] / (given[name] + due[name]),
            documents=due[name],
        )
        for name in sorted(due | given)
    }
    statuses = Counter(STATUSES[status].value for status in answers.statuses.tolist())
    return Evaluation(
        documents=len(guesses),
        accuracy=right.total() / len(guesses),
        macro_f1=mean(scores.f1 for scores in classes.values()),
        micro_f1=2 * right.total() / (len(guesses) + due.total()),
        coverage=statuses[Status.OK] / len(guesses),
        languages=dict(Counter(classifier.detector.codes[at] for at in verdicts.languages.tolist()).most_common()),
        statuses=dict(statuses.most_common()),
        classes=classes,
    )
