"""Records to labelled events: decode, classify, encode. Every command that labels goes through here."""

import traceback
from collections.abc import Sequence

from schemas.errors import TriagemError
from schemas.events import ErrorCode
from schemas.settings import LabellingSettings
from worker.copying import Copier
from worker.decoding import DocumentReader
from worker.encoding import EventEncoder, with_document
from worker.models.classifier import Classifier
from worker.records import BadRecordError, Record

# A document's id and its event as JSON; or why the record is no document; or None for a tombstone.
Outcome = tuple[str, bytes] | BadRecordError | None

# If more than this many records of a batch fail, and most of it, then the fault is not theirs.
_FEW_FAILURES = 3


class Pipeline:
    def __init__(self, settings: LabellingSettings, plain_text: bool = False) -> None:
        self._settings = settings
        self._plain_text = plain_text
        self._reader = DocumentReader(settings, plain_text)
        self._copier = Copier(settings) if settings.copy_field or settings.copy_document else None
        self._encoder: EventEncoder | None = None

    def label(self, records: Sequence[Record], classifier: Classifier) -> list[Outcome]:
        """One outcome for each record, in order."""
        if self._settings.assume_language not in (None, *classifier.detector.codes):
            raise TriagemError(f"--assume-language {self._settings.assume_language} is not a known language")
        try:
            return self._label_together(records, classifier)
        except Exception:  # No record may take its batch down, whatever it sets off.
            _require_working(classifier)
        outcomes = self._label_apart(records, classifier)
        failures = [o for o in outcomes if isinstance(o, BadRecordError) and o.code == ErrorCode.UNPROCESSABLE]
        if len(failures) > max(_FEW_FAILURES, len(records) // 2):
            raise TriagemError(f"most records of a batch cannot be labelled, so they are not at fault: {failures[0]}")
        return outcomes

    def _label_apart(self, records: Sequence[Record], classifier: Classifier) -> list[Outcome]:
        try:
            return self._label_together(records, classifier)
        except MemoryError:
            raise
        except Exception as error:
            if len(records) == 1:
                return [BadRecordError(ErrorCode.UNPROCESSABLE, f"labelling raised {_describe(error)}")]
        middle = len(records) // 2
        return self._label_apart(records[:middle], classifier) + self._label_apart(records[middle:], classifier)

    def _label_together(self, records: Sequence[Record], classifier: Classifier) -> list[Outcome]:
        outcomes: list[Outcome] = [None] * len(records)
        positions, ids, texts, documents = [], [], [], []
        reader, keeps_fields = self._reader, bool(self._copier or self._settings.language_field)
        for position, record in enumerate(records):
            if record.value is None and record.key:
                continue
            try:
                fields = reader.parse(record)
                text, document_id = reader.text(fields), reader.id(fields, record)
            except BadRecordError as problem:
                # A copy: the tracebacks of the original would keep this frame, and so the batch, alive in a cycle.
                outcomes[position] = BadRecordError(problem.code, str(problem))
            else:
                positions.append(position)
                ids.append(document_id)
                texts.append(text)
                if keeps_fields:
                    documents.append(fields)

        if self._encoder is None or self._encoder.classifier is not classifier:
            self._encoder = EventEncoder(classifier)
        stated = list(map(reader.language, documents)) if self._settings.language_field else []
        sources = [records[position] for position in positions]
        events = self._encoder.encode(ids, sources, classifier.classify(texts, stated, self._settings.assume_language))
        if self._copier:
            values = [None if self._plain_text else record.value for record in sources]
            events = list(map(with_document, events, map(self._copier.copy, documents, values)))
        for position, outcome in zip(positions, zip(ids, events, strict=True), strict=True):
            outcomes[position] = outcome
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
