import orjson

from schemas.events import Event
from schemas.settings import LabellingSettings
from worker.pipeline import Pipeline
from worker.records.record import Record


def events_for(classifier, texts, **settings):
    """The texts' events, held to the contract. All have the same id and source, so that they can be compared."""
    records = [Record("in", 0, 0, orjson.dumps({"text": text})) for text in texts]
    batch = Pipeline(LabellingSettings(bundles=".", **settings)).label(records, classifier)
    return [Event.model_validate_json(event, strict=True) for event in batch.events]


def labels_for(classifier, texts):
    return [event.tasks["topic"].labels[:1] for event in events_for(classifier, texts)]
