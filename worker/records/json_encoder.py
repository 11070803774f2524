"""Labels to JSON events. What does not depend on the document is encoded once, and the pieces are joined."""

import io
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import numpy as np
import orjson

from schemas.events import SCHEMA_VERSION
from worker.jit.types import Floats, Objects
from worker.models.answers import STATUSES, UNCERTAIN, Answers
from worker.models.classifier import Classification, Classifier
from worker.models.decision import NO_GUESS, REASONS
from worker.records.copying import Copier
from worker.records.documents import Documents
from worker.records.record import Record, columns, runs

_STEPS = 10_000


def _pieces(parts: Iterable[bytes]) -> Objects:
    return np.array(list(parts), object)


# Not from orjson, whose every result keeps a buffer of kilobytes. The last is for no score at all.
_FRACTIONS = _pieces([*(b"%r" % (step / _STEPS) for step in range(_STEPS + 1)), b""])
_ALTERNATIVES = b'],"alternatives":['
_OPENING = b'{"schema_version":%d,"id":' % SCHEMA_VERSION


def _fractions(scores: Floats, shown: Any = True) -> Objects:
    fractions: Objects = _FRACTIONS[np.where(shown, np.rint(scores * _STEPS).astype(np.int64), -1)]
    return fractions


def _each_as_json(values: Sequence[str | int]) -> list[bytes]:
    """In one call. JSON has no line break of its own."""
    return orjson.dumps(values, option=orjson.OPT_INDENT_2)[4:-2].split(b",\n  ")


class _AnswerEncoder:
    """Each table has a last entry for `NO_GUESS`."""

    def __init__(self, classifier: Classifier, task: str, before: bytes) -> None:
        choices, opening = classifier.choices[task], b'%b%b:{"status":' % (before, orjson.dumps(task))
        names = [b'{"name":%b,"score":' % orjson.dumps(name) for _, name in choices]
        starts = [b'%b"%b","labels":[' % (opening, status.encode()) for status in STATUSES]
        starts += [b'%b"uncertain","reason":"%b","labels":[' % (opening, reason.encode()) for reason in REASONS]
        versions = [*(orjson.dumps(model.version) for model, _ in choices), b"null"]
        # By status (those with a reason come last), and by whether the first guess is an alternative.
        self._firsts = np.array(
            [
                [[*(start + joint + name for name in names), start] for joint in (b"", _ALTERNATIVES)]
                for start in starts
            ],
            object,
        )
        # By whether the guess is the first alternative.
        self._laters = np.array(
            [[*(b"}" + joint + name for name in names), b""] for joint in (b",", _ALTERNATIVES)], object
        )
        # By whether there is a guess to close.
        self._endings = np.array(
            [[b'%b],"model":%b}' % (end, version) for version in versions] for end in (b"", b"}")], object
        )

    def pieces(self, answers: Answers) -> Iterator[Objects]:
        statuses = np.where(answers.statuses == UNCERTAIN, len(STATUSES) + answers.reasons, answers.statuses)
        for rank, guesses in enumerate(answers.guesses.T):
            shown, turning = guesses != NO_GUESS, (answers.given == rank).view(np.uint8)
            yield self._laters[turning, guesses] if rank else self._firsts[statuses, turning, guesses]
            yield _fractions(answers.scores[:, rank], shown)
            if answers.explanations is not None:
                words = zip(shown.tolist(), answers.explanations[:, rank].tolist(), strict=True)
                yield _pieces(
                    b',"words":%b' % orjson.dumps([*filter(None, terms)]) if on else b"" for on, terms in words
                )
        yield self._endings[(answers.guesses[:, 0] != NO_GUESS).view(np.uint8), answers.best]


class _Tables:
    """The pieces that depend only on the classifier."""

    def __init__(self, classifier: Classifier) -> None:
        self.classifier = classifier
        self.languages = _pieces(
            b',"language":{"code":"%b","confidence":' % code.encode() for code in classifier.detector.codes
        )
        self.tasks = {
            task: _AnswerEncoder(classifier, task, b"," if number else b'},"tasks":{')
            for number, task in enumerate(classifier.tasks)
        }


class JsonEncoder:
    def __init__(self, copier: Copier | None = None) -> None:
        self._copier = copier
        self._tables: _Tables | None = None

    def encode(self, documents: Documents, records: Sequence[Record], classification: Classification) -> list[bytes]:
        if not records:
            return []
        if (tables := self._tables) is None or tables.classifier is not classification.classifier:
            tables = self._tables = _Tables(classification.classifier)
        batch = columns(records, Record)
        pieces: list[Any] = [_each_as_json(documents.ids), tables.languages[classification.languages]]
        pieces.append(_fractions(classification.confidences))
        for task, encoder in tables.tasks.items():
            pieces += encoder.pieces(classification.answers[task])
        events = _join([*pieces, _sources(records), _each_as_json(batch.offset), *_timestamps(batch.timestamp)])
        if not self._copier:
            return events
        copies = map(self._copier.copy, documents.fields, batch.value, strict=True)
        return [b'%b,"document":%b}' % (event[:-1], copy) for event, copy in zip(events, copies, strict=True)]


def _join(pieces: Sequence[Any]) -> list[bytes]:
    """All the batch's columns of pieces are joined at once, with a line break after each event, and then cut apart."""
    joined = [b"}}\n" + _OPENING] * (len(pieces[0]) * (len(pieces) + 1))
    for place, column in enumerate(pieces, 1):
        joined[place :: len(pieces) + 1] = column if isinstance(column, list) else column.tolist()
    joined[0] = _OPENING
    joined.append(b"}}")
    # As `split` would, which tests a byte at a time and takes three times as long.
    return list(map(bytes.rstrip, io.BytesIO(b"".join(joined))))


def _sources(records: Sequence[Record]) -> list[bytes]:
    pieces = []
    for (topic, partition), start, stop in runs(records):
        pieces += [b'},"source":{"topic":%b,"partition":%d,"offset":' % (orjson.dumps(topic), partition)] * (
            stop - start
        )
    return pieces


def _timestamps(times: Sequence[int]) -> list[list[bytes]]:
    """The columns of pieces: none for a file's lines, which have no time."""
    if min(times) >= 0:
        return [[b',"timestamp":'] * len(times), _each_as_json(times)]
    return [[b',"timestamp":%d' % time if time >= 0 else b"" for time in times]] if max(times) >= 0 else []
