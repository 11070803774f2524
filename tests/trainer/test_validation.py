import random

import numpy as np
import pytest

from benchmarks.harness import best_labels, corpus_of
from schemas.errors import TriagemError
from tests.support.events import labels_for
from tests.support.volumes import EN_ROWS, PT_ROWS
from trainer.data.splits import make_folds
from trainer.evaluation.compare import paired_p_value
from worker.bundles.live import LiveBundles

SHUFFLED = random.Random(0).sample(PT_ROWS, len(PT_ROWS))


def test_copies_and_groups_never_straddle_a_split():
    rows = [row | {"Autor": f"author {at % 40}"} for at, row in enumerate(PT_ROWS)]
    rows += [rows[0] | {"text": rows[0]["text"].upper() + "!", "Autor": "AUTHOR 1"}, rows[5] | {"Autor": None}]
    splits = make_folds(corpus_of(rows, "pt", group_by="autor"), 5, 0)
    assert sorted(np.concatenate([split.held_out for split in splits])) == list(range(len(rows)))
    fold_of = {row: fold for fold, split in enumerate(splits) for row in split.held_out}
    assert all(fold_of[at] == fold_of[at % 40] for at in range(len(PT_ROWS)))
    assert fold_of[0] == fold_of[1] == fold_of[len(rows) - 2]
    assert fold_of[5] == fold_of[len(rows) - 1]


def test_a_reply_that_quotes_a_post_stays_with_it():
    chance, words = random.Random(0), sorted({word for row in PT_ROWS for word in row["text"].split()})
    posts = [" ".join(chance.choices(words, k=120)) for _ in range(100)]
    replies = [f"> {post[:500]}\n{' '.join(chance.choices(words, k=60))}" for post in posts]
    rows = [{"text": f"{text} {PT_ROWS[0]['text']}", "label": "ab"[at % 2]} for at, text in enumerate(posts + replies)]
    splits = make_folds(corpus_of(rows, "pt"), 5, 0)
    assert all(30 <= len(split.held_out) <= 50 for split in splits)
    assert sum(row + 100 in split.held_out for split in splits for row in split.held_out) >= 97


def test_grouping_takes_away_the_credit_for_knowing_the_author(train):
    rows = [
        {"text": f"{row['text']} {f'assinado{at % 30} ' * 3}", "label": f"class {at % 30 % 3}", "author": at % 30}
        for at, row in enumerate(SHUFFLED)
    ]
    assert train(rows)[0]["pt"].validation.accuracy > 0.9
    assert train(rows, group_by="author")[0]["pt"].validation.accuracy < 0.5


def test_a_split_by_time_holds_out_the_latest_fifth():
    rows = [row | {"day": f"{2450 - at}-01-31"} for at, row in enumerate(SHUFFLED)]
    (split,) = make_folds(corpus_of(rows, "pt", split_by_time="day"), 5, 0)
    assert split.held_out.tolist() == list(range(90))


@pytest.mark.parametrize(
    ("extra", "settings", "cause"),
    [
        ({}, {"group_by": "author"}, "no row has 'author'"),
        ({"author": "one"}, {"group_by": "author"}, "all rows are of one group"),
        ({"day": "yesterday"}, {"split_by_time": "day"}, "line 1: 'day' holds no time"),
        ({"day": 1_800_000_000}, {"split_by_time": "day"}, "all rows have the same time"),
    ],
)
def test_a_split_that_cannot_be_made_is_refused(train, extra, settings, cause):
    with pytest.raises(TriagemError, match=cause):
        train([row | extra for row in PT_ROWS], **settings)


def test_a_holdout_file_is_scored_without_its_copies_and_changes_no_weight(train, save):
    manifests, notes = train(SHUFFLED[:350], holdout=save(SHUFFLED[340:], "held.jsonl"))
    assert manifests["pt"].holdout.documents == 100
    assert manifests["pt"].holdout.accuracy > 0.7
    assert "have the same text: 10 rows" in notes
    assert train(SHUFFLED[:350])[0]["pt"].probes == manifests["pt"].probes


@pytest.mark.parametrize("header", ["Newsgroups: talk.{label}.misc", "Seção:\t{code}"])
def test_a_header_that_gives_the_label_away_is_read_neither_in_training_nor_in_serving(train, empty_volume, header):
    def headed(label, text):
        line = header.format(label=label, code=f"code{ord(label[1])}{len(label)}")
        return f"From: user{len(text)}\r\n{line}\r\n\r\n{text}"

    rows = [row | {"text": headed(row["label"], row["text"])} for row in EN_ROWS]
    manifests, notes = train(rows)
    assert manifests["en"].text.ignored_headers == [header.split(":")[0].lower()]
    assert "give the label away" in notes
    texts = [headed(label, "The coach says the team will win the match").upper() for label in ("health", "sport")]
    misleading, honest = labels_for(LiveBundles(empty_volume).classifier, texts)
    assert misleading == honest
    assert honest[0].name == "sport"
    assert train(rows, keep_headers=True)[0]["en"].validation.accuracy > manifests["en"].validation.accuracy


def test_a_suspicious_word_gets_a_warning_and_stays(train, empty_volume):
    rows = [row | {"text": row["text"] + " boletim" * (row["label"] == "health")} for row in PT_ROWS]
    assert "has 'boletim (health)'" in train(rows)[1]
    assert best_labels(LiveBundles(empty_volume).classifier.classify(["boletim"], ["pt"]).answers["topic"]) == [
        "health"
    ]
    assert "warning" not in train(PT_ROWS)[1]


def counts(manifest):
    return dict(zip(manifest.labels, manifest.label_counts, strict=True))


def test_a_later_file_replaces_rows_of_the_same_id_or_text(train):
    rows = [row | {"id": at} for at, row in enumerate(PT_ROWS)]
    sport = [row for row in rows if row["label"] == "sport"]
    later = [{"id": sport[0]["id"], "text": "Um texto todo novo sobre a vacina"}, {"text": sport[1]["text"].upper()}]
    manifests, notes = train(rows, later=[row | {"label": "health"} for row in later])
    assert (counts(manifests["pt"])["sport"], counts(manifests["pt"])["health"]) == (88, 92)
    assert "same id or text: 2 rows" in notes


def test_files_that_each_number_their_rows_replace_nothing(train):
    first, second = ([row | {"id": at} for at, row in enumerate(half)] for half in (SHUFFLED[:200], SHUFFLED[200:]))
    manifests, notes = train(first, later=second)
    assert sum(manifests["pt"].label_counts) == len(PT_ROWS)
    assert "its ids replace nothing" in notes


def test_the_paired_test_allows_for_shared_training_rows():
    differences = np.array([0.01, 0.03, 0.02, 0.0, 0.04])
    # t = 0.02 / sqrt((1/5 + 1/4) * 0.00025) = 1.886, with four degrees of freedom.
    assert paired_p_value(differences, 0.25) == pytest.approx(0.1324, abs=1e-3)
    assert paired_p_value(np.zeros(5), 0.25) == 1
