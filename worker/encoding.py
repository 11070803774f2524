"""Verdicts to events. Whatever does not depend on the document is turned into JSON once, and the pieces are joined."""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
import orjson
from numpy.typing import NDArray

from schemas.events import SCHEMA_VERSION
from worker.compiled import Floats
from worker.models.classifier import NO_GUESS, OK, STATUSES, UNCERTAIN, Answers, Classifier, Verdicts
from worker.records import Record

Pieces = NDArray[np.object_]

_STEPS = 10_000


def _pieces(parts: Iterable[bytes]) -> Pieces:
    return np.array(list(parts), object)


# Not from orjson, whose every result keeps a buffer of kilobytes.
_FRACTIONS = _pieces(b"%r" % (step / _STEPS) for step in range(_STEPS + 1))
_UNANSWERED = _pieces(orjson.dumps({"status": status, "labels": [], "model": None}) for status in STATUSES)


def _fractions(scores: Floats) -> Pieces:
    fractions: Pieces = _FRACTIONS[np.rint(scores * _STEPS).astype(np.int64)]
    return fractions


class _AnswerEncoder:
    def __init__(self, classifier: Classifier, task: str) -> None:
        choices = classifier.choices[task]
        self._names = _pieces(b'{"name":%b,"score":' % orjson.dumps(name) for _, name in choices)
        self._labelled = b'{"status":"ok","labels":[' + self._names
        self._endings = _pieces(b'}],"model":%b}' % orjson.dumps(model.version) for model, _ in choices)

    def encode(self, answers: Answers) -> list[bytes]:
        best, scores = answers.guesses[:, 0], _fractions(answers.scores)
        encoded = self._labelled[best] + scores[:, 0]
        if (doubtful := answers.statuses == UNCERTAIN).any():
            opening = b'{"status":"uncertain","labels":[],"alternatives":['
            encoded[doubtful] = opening + self._names[best[doubtful]] + scores[doubtful, 0]
        for rank in range(1, scores.shape[1]):
            rows = np.flatnonzero(answers.guesses[:, rank] != NO_GUESS)
            starts_list = (answers.statuses[rows] == OK) & (rank == 1)
            joints = _pieces([b"},", b'}],"alternatives":['])[starts_list.astype(np.int64)]
            encoded[rows] += joints + self._names[answers.guesses[rows, rank]] + scores[rows, rank]
        return list(np.where(best == NO_GUESS, _UNANSWERED[answers.statuses], encoded + self._endings[best]).tolist())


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
