import unicodedata
from dataclasses import replace

import psutil
import pytest

from schemas.manifest import DecisionSettings
from tests.support.events import events_for
from tests.support.kafka import EN, PT
from worker.models.decision import Decider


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
    model = replace(classifier.tasks["topic"]["pt"], decider=Decider([name] * 5, DecisionSettings()))
    assert verdict(replace(classifier, tasks={"topic": {"pt": model}}), PT)[1].labels[0].name == name


@pytest.mark.parametrize(
    "dirty",
    [
        "NÃO GOSTEI DO JOGO, O TÉCNICO ERROU A ESCALAÇÃO",
        "nao gostei do jogo, o tecnico errou a escalacao",
        unicodedata.normalize("NFD", "Não gostei do jogo, o técnico errou a escalação"),
        "Não\x7f gostei\x00 do\x92 jogo,\r\n\r\no\ttécnico\u2028errou a escalação\n",
        "\ufeffNão\u00a0gostei do jogo, o téc\u00adnico errou a escalação\u200b",
        '<div class="juros"><img alt="banco central" src="a.png"><p>N&atilde;o gostei do jogo,</p>'
        'o t&#233;cnico errou a escalação</div>',
        "<nav><a href='/'>Economia</a></nav><style>p { font: serif }</style>"
        "Não gostei do jogo, o técnico errou a escalação<script>load(the, page)</script>",
        "[b]Não gostei[/b] do jogo, [color=red]o técnico errou[/color] a escalação",
        "Não gostei do **jogo**, [o técnico](https://example.org/banco/juros?id=1) errou a escalação",
    ],
    ids=range(9),
)  # fmt: skip
def test_dirty_text_gets_the_event_of_clean_text(classifier, dirty):
    clean, found = events_for(classifier, ["Não gostei do jogo, o técnico errou a escalação", dirty])
    assert found == clean
    assert clean.tasks["topic"].labels


@pytest.mark.parametrize(
    ("text", "language"),
    [
        ("Capa de celular barata", "pt"),
        ("vc viu q o jogo foi mt ruim kkkk", "pt"),
        ("Excelente", "pt"),
        ("Comprei o Smart Watch Series Black Edition com wireless charger e gostei muito da bateria", "pt"),
        ('O diretor disse "we are not going to give up" e saiu da sala sem responder às nossas perguntas', "pt"),
        ("lol thats so true tbh", "en"),
        ("Il governo ha annunciato ieri che i prezzi delle case continuano a salire", "it"),
        ("O goberno anunciou onte que a xente nova non atopa traballo nas cidades", "gl"),
        ("Правительство объявило вчера, что цены продолжают расти", "ru"),
        ("รัฐบาลประกาศเมื่อวานนี้ว่าราคายังคงสูงขึ้น", "und"),
    ],
)  # fmt: skip
def test_short_informal_and_mixed_text_finds_its_language(classifier, text, language):
    assert verdict(classifier, text)[0] == language


@pytest.mark.parametrize("times", [1, 5, 40])
def test_half_and_half_takes_one_route_in_either_order_with_less_confidence(classifier, times):
    halves = [f"{PT}. " * times, f"{EN}. " * times]
    one_way, other_way, *pure = (
        e.language for e in events_for(classifier, ["".join(halves), "".join(halves[::-1]), *halves])
    )
    assert one_way == other_way
    assert one_way.code in ("pt", "en")
    assert one_way.confidence < 0.9 < min(language.confidence for language in pure)


def test_ever_new_words_leave_no_trace_in_memory(classifier):
    def label_posts(numbers):
        for start in numbers[::5000]:
            classifier.classify([f"o jogo de hoje #tag{number:x}" for number in range(start, start + 5000)])
        return psutil.Process().memory_info().rss

    before = label_posts(range(50_000))
    assert label_posts(range(50_000, 1_050_000)) - before < 4e6
