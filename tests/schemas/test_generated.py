import orjson
import pytest
from jsonschema import Draft7Validator, Draft202012Validator

from schemas.generate import FOLDER, generated_files
from schemas.settings import LabellingSettings
from tests.support.kafka import EN, PT
from worker.bundles.live import LiveBundles
from worker.pipeline import Pipeline
from worker.records.record import Record
from worker.stream.messages import Outputs


def validator(name):
    schema = orjson.loads((FOLDER / f"{name}.schema.json").read_bytes())
    Draft202012Validator.check_schema(schema)
    return Draft202012Validator(schema)


def message_validator(channel, message, part):
    """AsyncAPI's schemas extend draft 7."""
    api = orjson.loads((FOLDER / "asyncapi.json").read_bytes())
    return Draft7Validator(api).evolve(schema=api["channels"][channel]["messages"][message][part])


def written(volume, values, **options):
    settings = LabellingSettings(bundles=volume, **options)
    classifier = LiveBundles(volume, [], settings.alternatives, settings.explain).classifier
    records = [Record("in", 0, offset, value, b"key") for offset, value in enumerate(values)]
    return Outputs("out", "dead").messages(Pipeline(settings).label(records, classifier))


def test_the_generated_files_are_current():
    assert {path.name: path.read_text() for path in FOLDER.iterdir()} == generated_files(), "python -m schemas.generate"


@pytest.mark.parametrize("options", [{}, {"alternatives": 2, "copy_document": True, "explain": True}])
def test_real_events_validate(sample_volume, options):
    texts = [PT, EN, "", "zzqx vvkj", "de que para com uma", "El gobierno anunció ayer una nueva ley para el campo"]
    events = [
        orjson.loads(m.value) for m in written(sample_volume, [orjson.dumps({"text": t}) for t in texts], **options)
    ]
    assert len({event["tasks"]["topic"]["status"] for event in events}) == 5
    for schema in (validator("event"), message_validator("output", "event", "payload")):
        for event in events:
            schema.validate(event | {"added_later": 1})
            assert not schema.is_valid(event | {"source": {}})


def test_real_tombstones_and_dead_letters_validate(sample_volume):
    tombstone, dead = ({k: v.decode() for k, v in m.headers} for m in written(sample_volume, [None, b"[]"]))
    message_validator("output", "tombstone", "headers").validate(tombstone)
    for schema in (validator("dead-letter-headers"), message_validator("deadLetters", "deadLetter", "headers")):
        schema.validate(dead)
        assert not schema.is_valid(tombstone)


def test_the_document_schema_accepts_what_the_worker_does(sample_volume):
    documents = [{"text": ""}, {"title": "a", "text": None, "id": 1.5, "more": []}, {"text": None}, {}, {"text": 7}, []]
    documents += [{"text": "a", "id": value} for value in (7, None, True, [])]
    labelled = [message.topic == "out" for message in written(sample_volume, list(map(orjson.dumps, documents)))]
    assert list(map(validator("document").is_valid, documents)) == labelled
