from dataclasses import replace

import pytest

from tests.support.kafka import EN, PT
from worker.models.classifier import best_guess


def verdict(classifier, text):
    found = classifier.classify([text])
    return found.languages[0], found.answers["topic"][0]


def test_each_language_gets_its_own_model(classifier):
    found = classifier.classify([PT, EN])
    assert found.languages == ["pt", "en"]
    assert [best_guess(answer) for answer in found.answers["topic"]] == ["sport", "economy"]
    versions = [classifier.tasks["topic"][language].version for language in found.languages]
    assert [answer["model"] for answer in found.answers["topic"]] == versions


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
    assert (found, answer["status"], answer["labels"]) == (language, status, [])


def test_a_served_language_without_a_model_for_the_task(classifier):
    only_portuguese = replace(classifier, tasks={"topic": {"pt": classifier.tasks["topic"]["pt"]}})
    assert verdict(only_portuguese, EN)[1]["status"] == "no_model"


def test_an_answer_does_not_depend_on_its_neighbours(classifier):
    texts = [PT, "", EN * 9000, "zzqx", EN, PT * 9000, PT]
    together = classifier.classify(texts)
    assert list(zip(together.languages, together.answers["topic"], strict=True)) == [
        verdict(classifier, text) for text in texts
    ]


def test_alternatives_are_the_runners_up_in_order(classifier):
    answer = verdict(replace(classifier, alternatives=9), "o time e o banco")[1]
    ranked = answer["labels"] + answer["alternatives"]
    scores = [label["score"] for label in ranked]
    assert len({label["name"] for label in ranked}) == 5
    assert scores == sorted(scores, reverse=True)
    assert sum(scores) == pytest.approx(1, abs=1e-3)
