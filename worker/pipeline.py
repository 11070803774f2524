"""Records to labelled events: decode, classify, encode. Every command that labels goes through here."""

import time
import traceback
from collections.abc import Sequence
from dataclasses import dataclass

import orjson

from schemas.errors import TriagemError
from schemas.events import ErrorCode
from schemas.settings import LabellingSettings
from worker.copying import Copier
from worker.decoding import DocumentReader
from worker.encoding import EventEncoder, with_document
from worker.models.classifier import Classifier, Verdicts
from worker.records import BadRecordError, Record, columns, without

# A document's id and its event as JSON; or why the record is no document; or None for a tombstone.
Outcome = tuple[str, bytes] | BadRecordError | None

# If more than this many records of a batch fail, and most of it, then the fault is not theirs.
_FEW_FAILURES = 3


@dataclass(frozen=True)
class Pass:
    """What went through the classifier together, for the metrics and the shadow. A batch is seldom more than one."""

    texts: Sequence[str]
    stated: Sequence[str | None]
    verdicts: Verdicts
    seconds: dict[str, float]


class Pipeline:
    def __init__(self, settings: LabellingSettings, plain_text: bool = False) -> None:
        self._settings = settings
        self._plain_text = plain_text
        self._reader = DocumentReader(settings, plain_text)
        self._copier = Copier(settings) if settings.copy_field or settings.copy_document else None
        self._encoder: EventEncoder | None = None

    def label(
        self, records: Sequence[Record], classifier: Classifier, passes: list[Pass] | None = None
    ) -> list[Outcome]:
        """One outcome for each record, in order. Each pass that succeeds is added to `passes`."""
        passes = [] if passes is None else passes
        if self._settings.assume_language not in (None, *classifier.detector.codes):
            raise TriagemError(f"--assume-language {self._settings.assume_language} is not a known language")
        try:
            return self._label_together(records, classifier, passes)
        except Exception:  # No record may take its batch down, whatever it sets off.
            _require_working(classifier)
        outcomes = self._label_apart(records, classifier, passes)
        failures = [o for o in outcomes if isinstance(o, BadRecordError) and o.code == ErrorCode.UNPROCESSABLE]
        if len(failures) > max(_FEW_FAILURES, len(records) // 2):
            raise TriagemError(f"most records of a batch cannot be labelled, so they are not at fault: {failures[0]}")
        return outcomes

    def warm_up(self, classifier: Classifier) -> None:
        """Loads, or compiles, the code that the bundles' probes do not reach."""
        value = orjson.dumps({self._settings.text_field[0]: "The first record should not wait."})
        self._reader.read([Record("topic", 0, 0, value)])
        _require_working(classifier)

    def _label_apart(self, records: Sequence[Record], classifier: Classifier, passes: list[Pass]) -> list[Outcome]:
        try:
            return self._label_together(records, classifier, passes)
        except MemoryError:
            raise
        except Exception as error:
            if len(records) == 1:
                return [BadRecordError(ErrorCode.UNPROCESSABLE, f"labelling raised {_describe(error)}")]
        middle = len(records) // 2
        halves = records[:middle], records[middle:]
        return [outcome for half in halves for outcome in self._label_apart(half, classifier, passes)]

    def _label_together(self, records: Sequence[Record], classifier: Classifier, passes: list[Pass]) -> list[Outcome]:
        started = time.perf_counter()
        ids, texts, documents, others = self._reader.read(records, bool(self._copier or self._settings.language_field))
        if self._encoder is None or self._encoder.classifier is not classifier:
            self._encoder = EventEncoder(classifier)
        stated = list(map(self._reader.language, documents)) if self._settings.language_field else []
        decoded = time.perf_counter()
        verdicts = classifier.classify(texts, stated, self._settings.assume_language)
        classified = time.perf_counter()
        sources = without(records, others)
        events = self._encoder.encode(ids, sources, verdicts)
        if self._copier:
            values = [None] * len(ids) if self._plain_text else columns(sources, Record).value
            events = list(map(with_document, events, map(self._copier.copy, documents, values)))
        outcomes: list[Outcome] = list(zip(ids, events, strict=True))
        for position, outcome in others.items():
            outcomes.insert(position, outcome)
        seconds = {"decode": decoded - started, "classify": classified - decoded}
        passes.append(Pass(texts, stated, verdicts, seconds | {"encode": time.perf_counter() - classified}))
        return outcomes


def _require_working(classifier: Classifier) -> None:
    for language in {language for models in classifier.tasks.values() for language in models}:
        try:
            verdicts = classifier.classify(["a plain text"], [language])
            EventEncoder(classifier).encode(["id"], [Record("topic", 0, 0, None)], verdicts)
        except Exception as error:
            raise TriagemError(f"the bundles for {language} fail on any text: {_describe(error)}") from None


def _describe(error: Exception) -> str:
    """Without its message, which may quote the document."""
    place = traceback.extract_tb(error.__traceback__)[-1]
    return f"{type(error).__name__} in {place.name}, line {place.lineno}"
