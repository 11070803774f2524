"""Records to labelled events: decode, classify, encode. Every command that labels goes through here."""

import time
import traceback
from collections.abc import Sequence
from dataclasses import dataclass

import orjson

from schemas.errors import TriagemError
from schemas.events import ErrorCode
from schemas.settings import LabellingSettings
from worker.models.classifier import Classification, Classifier
from worker.records.copying import Copier
from worker.records.json_decoder import DocumentReader
from worker.records.json_encoder import EventEncoder, with_document
from worker.records.record import BadRecordError, Record, columns, without

# A document's id and its event as JSON; or why the record is no document; or None for a tombstone.
Outcome = tuple[str, bytes] | BadRecordError | None

# Ordinary documents. If these fail too, the fault is ours and not a record's.
_CONTROL_TEXTS = [
    "<p>O governo não gostou do resultado: a inflação subiu, e o time perdeu o jogo.</p>",
    "The government didn't like the report, and the team lost its first game of the year.",
]


@dataclass(frozen=True)
class Pass:
    """What went through the classifier together, for the metrics and the shadow. A batch is seldom more than one."""

    texts: Sequence[str]
    stated: Sequence[str | None]
    classification: Classification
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
        self._require_known_language(classifier)
        try:
            return self._label_together(records, classifier, passes)
        except Exception:  # No record may take its batch down, whatever it sets off.
            self._require_working(classifier)
        outcomes = self._label_apart(records, classifier, passes)
        self._require_working(classifier)  # One record may have broken it for the rest.
        return outcomes

    def warm_up(self, classifier: Classifier) -> None:
        """Loads, or compiles, the code that the bundles' probes do not reach."""
        self._require_known_language(classifier)
        self._require_working(classifier)

    def _require_known_language(self, classifier: Classifier) -> None:
        if self._settings.assume_language not in (None, *classifier.detector.codes):
            raise TriagemError(f"--assume-language {self._settings.assume_language} is not a known language")

    def _require_working(self, classifier: Classifier) -> None:
        """Control documents take the whole path that records do, and then go to every model."""
        settings = self._settings
        values = (
            text.encode() if self._plain_text else orjson.dumps({settings.id_field: "id", settings.text_field[0]: text})
            for text in _CONTROL_TEXTS
        )
        records = [Record("topic", 0, offset, value, timestamp=1) for offset, value in enumerate(values)]
        try:
            self._label_together(records, classifier, [])
            for language in {language for models in classifier.tasks.values() for language in models}:
                classification = classifier.classify(_CONTROL_TEXTS, [language] * len(records))
                self._encoder_for(classifier).encode(["id"] * len(records), records, classification)
        except Exception as error:
            raise TriagemError(f"labelling fails on any text: {_describe(error)}") from None

    def _encoder_for(self, classifier: Classifier) -> EventEncoder:
        if self._encoder is None or self._encoder.classifier is not classifier:
            self._encoder = EventEncoder(classifier)
        return self._encoder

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
        stated = list(map(self._reader.language, documents)) if self._settings.language_field else []
        decoded = time.perf_counter()
        classification = classifier.classify(texts, stated, self._settings.assume_language)
        classified = time.perf_counter()
        sources = without(records, others)
        events = self._encoder_for(classifier).encode(ids, sources, classification)
        if self._copier:
            values = [None] * len(ids) if self._plain_text else columns(sources, Record).value
            events = list(map(with_document, events, map(self._copier.copy, documents, values)))
        outcomes: list[Outcome] = list(zip(ids, events, strict=True))
        for position, outcome in others.items():
            outcomes.insert(position, outcome)
        seconds = {"decode": decoded - started, "classify": classified - decoded}
        passes.append(Pass(texts, stated, classification, seconds | {"encode": time.perf_counter() - classified}))
        return outcomes


def _describe(error: Exception) -> str:
    """Without its message, which may quote the document."""
    place = traceback.extract_tb(error.__traceback__)[-1]
    return f"{type(error).__name__} in {place.name}, line {place.lineno}"
