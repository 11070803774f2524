import numpy as np

from benchmarks.corpora import full_text, read_rows
from benchmarks.harness import best_labels, train_quietly
from benchmarks.pages import as_page
from benchmarks.routing import detect_all, routing_scores
from worker.bundles.live import LiveBundles

AT_LEAST = {
    "Sentences: pt found": 0.995,
    "Sentences: en found": 0.995,
    "Word pairs: pt found": 0.85,
    "Word pairs: en found": 0.9,
    "Reviews: pt found": 0.98,
}
AT_MOST = {
    "Sentences: others taken": 0.004,
    "Word pairs: others taken": 0.02,
    "FLORES: gl taken for pt": 0.15,
    "FLORES: es taken for pt": 0.005,
}


def test_languages_are_routed_well(classifier, corpora):
    scores = routing_scores(corpora, lambda texts: detect_all(classifier.detector, texts)[0])
    print(scores)
    assert [name for name, least in AT_LEAST.items() if not scores[name] >= least] == []
    assert [name for name, most in AT_MOST.items() if not scores[name] <= most] == []


def test_a_page_around_an_article_hardly_changes_its_label(empty_volume, corpora):
    train_quietly([corpora / "port10" / "train.jsonl.gz"], bundles=empty_volume, model="tfidf-svm", ngrams=1)
    classifier, texts = LiveBundles(empty_volume).classifier, list(map(full_text, read_rows(corpora, "port10", "test")))
    plain, wrapped = (
        best_labels(classifier.classify(form).answers["topic"]) for form in (texts, [as_page(t, True) for t in texts])
    )
    assert np.not_equal(plain, wrapped).mean() < 0.01
