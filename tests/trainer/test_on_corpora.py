import shutil

import pytest

from benchmarks.accuracy import discovered
from benchmarks.accuracy import tested as scores_on
from benchmarks.corpora import read_rows
from benchmarks.harness import train_quietly
from tests.support.events import labels_for
from tests.support.volumes import QUICK
from trainer.data.examples import Examples
from trainer.data.leaks import leaking_headers
from worker.bundles.live import LiveBundles


def test_a_news_model_labels_its_own_kind_and_few_reviews_and_outlives_a_few_corrections(
    long_volume, corpora, save, tmp_path
):
    news, reviews = (scores_on(corpora, name, long_volume, "topic", None) for name in ("port10", "b2w_10k"))
    print(
        f"Labelled {news.coverage:.1%} of its own, {reviews.coverage:.1%} of reviews; ECE {news.calibration_error:.3f}"
    )
    assert (news.coverage >= 0.9, reviews.coverage <= 0.1, news.calibration_error <= 0.05) == (True,) * 3
    headline = "O Banco Central elevou a taxa de juros e a inflação preocupa o mercado financeiro"
    assert labels_for(LiveBundles(long_volume).classifier, [headline])[0]

    volume = shutil.copytree(long_volume, tmp_path / "volume")
    (trained,), _ = train_quietly([save(read_rows(corpora, "port10", "test")[:25])], bundles=volume)
    assert trained.manifest.refusal
    assert scores_on(corpora, "port10", volume, "topic", None).accuracy == news.accuracy


@pytest.mark.parametrize(
    ("name", "leaks"),
    [("newsgroups_19997", ["newsgroups", "xref"]), ("newsgroups_bydate", []), ("reuters21578", [])],
)
def test_only_headers_that_give_the_label_away_are_found(corpora, name, leaks):
    rows = read_rows(corpora, name, "train")
    labels = [tuple(row.get("labels") or [row["label"]]) for row in rows]
    assert leaking_headers(Examples([row["text"] for row in rows], labels)) == leaks


def test_a_theme_that_training_lacked_is_offered_as_a_cluster(corpora, empty_volume):
    count, size = discovered(corpora, "GASTRONOMIA", empty_volume, **QUICK)
    assert count >= max(10, 0.7 * size)
