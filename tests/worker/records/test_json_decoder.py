"""The compiled reader of JSON is held to the one that uses orjson."""

import json

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from schemas.settings import FieldSettings
from worker.records.json_decoder import JsonDecoder
from worker.records.json_fields import extract
from worker.records.json_strings import REFUSED, is_utf8
from worker.records.record import Record

DECODER = JsonDecoder(FieldSettings())
strings = st.text(st.sampled_from('a "\\/\n\0ção😀\ud83d\udc00') | st.characters(), max_size=50)
scalars = st.none() | st.booleans() | st.integers() | st.floats() | strings
anything = st.recursive(
    scalars, lambda inner: st.lists(inner, max_size=3) | st.dictionaries(strings, inner, max_size=3)
)
documents = st.lists(st.tuples(st.sampled_from(["id", "title", "text", "text", "x"]), strings | anything), max_size=5)
FRAGMENTS = [
    *(bytes([byte]) for byte in b'{}[],:"\\ \n\0-0.e1u\xc3\xa3\xed\xff'),
    b"null",
    b'"text":"a",',
    b"\\u00e3",
    b"",
]


@st.composite
def values(draw):
    """Valid JSON in any layout, with a few bytes changed half of the time."""
    layout = {"ensure_ascii": draw(st.booleans()), "indent": draw(st.sampled_from([None, 1]))}
    value = json.dumps(dict(draw(documents)), **layout).encode(errors="surrogatepass")
    for _ in range(draw(st.sampled_from([0, 0, 1, 2]))):
        start = draw(st.integers(0, len(value)))
        value = value[:start] + draw(st.sampled_from(FRAGMENTS)) + value[start + draw(st.integers(0, 2)) :]
    return value


def outcome(values, keep_fields):
    records = [Record("in", 0, offset, value, b"key" * (offset % 2)) for offset, value in enumerate(values)]
    documents = DECODER.decode(records, keep_fields)
    errors = [(position, error.code, str(error)) for position, error in documents.errors.items()]
    return documents.ids, list(documents.texts), errors, documents.tombstones


@settings(max_examples=500)
@given(st.lists(values() | st.none(), max_size=4))
def test_both_readers_agree(values):
    assert outcome(values, keep_fields=False) == outcome(values, keep_fields=True)


def test_both_readers_agree_on_every_small_change_to_a_record():
    whole = '{"x": [1, {"a": [], "b": {}}, -0.5], "text": "\\u00e3\\n\\ud83d\\ude00é", "id": 10, "title": "t"}'.encode()
    changed = [
        whole[:at] + new + whole[at + cut :] for at in range(len(whole) + 1) for new in FRAGMENTS for cut in (0, 1, 2)
    ]
    assert outcome(changed, keep_fields=False) == outcome(changed, keep_fields=True)


@pytest.mark.parametrize(
    ("value", "expected_id", "text"),
    [
        ('{"id":"a\\"b","text":"ol\\u00e1\\n\\ud83d\\ude00"}', 'a"b', "olá\n😀"),
        (' { "text" : "b" , "meta" : {"text": [1.5, null]} , "title" : "ã" , "id" : 7 }\r\n', "7", "ã\nb"),
        ('{"title":"a","id":null,"text":null}', "", "a"),
    ],
)
def test_usual_records_never_reach_orjson(value, expected_id, text):
    ids, texts = extract([value.encode()], np.array([len(value.encode())]), [b"id", b"title", b"text"])
    assert texts.starts[0] != REFUSED
    assert (ids, list(texts)) == ([expected_id], [text])


@settings(max_examples=1000)
@given(
    st.lists(st.sampled_from(list(b"a\x80\x8f\x90\x9f\xa0\xbf\xc0\xc2\xe0\xe1\xed\xf0\xf1\xf4\xf5")), max_size=5).map(
        bytes
    )
)
def test_utf8_is_what_python_takes_for_it(content):
    valid = content.decode(errors="replace").encode() == content
    assert is_utf8(np.frombuffer(b"\0\0\0" + content + b"\0", np.uint8)) == valid
