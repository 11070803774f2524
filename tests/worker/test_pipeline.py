import gc
import json

import orjson
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pydantic import ValidationError

from benchmarks.harness import best_labels
from schemas.errors import TriagemError
from schemas.events import Document, Event
from schemas.settings import LabellingSettings
from tests.support.kafka import PT
from worker.models.classifier import Classifier
from worker.pipeline import Pipeline
from worker.records.batch import OutcomeCounts
from worker.records.codec import MAX_RECORD_BYTES
from worker.records.record import BadRecordError, Record, split_by_bytes

GOOD = orjson.dumps({"id": "a", "text": PT})


@pytest.fixture(scope="module")
def label(classifier):
    def run(value, key=None, **settings):
        pipeline = Pipeline(LabellingSettings(bundles=".", **settings))
        neighbour = Record("in", 2, 6, GOOD)
        batch = pipeline.label([neighbour, Record("in", 2, 7, value, key), neighbour], classifier)
        errors, events = batch.documents.errors, list(batch.events)
        outcome = errors.get(1)
        if 1 not in batch.documents.others():
            outcome = Event.model_validate_json(events.pop(len(events) // 2), strict=True)
        before, after = events or (str(errors[0]), str(errors[2]))
        assert before == after
        return outcome

    return run


def test_an_event_follows_the_contract(label):
    event = label(GOOD)
    assert (event.id, event.language.code) == ("a", "pt")
    assert event.source.model_dump(exclude_unset=True) == {"topic": "in", "partition": 2, "offset": 7}
    assert set(event.tasks) == {"topic", "sentiment"}
    assert event.tasks["topic"].labels[0].name == "sport"


@pytest.mark.parametrize(
    ("value", "code", "cause"),
    [
        (b'{"text":', "invalid_json", "at character"),
        (b"\xff\xfe", "invalid_encoding", "UTF-8"),
        ('{"text": "ação"}'.encode("cp1252"), "invalid_encoding", "UTF-8"),
        (b"[]", "not_an_object", "an array"),
        (b'{"text": 7}', "wrong_type", "'text' is a number"),
        (b'{"text": "a", "id": {}}', "wrong_type", "'id' is an object"),
        (b"", "empty_value", "empty"),
        (None, "empty_value", "empty"),
        (b'{"body": "a", "url": "b"}', "missing_text", "'body', 'url'"),
        (b"\0\0\0\0\x07\x06abc", "unsupported_format", "Avro or Protobuf"),
        pytest.param(b'{"a":' + b"[" * 5000 + b"]" * 5000 + b"}", "too_deep", "1024", id="deep"),
        pytest.param(b" " * (MAX_RECORD_BYTES + 1), "record_too_large", "16,777,216", id="large"),
    ],
)
def test_a_record_that_is_no_document_says_why(label, value, code, cause):
    problem = label(value)
    assert problem.code == code
    assert cause in str(problem)


@pytest.mark.parametrize(
    "value",
    [
        b"\xef\xbb\xbf" + GOOD,
        b"\0\0\1\x86\xa1" + GOOD,
        GOOD[:-1] + b',"title":null}',
        GOOD[:-1] + b',"title":NaN}',
        GOOD[:-2] + b' \\ud83d"}',
    ],
)
def test_wrapped_json_is_labelled_as_usual(label, value):
    assert label(value) == label(GOOD)


@pytest.mark.parametrize(
    ("field", "key", "expected"),
    [
        (b'"n-1"', b"k", "n-1"),
        (b"0", b"k", "0"),
        (b"123456789012345678901234567890", None, "123456789012345678901234567890"),
        (b"null", "chave-é".encode(), "chave-é"),
        (b'""', b"\xff\x00", "ff00"),
        (b"null", None, "in:2:7"),
    ],
)
def test_the_id_is_the_field_or_the_key_or_the_position(label, field, key, expected):
    assert label(b'{"title": "a", "id": %s}' % field, key).id == expected


def test_a_key_without_a_value_is_a_tombstone(label):
    assert label(None, b"k") is None


def test_fields_are_named_by_dotted_path(label):
    start, end = PT.split(" com ")
    value = orjson.dumps({"meta": {"uid": "a"}, "post": {"parts": [start]}, "post.more": f"com {end}"})
    assert label(value, id_field="meta.uid", text_field=["post.parts.0", "post.more"]) == label(GOOD)


json_values = st.none() | st.booleans() | st.integers(-9, 9) | st.text(max_size=5) | st.just([]) | st.just({})


@given(st.dictionaries(st.sampled_from(["id", "title", "text", "other"]), json_values).map(orjson.dumps))
def test_the_hot_path_accepts_exactly_what_the_contract_does(label, value):
    try:
        Document.model_validate_json(value)
    except ValidationError:
        assert isinstance(label(value), BadRecordError)
    else:
        assert isinstance(label(value), Event)


@given(st.binary(max_size=30) | st.binary(max_size=10).map(lambda inner: b'{"text":"%s"}' % inner))
def test_any_bytes_give_an_event_or_a_reason(label, value):
    assert isinstance(label(value), Event | BadRecordError)


@given(st.lists(st.integers(0, 30)), st.integers(1, 40))
def test_batches_keep_to_their_bytes_and_lose_nothing(sizes, limit):
    records = [Record("in", 0, offset, b"x" * size) for offset, size in enumerate(sizes)]
    batches = list(split_by_bytes(records, limit))
    assert [record for batch in batches for record in batch] == records
    assert all(len(batch) == 1 or 0 <= sum(len(record.value) for record in batch) <= limit for batch in batches)
    assert all(batches)


def label_with_failures(classifier, monkeypatch, texts, fails):
    classify = Classifier.classify

    def fragile(self, texts, *languages):
        if any(map(fails, texts)):
            raise ValueError(f"cannot handle {texts}")
        return classify(self, texts, *languages)

    monkeypatch.setattr(Classifier, "classify", fragile)
    records = [Record("in", 0, offset, orjson.dumps({"text": text})) for offset, text in enumerate(texts)]
    return Pipeline(LabellingSettings(bundles=".")).label(records, classifier)


def test_a_record_that_breaks_labelling_is_set_apart(classifier, monkeypatch):
    batch = label_with_failures(classifier, monkeypatch, [PT] * 5 + ["poison"] + [PT] * 9, "poison".__eq__)
    ((position, problem),) = batch.documents.errors.items()
    assert (position, problem.code) == (5, "unprocessable")
    assert "ValueError" in str(problem)
    assert "poison" not in str(problem)
    ids = [f"in:0:{offset}" for offset in range(15) if offset != 5]
    assert batch.documents.ids == [orjson.loads(event)["id"] for event in batch.events] == ids
    assert best_labels(batch.classification.answers["topic"]) == ["sport"] * 14


def test_a_whole_batch_may_be_at_fault(classifier, monkeypatch):
    batch = label_with_failures(classifier, monkeypatch, ["poison"] * 20, "poison".__eq__)
    assert batch.counts() == OutcomeCounts(errors={"unprocessable": 20})


def test_what_is_too_large_counts_once_and_as_an_error(classifier):
    records = [Record("in", 0, 0, value, b"key") for value in (GOOD, GOOD, None, None, b"[]")]
    batch = Pipeline(LabellingSettings(bundles=".")).label(records, classifier)
    assert batch.counts() == OutcomeCounts(2, 2, {"not_an_object": 1})
    assert batch.counts(too_large=[0, 2, 4]) == OutcomeCounts(1, 1, {"event_too_large": 2, "not_an_object": 1})


def test_a_fault_of_ours_never_becomes_dead_letters(classifier, monkeypatch):
    with pytest.raises(TriagemError, match="fails on any text: ValueError"):
        label_with_failures(classifier, monkeypatch, [PT], bool)


@pytest.mark.parametrize("stage", ["worker.records.fields.FieldReader.text", "worker.records.copying.Copier.copy"])
def test_a_fault_of_ours_is_found_outside_the_classifier_too(label, monkeypatch, stage):
    monkeypatch.setattr(stage, lambda *_: 1 / 0)
    with pytest.raises(TriagemError, match="ZeroDivisionError"):
        label(GOOD, copy_document=True)


def test_a_record_that_breaks_labelling_for_the_rest_makes_no_dead_letters(classifier, monkeypatch):
    seen = []
    with pytest.raises(TriagemError, match="fails on any text"):
        label_with_failures(
            classifier,
            monkeypatch,
            ["poison", PT],
            lambda text: seen.append(text) or text == "poison" or seen.count("poison") > 1,
        )


@pytest.mark.parametrize("extra", [b'"id":1.0', b'"n":NaN', b'"n":123456789012345678901234567890'])
def test_json_as_deep_as_the_limit_is_labelled(classifier, extra):
    value = b'{%b,"text":"juros sobem","x":%b}' % (extra, nested := b"[" * 1023 + b"]" * 1023)
    pipeline = Pipeline(LabellingSettings(bundles=".", copy_document=True))
    (event,) = pipeline.label([Record("in", 0, 0, value)], classifier).events
    assert nested in event


def test_an_event_has_its_records_timestamp_if_there_is_one(classifier):
    for times in ([5, 0], [5, -1], [-1, -1]):
        records = [Record("in", 0, 0, GOOD, timestamp=time) for time in times]
        batch = Pipeline(LabellingSettings(bundles=".")).label(records, classifier)
        assert [orjson.loads(event)["source"].get("timestamp", -1) for event in batch.events] == times


@pytest.mark.parametrize(
    ("stated", "language"), [("en-GB", "en"), ("English", "en"), ("es", "es"), ("?", "pt"), (None, "pt")]
)
def test_a_language_field_counts_only_when_it_is_named(label, stated, language):
    value = orjson.dumps({"text": PT, "site": {"locale": stated}})
    assert label(value, language_field="site.locale").language.code == language
    assert label(value).language.code == "pt"


def test_the_assumed_language_takes_only_what_cannot_be_told(label):
    texts = ["zzqx vvkj", "The bank raised its rates", "12345"]
    events = [label(orjson.dumps({"text": text}), assume_language="pt") for text in texts]
    assert [(event.language.code, event.tasks["topic"].status) for event in events] == [
        ("pt", "uncertain"),
        ("en", "ok"),
        ("und", "no_text"),
    ]


def test_fields_are_copied_into_the_event_exactly(label):
    document = {"text": PT, "meta": {"url": 'a"b', "serial": 10**30 + 1}}
    value = json.dumps(document).encode()
    assert label(value, copy_document=True).document == document
    assert label(value, copy_field=["meta.url", "absent"]).document == {"meta.url": 'a"b', "absent": None}
    assert label(value).document is None


def test_plain_text_records(classifier):
    pipeline = Pipeline(LabellingSettings(bundles=".", copy_document=True), plain_text=True)
    batch = pipeline.label([Record("in", 0, 0, PT.encode(), b"k"), Record("in", 0, 1, b"\xff")], classifier)
    event = Event.model_validate_json(batch.events[0])
    assert (event.id, event.tasks["topic"].labels[0].name, event.document) == ("k", "sport", {"text": PT})
    assert batch.documents.errors[1].code == "invalid_encoding"


def test_bad_records_leave_no_cycle_to_keep_their_batch_alive(classifier):
    """The worker seldom collects garbage, so a cycle would hold many batches in memory."""
    pipeline = Pipeline(LabellingSettings(bundles="."))
    records = [Record("in", 0, 0, value) for value in (GOOD, b'{"text":', b"\xff", b"[]", b"{}", b"")]
    pipeline.label(records, classifier)
    gc.collect()
    gc.disable()
    try:
        pipeline.label(records, classifier)
        assert gc.collect() == 0
    finally:
        gc.enable()
