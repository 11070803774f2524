from dataclasses import replace

import pytest

from tests.support.events import events_for
from tests.support.kafka import EN, PT


def verdict(classifier, text):
    (event,) = events_for(classifier, [text])
    return event.language.code, event.tasks["topic"]


def test_each_language_gets_its_own_model(classifier):
    for text, language, label in ((PT, "pt", "sport"), (EN, "en", "economy")):
        found, answer = verdict(classifier, text)
        assert (found, answer.labels[0].name) == (language, label)
        assert answer.model == classifier.tasks["topic"][language].version


@pytest.mark.parametrize(
    ("text", "language", "status"),
    [
        *((text, "und", "no_text") for text in ["", "  \n", "https://example.org/a/b", "12345", "👍", "<p></p>"]),
        ("zzqx vvkj", "und", "undetermined_language"),
        ("the of and it was", "en", "uncertain"),
        ("El gobierno anunció ayer que los precios siguen subiendo en todo el país", "es", "unsupported_language"),
        ("Le gouvernement a annoncé hier que les prix continuent de monter", "fr", "unsupported_language"),
        ("政府昨天宣布，全国的房价仍在继续上涨。", "zh", "unsupported_language"),
    ],
)
def test_what_cannot_be_labelled_says_why(classifier, text, language, status):
    found, answer = verdict(classifier, text)
    assert (found, answer.status, answer.labels) == (language, status, [])
    assert len(answer.alternatives) == (status == "uncertain")


def test_a_served_language_without_a_model_for_the_task(classifier):
    only_portuguese = replace(classifier, tasks={"topic": {"pt": classifier.tasks["topic"]["pt"]}})
    assert verdict(only_portuguese, EN)[1].status == "no_model"


@pytest.mark.parametrize("alternatives", [0, 2])
def test_an_event_does_not_depend_on_its_neighbours(classifier, alternatives):
    classifier = replace(classifier, alternatives=alternatives)
    texts = [PT, "", EN * 9000, "zzqx", "the of", EN, PT * 9000, PT]
    assert events_for(classifier, texts) == [events_for(classifier, [text])[0] for text in texts]


@pytest.mark.parametrize("text", ["o time e o banco", "the of and it was"])
def test_alternatives_are_the_runners_up_in_order(classifier, text):
    answer = verdict(replace(classifier, alternatives=9), text)[1]
    ranked = answer.labels + answer.alternatives
    scores = [label.score for label in ranked]
    assert len({label.name for label in ranked}) == len(ranked) == 5
    assert scores == sorted(scores, reverse=True)
    assert sum(scores) == pytest.approx(1, abs=1e-3)


def test_any_label_stays_text_in_the_event(classifier):
    name = '"}], %b \\ ação'
    model = replace(classifier.tasks["topic"]["pt"], labels=[name] * 5)
    assert verdict(replace(classifier, tasks={"topic": {"pt": model}}), PT)[1].labels[0].name == name
