"""Verdicts to events. Whatever does not depend on the document is turned into JSON once, and the pieces are joined."""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
import orjson
from numpy.typing import NDArray

from schemas.events import SCHEMA_VERSION
from worker.compiled import Floats
from worker.models.answers import OK, STATUSES, Answers
from worker.models.classifier import Classifier, Verdicts
from worker.models.decision import NO_GUESS
from worker.records import Record

Pieces = NDArray[np.object_]

_STEPS = 10_000


def _pieces(parts: Iterable[bytes]) -> Pieces:
    return np.array(list(parts), object)


# Not from orjson, whose every result keeps a buffer of kilobytes.
_FRACTIONS = _pieces(b"%r" % (step / _STEPS) for step in range(_STEPS + 1))
_UNANSWERED = _pieces(orjson.dumps({"status": status, "labels": [], "model": None}) for status in STATUSES)
_OPENINGS = _pieces([b'{"status":"uncertain","labels":[', b'{"status":"ok","labels":['])
_JOINTS = _pieces([b"", b",", b'],"alternatives":['])


def _fractions(scores: Floats) -> Pieces:
    fractions: Pieces = _FRACTIONS[np.rint(scores * _STEPS).astype(np.int64)]
    return fractions


class _AnswerEncoder:
    def __init__(self, classifier: Classifier, task: str) -> None:
        choices = classifier.choices[task]
        self._names = _pieces(b'{"name":%b,"score":' % orjson.dumps(name) for _, name in choices)
        self._endings = _pieces(b'],"model":%b}' % orjson.dumps(model.version) for model, _ in choices)

    def encode(self, answers: Answers) -> list[bytes]:
        encoded = _OPENINGS[(answers.statuses == OK).astype(np.int64)]
        for rank, guesses in enumerate(answers.guesses.T):
            rows = np.flatnonzero(guesses != NO_GUESS)
            joints = _JOINTS[np.where(answers.given[rows] == rank, 2, rank > 0)]
            labels = joints + self._names[guesses[rows]] + _fractions(answers.scores[rows, rank])
            if answers.explanations is not None:
                labels += b',"words":' + answers.explanations[rows, rank]
            encoded[rows] += labels + b"}"
        answered = encoded + self._endings[answers.best]
        return list(np.where(answers.best == NO_GUESS, _UNANSWERED[answers.statuses], answered).tolist())


class EventEncoder:
    def __init__(self, classifier: Classifier) -> None:
        self.classifier = classifier
        self._codes = _pieces(map(orjson.dumps, classifier.detector.codes))
        self._tasks = {task: _AnswerEncoder(classifier, task) for task in classifier.tasks}
        tasks = b",".join(orjson.dumps(task).replace(b"%", b"%%") + b":%b" for task in classifier.tasks)
        self._template = (
            b'{"schema_version":%d,' % SCHEMA_VERSION
            + b'"id":%b,"language":{"code":%b,"confidence":%b},"tasks":{'
            + tasks
            + b'},"source":{"topic":%b,"partition":%d,"offset":%d}}'
        )

    def encode(self, ids: Sequence[str], records: Sequence[Record], verdicts: Verdicts) -> list[bytes]:
        if not records:
            return []
        topics, partitions, offsets, *_ = zip(*records, strict=True)
        quoted = {topic: orjson.dumps(topic) for topic in set(topics)}
        columns: list[Iterable[Any]] = [
            map(orjson.dumps, ids),
            self._codes[verdicts.languages].tolist(),
            _fractions(verdicts.confidences).tolist(),
            *(encoder.encode(verdicts.answers[task]) for task, encoder in self._tasks.items()),
            map(quoted.get, topics),
            partitions,
            offsets,
        ]
        return list(map(self._template.__mod__, zip(*columns, strict=True)))


def with_document(event: bytes, document: bytes) -> bytes:
    return b'%b,"document":%b}' % (event[:-1], document)
