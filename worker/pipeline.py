"""Records to labelled events: decode, classify, encode. Every command that labels goes through here."""

import time
import traceback
from collections.abc import Sequence

from schemas.errors import TriagemError
from schemas.events import ErrorCode
from schemas.settings import LabellingSettings
from worker.models.classifier import Classifier
from worker.records.batch import LabelledBatch
from worker.records.codec import Encoder
from worker.records.copying import Copier
from worker.records.documents import Documents
from worker.records.json_decoder import JsonDecoder
from worker.records.json_encoder import JsonEncoder
from worker.records.record import BadRecordError, Record, without
from worker.records.text_decoder import TextDecoder

# Ordinary documents. If these fail too, the fault is ours and not a record's.
_CONTROL_TEXTS = [
    "<p>O governo não gostou do resultado: a inflação subiu, e o time perdeu o jogo.</p>",
    "The government didn't like the report, and the team lost its first game of the year.",
]


class Pipeline:
    def __init__(self, settings: LabellingSettings, plain_text: bool = False) -> None:
        self._assumed_language = settings.assume_language
        self._copies = bool(settings.copy_field or settings.copy_document)
        self.decoder = (TextDecoder if plain_text else JsonDecoder)(settings)
        self._encoder: Encoder = JsonEncoder(Copier(settings, self.decoder) if self._copies else None)

    def label(self, records: Sequence[Record], classifier: Classifier) -> LabelledBatch:
        self._require_known_language(classifier)
        try:
            return self._label_together(records, classifier)
        except Exception:  # No record may take its batch down, whatever it sets off.
            self._require_working(classifier)
        batch = self._label_apart(records, classifier)
        self._require_working(classifier)  # One record may have broken it for the rest.
        return batch

    def warm_up(self, classifier: Classifier) -> None:
        """Loads, or compiles, the code that the bundles' self-checks do not reach."""
        self._require_known_language(classifier)
        self._require_working(classifier)

    def _label_together(self, records: Sequence[Record], classifier: Classifier) -> LabelledBatch:
        started = time.perf_counter()
        documents = self.decoder.decode(records, keep_fields=self._copies)
        decoded = time.perf_counter()
        classification = classifier.classify(documents.texts, documents.languages, self._assumed_language)
        classified = time.perf_counter()
        events = self._encoder.encode(documents, without(records, Record, documents.others()), classification)
        seconds = {
            "decode": decoded - started,
            "classify": classified - decoded,
            "encode": time.perf_counter() - classified,
        }
        return LabelledBatch(records, documents, classification, events, seconds)

    def _label_apart(self, records: Sequence[Record], classifier: Classifier) -> LabelledBatch:
        """Halves the batch until the records that make labelling fail stand alone."""
        try:
            return self._label_together(records, classifier)
        except MemoryError:
            raise
        except Exception as error:
            if len(records) == 1:
                errors = {0: BadRecordError(ErrorCode.UNPROCESSABLE, f"labelling raised {_describe(error)}")}
                return LabelledBatch(records, Documents([], [], [], [], errors, []), classifier.classify([]), [])
        first, second = records[: len(records) // 2], records[len(records) // 2 :]
        return self._label_apart(first, classifier).followed_by(self._label_apart(second, classifier))

    def _require_known_language(self, classifier: Classifier) -> None:
        if self._assumed_language not in (None, *classifier.detector.codes):
            raise TriagemError(f"--assume-language {self._assumed_language} is not a known language")

    def _require_working(self, classifier: Classifier) -> None:
        """Control documents take the whole path that records do, and then go to every model."""
        values = map(self.decoder.value_of, _CONTROL_TEXTS)
        records = [Record("topic", 0, offset, value, timestamp=1) for offset, value in enumerate(values)]
        try:
            documents = self._label_together(records, classifier).documents
            for language in {language for models in classifier.tasks.values() for language in models}:
                self._encoder.encode(documents, records, classifier.classify(_CONTROL_TEXTS, [language] * len(records)))
        except Exception as error:
            raise TriagemError(f"labelling fails on any text: {_describe(error)}") from None


def _describe(error: Exception) -> str:
    """Without its message, which may quote the document."""
    place = traceback.extract_tb(error.__traceback__)[-1]
    return f"{type(error).__name__} in {place.name}, line {place.lineno}"
