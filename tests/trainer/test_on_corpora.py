import shutil

import pytest

from benchmarks.accuracy import discovered
from benchmarks.accuracy import tested as scores_on
from benchmarks.corpora import read_rows
from benchmarks.harness import train_quietly
from benchmarks.unlabelled import Trial, draw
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
    assert (news.coverage >= 0.9, reviews.coverage <= 0.2, news.calibration_error <= 0.05) == (True,) * 3
    rows = read_rows(corpora, "port10", "test")
    openings = labels_for(LiveBundles(long_volume).classifier, [" ".join(row["text"].split()[:12]) for row in rows])
    right = [labels[0].name == row["label"] for labels, row in zip(openings, rows, strict=True) if labels]
    assert (len(right) >= 0.4 * len(rows), sum(right) >= 0.75 * len(right)) == (True, True)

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


@pytest.fixture
def trial(corpora, empty_volume):
    return Trial(corpora, corpora, empty_volume, teacher=None, names=[], draws=1, development=False)


def test_a_stream_of_very_unequal_classes_still_helps_eight_rows_a_class(trial):
    labelled, others = draw(trial.rows("ag_news", "train"), 0)
    every = dict(zip(sorted({row["label"] for row in labelled}), (1, 3, 10, len(others)), strict=True))
    stream, test = (
        [row for at, row in enumerate(rows, 1) if not at % every[row["label"]]]
        for rows in (others, trial.rows("ag_news", "test"))
    )
    alone, helped = (trial.tested(trial.trained("ag_news", labelled, rows), "ag_news", test) for rows in (None, stream))
    assert helped.accuracy >= alone.accuracy + 0.1


def test_a_withheld_subject_is_left_alone_and_the_others_are_labelled(trial):
    training, test = (trial.rows("ag_news", split)[:4000] for split in ("train", "test"))
    new = training[0]["label"]
    task = trial.trained("ag_news", [row for row in training[::2] if row["label"] != new], training[1::2])
    withheld, known = (
        trial.tested(task, "ag_news", [row for row in test if (row["label"] == new) == is_new]).coverage
        for is_new in (True, False)
    )
    assert withheld <= 0.35
    assert known >= 0.8
