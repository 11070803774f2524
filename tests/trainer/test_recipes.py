import pickle
import subprocess
import sys
from functools import cache
from unittest.mock import patch

import numpy as np
import orjson
import pytest
from gensim.models import FastText, KeyedVectors
from gensim.models.fasttext import save_facebook_model
from scipy.special import softmax
from sklearn.linear_model import LogisticRegression
from sklearn.naive_bayes import ComplementNB, MultinomialNB
from sklearn.svm import LinearSVC

from benchmarks.harness import best_labels, corpus_of, fit_network
from schemas.errors import TriagemError
from schemas.manifest import ModelSettings
from schemas.training import LearningSettings
from tests.support.commands import json_lines, output_of
from tests.support.events import events_for, labels_for
from tests.support.volumes import PT_ROWS
from trainer.data.splits import make_folds
from trainer.heads.balancing import Balancing
from trainer.recipes.baselines import Baseline, SubsequenceSvm
from trainer.recipes.blend import Blend
from trainer.recipes.catalogue import RECIPES, chosen_recipes
from trainer.selection.choosing import choose_recipe
from trainer.selection.export import all_arrays
from worker.bundles.live import LiveBundles
from worker.bundles.volume import WEIGHTS_FILE
from worker.models.model import build_model
from worker.text.tokens import tokenize

SMALL = {"dimensions": 48, "epochs": 6, "learning_rate": 0.01, "units": 24, "min_df": 1, "vector_epochs": 10}
CASES = [
    *((name, {}) for name, recipe in RECIPES.items() if not isinstance(recipe, Baseline)),
    ("tfidf-svm", {"ngrams": 2, "stem": True, "symbols": True, "subwords": True, "nb_weighting": True}),
    ("naive-bayes", {"complement": True, "imbalance": "weights", "editing": True}),
    ("tfidf-fcnn", {"dimensions": 0, "layers": "20,7", "imbalance": "weights"}),
    (
        "text-cnn",
        {
            "embeddings": "two-channel",
            "vectors": "fasttext",
            "layers": 33,
            "learning_rate": 0.002,
            "max_words": 12,
            "filters": 21,
        },
    ),
    ("lstm", {"embeddings": "random", "stem": True}),
]
UNEVEN_ROWS = [
    row for at, row in enumerate(PT_ROWS) if row["label"] == "sport" or (row["label"] == "health" and at % 4 == 0)
]


@cache
def parts():
    corpus = corpus_of(PT_ROWS, "pt")
    return tuple(map(corpus.take, make_folds(corpus, 5, 0)[0]))


def small(name):
    return {key: value for key, value in (SMALL | {"epochs": 2}).items() if key in RECIPES[name].parameters()}


def served(fitted):
    described = ModelSettings(labels=parts()[0].labels, text=fitted.vocabulary.settings, head=fitted.settings)
    model = build_model(described, all_arrays(fitted), "v")
    return lambda texts: model.predict(tokenize(texts), np.arange(len(texts))).probabilities


def fit_linear(recipe, corpus):
    """The model, and the margins that the scikit-learn estimators behind it give the rows that they learnt from."""
    columns = []

    def recording(estimator, fit_name, margins_name):
        fit = getattr(estimator, fit_name)

        def record(self, inputs, *others):
            columns.extend(np.atleast_2d(getattr(fit(self, inputs, *others), margins_name)(inputs).T))
            return self

        return patch.object(estimator, fit_name, record)

    with (
        recording(LinearSVC, "fit", "decision_function"),
        recording(LogisticRegression, "fit", "decision_function"),
        recording(MultinomialNB, "partial_fit", "predict_joint_log_proba"),
        recording(ComplementNB, "partial_fit", "predict_joint_log_proba"),
    ):
        fitted = recipe.fit(corpus, 0)
    members = np.reshape(columns, (-1, len(corpus.labels), len(columns[0]))).transpose(0, 2, 1)
    if not isinstance(recipe, Blend):
        return fitted, members[0]
    lifted = fitted.vocabulary.training_matrix.sum(axis=1).A * recipe.lift
    return fitted, np.tensordot(list(recipe.members.values()), members, 1) + lifted + recipe.shift


@pytest.mark.parametrize(("name", "parameters"), CASES, ids=[" ".join([name, *values]) for name, values in CASES])
def test_the_worker_gives_the_training_librarys_probabilities_in_any_batch(name, parameters):
    training, test = parts()
    recipe = choose_recipe(RECIPES[name].with_parameters(SMALL | parameters), training, 0)
    if getattr(recipe, "is_network", False):
        fitted, network, inputs = fit_network(recipe, training)
        compared, margins = test, network.predict(inputs(test), batch_size=256, verbose=0)
    else:
        fitted, margins = fit_linear(recipe, training)
        compared = fitted.vocabulary.corpus
    predict = served(fitted)
    difference = np.abs(predict(compared.texts) - softmax(margins, axis=1)).max()
    print(f"{name}: differs by {difference:.1e}")
    assert difference < 1e-4
    ours = predict(test.texts)
    assert ours.std(axis=0).min() > 1e-3, "a model that says the same of everything would match too"
    assert np.array_equal(ours, np.concatenate([predict([text]) for text in test.texts]))
    assert np.array_equal(ours, predict(["", "zzz", test.texts[0] * 300, *test.texts[::-1]])[:2:-1])


def test_networks_give_the_same_events_in_a_process_that_loads_no_training_library(train, empty_volume):
    names = ["doc2vec-cnn", "text-cnn", "lstm"]
    for name in names:
        train(PT_ROWS, task=name, model=name, set=small(name))
    texts = [row["text"] for row in PT_ROWS[:40]]
    program = (
        "import sys, atexit; from triagem.cli import main; "
        "atexit.register(lambda: print({'tensorflow', 'keras', 'gensim', 'sklearn'} & set(sys.modules))); main()"
    )
    command = [sys.executable, "-c", program, "classify", "--bundles", empty_volume, "--explain"]
    *lines, loaded = subprocess.check_output(command, input=json_lines({"text": text} for text in texts)).splitlines()
    assert loaded == b"set()"
    here = events_for(LiveBundles(empty_volume, explain=True).classifier, texts)
    assert [orjson.loads(line)["tasks"] for line in lines] == [e.model_dump(exclude_unset=True)["tasks"] for e in here]
    (report,) = empty_volume.glob("lstm/pt/*/report.html")
    assert "data:image/svg+xml;base64," in report.read_text()


@pytest.mark.parametrize(("name", "more"), [("auto", {"stem": False}), ("text-cnn", {"vectors": "cbow"})])
def test_the_same_data_and_seed_give_the_same_model_in_another_process(train, save, empty_volume, name, more):
    rows, options = PT_ROWS[::3], [f"--set={key}={value}" for key, value in (small(name) | more).items()]
    here = train(rows, model=name, set=small(name) | more, seed=7)[0]["pt"]
    output_of("train", save(rows), "--bundles", empty_volume, "--task", "again", "--model", name, "--seed", 7, *options)
    (there,) = empty_volume.glob("again/pt/*/manifest.json")
    assert orjson.loads(there.read_bytes())["checksums"][WEIGHTS_FILE] == here.checksums[WEIGHTS_FILE]


def test_doc2vec_gives_the_same_vectors_again_and_other_ones_for_another_seed():
    recipe, training = RECIPES["doc2vec-fcnn"].with_parameters(SMALL), parts()[0]
    vocabulary = recipe.features.vocabulary(training, recipe.text)
    first, again, other = (recipe.features.fit(vocabulary, seed).matrix(parts()[1]) for seed in (1, 1, 2))
    assert (np.array_equal(first, again), np.array_equal(first, other)) == (True, False)


def test_early_stopping_ends_the_training_after_its_patience():
    curves = RECIPES["tfidf-fcnn"].with_parameters(SMALL | {"epochs": 100, "patience": 2}).fit(parts()[0], 0).curves
    assert len(curves["loss"]) == np.argmin(curves["val_loss"]) + 3 < 100


@pytest.mark.parametrize(
    ("parameters", "first", "second"),
    [
        ({"stem": True}, "os jogadores treinaram", "o jogador treinou"),
        ({"symbols": False}, "o jogo! :)", "o jogo"),
        ({"negations": "drop"}, "não ganhou o jogo", "ganhou o jogo"),
        ({"stopwords": "drop"}, "o jogo de ontem", "jogo ontem"),
    ],
)
def test_each_text_option_decides_whether_two_texts_are_alike(parameters, first, second):
    corpus = corpus_of([*PT_ROWS, {"text": "que jogo! :) não treinou, treinaram", "label": "sport"}], "pt")
    opposite = {name: {"drop": "keep"}.get(value, not value) for name, value in parameters.items()}
    with_it, without = (
        served(RECIPES["bow-logreg"].with_parameters(values).fit(corpus, 0))([first, second])
        for values in (parameters, opposite)
    )
    assert np.array_equal(*with_it)
    assert not np.array_equal(*without)


@pytest.mark.parametrize("imbalance", ["weights", "smote"])
def test_balancing_favours_the_small_class_and_adds_no_validation_rows(train, imbalance):
    plain, balanced = (
        train(UNEVEN_ROWS, model="tfidf-logreg", ngrams=1, set={"imbalance": method, "c": 1})[0]["pt"].validation
        for method in ("none", imbalance)
    )
    assert balanced.documents == plain.documents == len(UNEVEN_ROWS)
    assert balanced.macro_f1 > plain.macro_f1 + 0.05


def test_editing_drops_a_row_among_those_of_another_class():
    texts = ["gol do time", "gol do time hoje", "gol do time hoje cedo sim", "juros banco", "juros banco alta"]
    rows = [{"text": text, "label": label} for text, label in zip(texts, "aabbb", strict=True)]
    assert Balancing(editing=True).edited(corpus_of(rows, "pt")).texts == [*texts[:2], *texts[3:]]


@pytest.mark.parametrize("kind", ["vectors.vec", "headless.vec", "word2vec.bin", "fasttext.bin"])
def test_a_file_of_vectors_carries_labels_to_words_that_training_never_saw(train, empty_volume, tmp_path, kind):
    groups = {"sport": ["gol", "time", "jogo", "Pênalti"], "money": ["juros", "banco", "dólar", "Hipoteca"]}
    words, file = [word for members in groups.values() for word in members], tmp_path / kind
    if kind == "fasttext.bin":
        model = FastText(list(groups.values()) * 200, vector_size=8, min_count=1, bucket=500, sample=0, sg=1, workers=1)
        save_facebook_model(model, str(file))
    else:
        vectors = KeyedVectors(2)
        vectors.add_vectors(words, np.repeat(np.eye(2), 4, axis=0))
        vectors.save_word2vec_format(str(file), binary=kind.endswith(".bin"), write_header=kind != "headless.vec")
    rows = [
        {"text": f"{word} {n}", "label": label}
        for label, members in groups.items()
        for word in members[:3]
        for n in (1, 2, 3)
    ]
    train(rows, language="pt", model="word2vec-logreg", set={"vectors": str(file)})
    answers = LiveBundles(empty_volume).classifier.classify(["penalti", "hipoteca"], ["pt"] * 2).answers["topic"]
    assert best_labels(answers) == ["sport", "money"]


def test_a_pickle_is_no_file_of_vectors(train, tmp_path):
    (file := tmp_path / "vectors.bin").write_bytes(pickle.dumps({"gol": [1.0]}))
    with pytest.raises(TriagemError, match="holds no word vectors"):
        train(PT_ROWS, model="word2vec-svm", set={"vectors": str(file)})


def test_set_wins_over_a_recipes_table_and_that_over_the_top_of_the_file(tmp_path):
    (file := tmp_path / "tuning.toml").write_text("c = 2\nmin-df = 2\nstem = true\n[tfidf-svm]\nC = 3\nmin_df = 3")
    settings = LearningSettings(config=file, set=["min_df=4", "layers=8x4"])
    svm, logreg, network = (
        recipe.parameters() for recipe in chosen_recipes(["tfidf-svm", "bow-logreg", "lstm"], settings)
    )
    assert (svm["c"], svm["min_df"], svm["stem"], logreg["c"], network["layers"]) == (3, 4, True, 2, [8, 4])


@pytest.mark.parametrize(
    ("model", "parameters", "cause"),
    [
        ("tfidf-svm", {"epochs": 3}, "'epochs' is not among the hyperparameters of tfidf-svm: c, editing"),
        ("tfidf-svm", {"c": "-1"}, "c=-1: Input should be greater than 0"),
        ("tfidf-svm", {"c": "nan"}, "c=nan"),
        ("tfidf-svm", {"min_df": 999}, "no term is in 999 rows"),
        ("text-cnn", {"embeddings": "warm"}, "'random', 'frozen', 'tuned' or 'two-channel'"),
        ("text-cnn", {"vectors": "absent.vec"}, "a .vec or .bin file that exists"),
        ("lstm", {"imbalance": "smote", "embeddings": "random"}, "neither imbalance=smote"),
        ("tfidf-cnn", {"dimensions": 4}, "leave nothing of the vector"),
        ("ncd", {}, "only in `triagem compare`"),
    ],
)
def test_a_wrong_hyperparameter_is_refused_with_the_cause(train, model, parameters, cause):
    with pytest.raises(TriagemError, match=cause):
        train(PT_ROWS, model=model, set=parameters)


def test_the_subsequence_kernel_is_that_of_the_definition():
    # "cat" has ca, at and, with a gap, ct. "car" shares ca; "cart" shares ca, then at and ct with a gap more.
    decay = 0.5
    cat, cart = 2 + decay**2, 3 + 2 * decay**2 + decay**4
    found = SubsequenceSvm(length=2, decay=decay).kernel([b"cat"], [b"car", b"cat", b"cart", b"dog", b""])
    assert found[0] == pytest.approx([1 / cat, 1, (1 + decay + decay**3) / np.sqrt(cat * cart), 0, 0], abs=1e-6)


def test_sub_words_give_weight_to_forms_that_training_never_saw(train, empty_volume):
    assert not any("hospitalares" in row["text"] for row in PT_ROWS)
    for subwords in (False, True):
        train(PT_ROWS, set={"subwords": subwords})
        (labels,) = labels_for(LiveBundles(empty_volume).classifier, ["o médico e os hospitalares"])
        answers = LiveBundles(empty_volume).classifier.classify(["hospitalares"], ["pt"]).answers["topic"]
        assert (labels[0].name, answers.unknown_words[0]) == ("health", not subwords)
    assert best_labels(answers) == ["health"]
