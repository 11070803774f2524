"""Records to labelled events: decode, classify, encode. Every command that labels goes through here."""

from collections.abc import Sequence

import orjson

from schemas.events import SCHEMA_VERSION
from schemas.settings import LabellingSettings
from worker.decoding import DocumentReader
from worker.models.classifier import Classifier
from worker.records import BadRecordError, Record

# A document's id and its event as JSON; or why the record is no document; or None for a tombstone.
Outcome = tuple[str, bytes] | BadRecordError | None


class Pipeline:
    def __init__(self, settings: LabellingSettings) -> None:
        self._reader = DocumentReader(settings)

    def label(self, records: Sequence[Record], classifier: Classifier) -> list[Outcome]:
        """One outcome for each record, in order."""
        outcomes: list[Outcome] = [None] * len(records)
        documents, texts = [], []
        reader = self._reader
        for position, record in enumerate(records):
            if record.value is None and record.key:
                continue
            try:
                fields = reader.parse(record)
                text, document_id = reader.text(fields), reader.id(fields, record)
            except BadRecordError as problem:
                # Its traceback would keep this frame, and so the whole batch, alive in a cycle.
                outcomes[position] = problem.with_traceback(None)
            else:
                documents.append((position, document_id))
                texts.append(text)

        verdicts = classifier.classify(texts)
        answers = verdicts.answers.items()
        for row, (position, document_id) in enumerate(documents):
            record = records[position]
            event = {
                "schema_version": SCHEMA_VERSION,
                "id": document_id,
                "language": {"code": verdicts.languages[row], "confidence": verdicts.confidences[row]},
                "tasks": {task: column[row] for task, column in answers},
                "source": {"topic": record.topic, "partition": record.partition, "offset": record.offset},
            }
            outcomes[position] = document_id, orjson.dumps(event)
        return outcomes
