import gzip
from concurrent.futures import ThreadPoolExecutor
from itertools import pairwise

import numpy as np
import pytest
from sklearn.feature_extraction.text import TfidfVectorizer

from benchmarks.corpora import full_text, read_rows
from benchmarks.harness import best_labels, corpus_of, train_quietly
from schemas.errors import TriagemError
from tests.support import reference
from tests.support.bundles import clone
from tests.support.commands import json_lines
from tests.support.events import labels_for
from tests.support.volumes import EN_ROWS, PT_ROWS
from trainer.features.vocabulary import Text, fit_vocabulary
from trainer.language.stopwords import stopword_lists
from trainer.release.rollout import promote
from worker.bundles import folder
from worker.bundles.live import LiveBundles
from worker.bundles.volume import WEIGHTS_FILE, open_volume


def test_the_features_are_those_of_scikit_learn():
    corpus, dropped = corpus_of(PT_ROWS, "pt"), stopword_lists()["pt"].words
    texts, ours = corpus.texts, fit_vocabulary(corpus, Text(ngrams=2)).training_matrix
    vectorizer = TfidfVectorizer(sublinear_tf=True, analyzer=lambda text: map(str, reference.terms(text, dropped, 2)))
    theirs = vectorizer.fit_transform(texts)
    assert ours.shape == theirs.shape
    assert np.allclose((ours @ ours.T).toarray(), (theirs @ theirs.T).toarray(), atol=1e-5)


@pytest.mark.parametrize("model", ["tfidf-svm", "tfidf-logreg"])
@pytest.mark.parametrize("classes", [{"sport", "health"}, {"sport", "health", "economy"}], ids=len)
def test_each_language_gets_a_model_that_labels_unseen_rows(train, empty_volume, model, classes):
    rows = [row for row in PT_ROWS + EN_ROWS if row["label"] in classes]
    manifests, _ = train([row for at, row in enumerate(rows) if at % 5], model=model)
    assert {language: manifest.recipe for language, manifest in manifests.items()} == {"pt": model, "en": model}
    answers = LiveBundles(empty_volume).classifier.classify([row["text"] for row in rows[::5]]).answers["topic"]
    assert np.mean(np.equal(best_labels(answers), [row["label"] for row in rows[::5]])) > 0.85


def test_scores_are_calibrated_and_negation_counts(corpora, empty_volume):
    train_quietly([corpora / "b2w_10k" / "train.jsonl.gz"], bundles=empty_volume)
    classifier, rows = LiveBundles(empty_volume).classifier, read_rows(corpora, "b2w_10k", "test")
    labelled = zip(labels_for(classifier, map(full_text, rows)), rows, strict=True)
    scores, right = np.array([(given[0].score, given[0].name == row["label"]) for given, row in labelled if given]).T
    bins = np.minimum(scores * 10, 9).astype(int)
    assert np.abs(np.bincount(bins, scores - right)).sum() / len(scores) < 0.05
    answers = classifier.classify(["gostei do produto", "não gostei do produto"]).answers["topic"]
    assert best_labels(answers) == ["positive", "negative"]


def test_the_same_rows_give_the_same_model_however_they_are_saved(train):
    clean = train(PT_ROWS)[0]["pt"]
    awkward = b"\xef\xbb\xbf" + json_lines(PT_ROWS).replace(b"\n", b"\r\n\r\n").rstrip()
    assert train(awkward)[0]["pt"].checksums[WEIGHTS_FILE] == clean.checksums[WEIGHTS_FILE]
    assert (
        train(gzip.compress(awkward), "data.jsonl.gz")[0]["pt"].checksums[WEIGHTS_FILE] == clean.checksums[WEIGHTS_FILE]
    )


def test_a_few_rows_of_another_language_get_no_model(train):
    manifests, notes = train(PT_ROWS + EN_ROWS[:20])
    assert list(manifests) == ["pt"]
    assert "No model for en" in notes


def test_a_stated_language_takes_every_row(train):
    manifests, _ = train(PT_ROWS[:50] + EN_ROWS[:50], language="en")
    assert {language: sum(manifest.label_counts) for language, manifest in manifests.items()} == {"en": 100}


def test_rows_that_cannot_be_used_are_reported(train):
    extra = [{"text": PT_ROWS[0]["text"], "label": label} for label in ("lonely", " ", None)]
    manifests, notes = train([*PT_ROWS, *extra, {"text": "123", "label": "sport"}])
    assert sum(manifests["pt"].label_counts) == len(PT_ROWS)
    for expected in (
        "with no label: 2 of its rows (line 452, 453)",
        "with no words: 1 of the rows",
        "one example, which cannot be validated: 'lonely'",
    ):
        assert expected in notes


@pytest.mark.parametrize(
    ("rows", "cause"),
    [
        (b"", "is empty"),
        (json_lines(PT_ROWS[:3]) + b'{"text": \n', "line 4: the value is not JSON"),
        ([{"text": "um texto", "cor": "a"}], "its fields are 'text', 'cor'"),
        ([{"text": "um texto", "label": {"a": 1}}], "the label is an object"),
        ([row for row in PT_ROWS if row["label"] == "sport"], "two classes .* only 'sport' has"),
        ([{"text": "El gobierno y los precios de la vivienda", "label": "a"}], r"not in en or pt \(found: es"),
    ],
    ids=range(6),
)
def test_data_that_cannot_be_trained_on_is_refused_with_the_cause(train, empty_volume, rows, cause):
    with pytest.raises(TriagemError, match=cause):
        train(rows)
    assert open_volume(empty_volume).live_tasks() == []


def test_publishing_one_language_keeps_the_other_and_the_history(train, empty_volume):
    first, second = train(PT_ROWS + EN_ROWS)[0], train(PT_ROWS)[0]
    stored = train(PT_ROWS, promote=False)[0]["pt"]
    pointer = open_volume(empty_volume).pointer("topic")
    assert pointer.live == {"en": first["en"].version, "pt": second["pt"].version}
    assert [release.versions["pt"] for release in pointer.history] == [first["pt"].version, second["pt"].version]
    assert (empty_volume / "topic" / "pt" / stored.version / "manifest.json").exists()


def test_a_trainer_that_fails_midway_changes_nothing_live(train, empty_volume, monkeypatch):
    train(PT_ROWS + EN_ROWS)
    before, write = open_volume(empty_volume).pointer("topic"), folder._write_synced

    def fill_the_disk(path, content):
        if path.parts[-3] == "pt" and path.name == "manifest.json":
            raise OSError("no space left")
        write(path, content)

    monkeypatch.setattr(folder, "_write_synced", fill_the_disk)
    with pytest.raises(OSError, match="no space"):
        train(PT_ROWS + EN_ROWS)
    assert open_volume(empty_volume).pointer("topic") == before
    assert [path.name for path in (empty_volume / "topic" / "pt").iterdir()] == [before.live["pt"]]


def test_trainers_that_publish_at_once_all_count(volume):
    versions = [clone(volume, language=language) for language in ("pt", "en") * 8]
    with ThreadPoolExecutor(8) as pool:
        list(pool.map(lambda version: promote(open_volume(volume), "topic", [version]), versions))
    history = open_volume(volume).pointer("topic").history
    changes = [set(later.versions.values()) - set(earlier.versions.values()) for earlier, later in pairwise(history)]
    assert sorted(version for changed in changes for version in changed) == sorted(versions)


def test_a_csv_from_brazilian_excel_gives_the_same_model(train):
    lines = [
        "Relatório de notícias;",
        "",
        "Texto;Categoria",
        *(f'"{row["text"].replace(chr(34), "")}";{row["label"]}' for row in PT_ROWS),
    ]
    manifests, notes = train("\r\n".join(lines).encode("cp1252", "replace"), "dados.csv")
    assert manifests["pt"].checksums[WEIGHTS_FILE] == train(PT_ROWS)[0]["pt"].checksums[WEIGHTS_FILE]
    assert "as csv in windows-1252: text from 'Texto'; label from 'Categoria'" in notes


def test_spellings_of_a_label_become_one_class(train):
    spellings = ["Saúde", "Saúde", "saúde ", "SAÚDE", "Saude."]
    rows = [row | {"label": spellings[at % 5]} if row["label"] == "health" else row for at, row in enumerate(PT_ROWS)]
    manifests, notes = train(rows)
    assert dict(zip(manifests["pt"].labels, manifests["pt"].label_counts, strict=True))["Saúde"] == 90
    assert "Merged into the class 'Saúde'" in notes
    assert "5 classes: Saúde 90, economy 90" in notes


def test_copies_and_conflicts_are_reported(train):
    copy, conflict = (
        PT_ROWS[0] | {"text": PT_ROWS[0]["text"].upper()},
        PT_ROWS[1] | {"label": PT_ROWS[1]["label"] + "|other"},
    )
    _, notes = train([*PT_ROWS, copy, conflict])
    for expected in ("2 rows repeat another's text", "1 texts have conflicting labels", "1 rows have several labels"):
        assert expected in notes


def test_short_rows_whose_language_cannot_be_told_stay_with_their_class(train):
    rows = [
        row | {"label": f"{code} {row['label']}"}
        for code, sample in (("pt", PT_ROWS), ("en", EN_ROWS))
        for row in sample
    ]
    short = [{"text": text, "label": "pt sport"} for text in ("zzqx vvkj", "goooolaçooo", "la bombonera")]
    manifests, _ = train(rows + short, model="tfidf-svm")
    assert {language: sum(manifest.label_counts) for language, manifest in manifests.items()} == {"pt": 453, "en": 450}


def test_a_third_language_needs_only_a_stopword_list(train, empty_volume, tmp_path):
    (lists := tmp_path / "lists").mkdir()
    (lists / "es.txt").write_text("el la los las de y en que un del")
    sentences = {
        "deporte": ["El equipo ganó el partido de ayer", "Los jugadores perdieron el partido y la liga"],
        "dinero": ["El banco subió los precios y los impuestos", "Los impuestos y la deuda del país crecen"],
    }
    train(
        [{"text": text, "label": label} for label, texts in sentences.items() for text in texts],
        stopwords=lists,
        model="auto",
    )
    (labels,) = labels_for(
        LiveBundles(empty_volume).classifier, ["Mañana hay un partido muy importante para el equipo"]
    )
    assert labels[0].name == "deporte"
