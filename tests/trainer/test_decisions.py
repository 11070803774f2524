import random

import pytest

from benchmarks.harness import best_labels
from schemas.errors import TriagemError
from schemas.training import EvaluationSettings
from tests.support.events import events_for
from tests.support.kafka import EN, PT
from tests.support.volumes import EN_ROWS, PT_ROWS
from trainer.evaluation.evaluate import evaluate
from worker.bundles.live import LiveBundles

SHUFFLED = random.Random(0).sample(PT_ROWS, len(PT_ROWS))
ECONOMY = "O banco subiu os juros e a inflação derrubou o dólar"
HEALTH = "O médico do hospital receitou a vacina ao paciente"


def answers(volume, texts, **options):
    return [event.tasks["topic"] for event in events_for(LiveBundles(volume, **options).classifier, texts)]


def names(labels):
    return [label.name for label in labels]


@pytest.fixture
def evaluated(empty_volume, save):
    settings = EvaluationSettings(bundles=empty_volume, task="topic")
    return lambda rows: evaluate(save(rows, "test.jsonl"), settings, lambda _: None)


def test_a_text_unlike_the_training_data_or_of_stopwords_alone_is_uncertain(train, empty_volume):
    train(PT_ROWS, model="auto", set={"stopwords": "keep"})
    recipe = "Bata as claras em neve, peneire a farinha, unte a forma com manteiga e asse o bolo no forno"
    known, *others = answers(empty_volume, [PT, recipe, "e que com o de para uma"])
    assert names(known.labels) == ["sport"]
    assert [(other.status, other.labels, len(other.alternatives)) for other in others] == [("uncertain", [], 1)] * 2
    assert [answer.reason for answer in (known, *others)] == [None, "unfamiliar", "no_evidence"]


def test_no_label_scores_under_a_half_unless_min_score_moves_the_line(train, empty_volume):
    train(SHUFFLED[:40])
    texts = [row["text"] for row in SHUFFLED[40:]]
    by_line = {line: answers(empty_volume, texts, min_score=line) for line in (0, None, 0.9)}
    lowest = [min(answer.labels[0].score for answer in found if answer.labels) for found in by_line.values()]
    assert lowest[0] < 0.5 <= lowest[1] < 0.9 <= lowest[2]
    for line, found in by_line.items():
        low = [answer.alternatives[0].score for answer in found if answer.reason == "low_score"]
        assert max(low, default=0) <= (0.5 if line is None else line)
        assert bool(low) == (line != 0)


def test_none_of_these_is_learnt_and_never_shown(train, empty_volume, evaluated):
    rows = [row | {"label": "None of these"} if row["label"] == "health" else row for row in PT_ROWS]
    train(rows)
    none, sport = answers(empty_volume, [HEALTH, PT], alternatives=9)
    assert (none.status, none.labels, names(sport.labels)) == ("uncertain", [], ["sport"])
    assert none.reason == "other_subject"
    assert [len(none.alternatives), len(sport.alternatives)] == [4, 3]
    assert "None of these" not in names(none.alternatives + sport.alternatives)
    assert evaluated([{"text": HEALTH, "label": "none of these"}]).accuracy == 1


def test_a_target_precision_trades_coverage_for_it(train, evaluated):
    # With half of two classes' labels swapped, the model cannot know on those.
    swap = {"sport": "health", "health": "sport"}
    rows = [row | {"label": swap.get(row["label"], row["label"])} if at % 2 else row for at, row in enumerate(SHUFFLED)]
    train(rows[:300])
    plain = evaluated(rows[300:])
    manifests, notes = train(rows[:300], target_precision=0.95)
    assert f"{1 - manifests['pt'].usual.uncertain_share:.1%} of held-out rows get a label" in str(notes)
    careful = evaluated(rows[300:])
    assert careful.precision >= 0.93 > 0.85 > plain.precision
    assert (careful.accuracy, careful.coverage < plain.coverage) == (plain.accuracy, True)
    coverages = [cut.coverage for cut in plain.precision_by_coverage]
    assert coverages == sorted(coverages, reverse=True)
    with pytest.raises(TriagemError, match="out of reach: validation supports at most"):
        train(rows[:300], target_precision=0.9999)


def tagged(with_none):
    """Sport and economy are tags. Posts of both are two posts in one."""
    by_label = {
        label: [row["text"] for row in SHUFFLED if row["label"] == label] for label in ("sport", "economy", "health")
    }
    rows = [{"text": text, "labels": [label]} for label in ("sport", "economy") for text in by_label[label][:60]]
    both = zip(by_label["sport"][60:], by_label["economy"][60:], strict=True)
    rows += [{"text": " ".join(texts), "labels": ["sport", "economy"]} for texts in both]
    return (
        rows
        + [{"text": text, "labels": [] if at % 2 else "none of these"} for at, text in enumerate(by_label["health"])]
        * with_none
    )


@pytest.mark.parametrize("model", ["auto", "naive-bayes", "tfidf-fcnn"])
def test_a_multi_label_task_gives_any_number_of_labels(train, empty_volume, evaluated, model):
    parameters = {"min_df": 1, "dimensions": 0, "layers": 32, "learning_rate": 0.02} if model == "tfidf-fcnn" else {}
    manifest = train(tagged(with_none=True), model=model, set=parameters)[0]["pt"]
    assert (manifest.labels, len(manifest.decision.thresholds)) == (["economy", "sport"], 2)
    found = answers(empty_volume, [PT, tagged(with_none=False)[-1]["text"], HEALTH])
    assert [(answer.status, sorted(names(answer.labels))) for answer in found] == [
        ("ok", ["sport"]),
        ("ok", ["economy", "sport"]),
        ("ok", []),
    ]
    assert found[2].model == manifest.version
    rows = [{"text": PT, "labels": "sport|economy"}, {"text": HEALTH, "labels": "none of these"}]
    assert (evaluated(rows).accuracy, evaluated(rows).micro_f1) == (0.5, pytest.approx(2 / 3))
    assert [len(answer.alternatives) for answer in answers(empty_volume, [PT, HEALTH], alternatives=5)] == [1, 2]


@pytest.mark.parametrize("single_label", [False, True])
def test_an_evaluation_is_the_same_however_its_file_is_cut_into_batches(train, evaluated, monkeypatch, single_label):
    rows = tagged(with_none=True)
    train(tagged(with_none=not single_label), single_label=single_label)
    whole = evaluated(rows)
    assert whole.documents == sum(bool(row["labels"]) or not single_label for row in rows)
    monkeypatch.setattr("trainer.data.examples._BATCH_CHARACTERS", 100)
    assert evaluated(rows) == whole


def test_rows_with_several_labels_can_still_train_a_single_label(train, empty_volume):
    train(tagged(with_none=False), single_label=True)
    assert len(answers(empty_volume, [f"{PT}. {ECONOMY}"])[0].labels) == 1


def test_the_parent_is_given_when_only_the_leaf_is_in_doubt(train, empty_volume, evaluated):
    rows = [row | {"label": f"news/sport/{'abc'[at % 3]}" if row["label"] == "sport" else f"news/{row['label']}"}
            for at, row in enumerate(SHUFFLED)]  # fmt: skip
    train(rows, hierarchy="/")
    doubtful, sure = answers(empty_volume, [PT, ECONOMY], alternatives=2, explain=True)
    assert (names(doubtful.labels), names(sure.labels)) == (["news/sport"], ["news/economy"])
    assert all(name.startswith("news/sport/") for name in names(doubtful.alternatives))
    assert doubtful.labels[0].score > 0.8 > doubtful.alternatives[0].score
    assert set(doubtful.labels[0].words) <= set(PT.lower().split())
    assert evaluated([{"text": PT, "label": "news/sport/a"}]).precision == 1
    with pytest.raises(TriagemError, match="no label has ':' in it"):
        train(rows, hierarchy=":")


def test_explain_names_the_documents_own_words_and_pairs(train, empty_volume):
    moods = {"good": ["gostei", "adorei", "recomendo"], "bad": ["não gostei", "odiei", "não recomendo"]}
    things = ["livro", "celular", "sofá", "fone", "tênis", "relógio"]
    posts = [(f"{verb} o {thing}", label) for label, verbs in moods.items() for verb in verbs for thing in things]
    train([{"text": text, "label": label} for text, label in posts], language="pt", ngrams=2)
    (explained,), (plain,) = (
        answers(empty_volume, ["NAO gostei do livro"], explain=explain) for explain in (True, False)
    )
    assert explained.labels[0].words[:2] == ["não", "não gostei"]
    assert "gostei" not in explained.labels[0].words
    assert (plain.labels[0].score, plain.labels[0].words) == (explained.labels[0].score, None)


def test_a_teacher_carries_labels_to_the_other_language(train, empty_volume, small_teacher):
    manifests, _ = train(EN_ROWS, **small_teacher)
    assert "teacher" in manifests["en"].parameters["members"]
    assert (manifests["en"].borrowed_from, manifests["pt"].borrowed_from) == (None, "en")
    assert [names(answer.labels) for answer in answers(empty_volume, [PT, ECONOMY, EN])] == [
        ["sport"],
        ["economy"],
        ["economy"],
    ]
    train(PT_ROWS, force=True)
    manifests, notes = train(EN_ROWS, **small_teacher)
    assert (list(manifests), "pt keeps its live model" in notes) == (["en"], True)


@pytest.mark.parametrize("by_set", [False, True], ids=["--teacher", "--set"])
def test_with_a_teacher_one_taxonomy_serves_both_languages(train, empty_volume, small_teacher, by_set):
    if by_set:
        small_teacher["set"]["teacher"] = small_teacher.pop("teacher")
    manifests, _ = train([row for row in PT_ROWS if row["label"] != "sport"] + EN_ROWS, **small_teacher)
    assert manifests["pt"].labels == manifests["en"].labels
    assert best_labels(LiveBundles(empty_volume).classifier.classify([PT]).answers["topic"]) == ["sport"]
