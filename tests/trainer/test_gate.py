import random

import numpy as np
import pytest
from scipy.sparse import csr_matrix
from sklearn.metrics import cohen_kappa_score

from benchmarks.corpora import full_text, read_rows
from benchmarks.harness import best_labels
from schemas.errors import TriagemError
from tests.support.bundles import DAMAGE, folder_of, live_folder
from tests.support.commands import output_of
from tests.support.events import labels_for
from tests.support.volumes import EN_ROWS, PT_ROWS
from trainer.release.chance import Skill
from trainer.release.rollout import promote
from worker.bundles.live import LiveBundles
from worker.bundles.volume import open_volume

SHUFFLED = random.Random(0).sample(PT_ROWS, len(PT_ROWS))


def mislabelled(rows):
    return [row | {"label": other["label"]} for row, other in zip(rows, rows[1:] + rows[:1], strict=True)]


@pytest.mark.parametrize(
    ("rows", "reason"),
    [
        ([row for row in SHUFFLED[:300] if row["label"] != "sport"], "lacks labels that the live model has: 'sport'"),
        (SHUFFLED[300:325], "25 examples to the live model's 300"),
        (mislabelled(SHUFFLED[:300]), "own rows it validates at"),
        (mislabelled(SHUFFLED[:300]) + SHUFFLED[300:], "on 150 rows that the live model never saw"),
    ],
    ids=["drops a label", "corrections alone", "same rows", "new rows"],
)
def test_a_worse_model_is_stored_and_goes_live_only_by_force(train, empty_volume, rows, reason):
    live = train(SHUFFLED[:300])[0]["pt"]
    refused = train(rows + EN_ROWS[::5])[0]["pt"]
    assert reason in refused.refusal
    assert open_volume(empty_volume).pointer("topic").live == {"pt": live.version}
    assert (empty_volume / "topic" / "pt" / refused.version).is_dir()
    forced = train(rows, force=True)[0]["pt"]
    assert open_volume(empty_volume).pointer("topic").live == {"pt": forced.version}


def test_the_gate_goes_by_a_holdout_file_and_lets_a_better_model_through(train, save):
    holdout = save(SHUFFLED[330:], "held.jsonl")
    train(SHUFFLED[:150])
    assert train(SHUFFLED[:330], holdout=holdout)[0]["pt"].refusal is None
    assert "on 120 held-out rows" in train(mislabelled(SHUFFLED[:330]), holdout=holdout)[0]["pt"].refusal
    assert train(SHUFFLED)[0]["pt"].refusal is None


@pytest.fixture
def news(corpora, train, empty_volume):
    """The live model's rows, new ones, and corrections: further rows that it gets wrong."""
    rows = [{"text": full_text(row), "label": row["label"]} for row in read_rows(corpora, "ag_news", "train")]
    random.Random(0).shuffle(rows)
    train(rows[:2000], language="en")
    guesses = LiveBundles(empty_volume).classifier.classify([row["text"] for row in rows[4000:]], assumed="en")
    pairs = zip(rows[4000:], best_labels(guesses.answers["topic"]), strict=True)
    return rows[:2000], rows[2000:4000], [row for row, guess in pairs if guess != row["label"]]


def partly_mislabelled(rows):
    return mislabelled(rows[: len(rows) * 6 // 10]) + rows[len(rows) * 6 // 10 :]


@pytest.mark.parametrize("spoilt", ["old rows", "new rows", "new rows beside the old", "one file"])
def test_corrections_do_not_hide_bad_labels(train, news, spoilt):
    old, new, corrections = news
    rows, later = {
        "old rows": (partly_mislabelled(old), corrections),
        "new rows": (partly_mislabelled(new), corrections),
        "new rows beside the old": (old + partly_mislabelled(new), corrections),
        "one file": (partly_mislabelled(new) + corrections, None),
    }[spoilt]
    assert train(rows, later=later, language="en")[0]["en"].refusal


@pytest.mark.parametrize("change", ["corrections", "new rows in place of the old", "a new class"])
def test_honest_changes_go_live(train, news, corpora, change):
    old, new, corrections = news
    posts = [row for row in read_rows(corpora, "newsgroups_bydate", "train") if row["label"] == "sci.electronics"]
    rows, later = {
        "corrections": (old, corrections),
        "new rows in place of the old": (new, corrections),
        "a new class": (old, [{"text": row["text"][-300:], "label": "electronics"} for row in posts]),
    }[change]
    assert train(rows, later=later, language="en")[0]["en"].refusal is None


def test_one_unseen_row_of_a_holdout_file_does_not_decide(train, save):
    train(SHUFFLED[:449])
    spoilt = mislabelled(SHUFFLED[:150]) + SHUFFLED[150:330]
    # The live model cannot get a class right that it does not have.
    holdout = save([*SHUFFLED[330:449], SHUFFLED[449] | {"label": "other"}], "held.jsonl")
    assert train(spoilt, holdout=holdout)[0]["pt"].refusal
    assert train(SHUFFLED[:400], holdout=save(SHUFFLED[400:449], "seen.jsonl"))[0]["pt"].refusal is None


@pytest.mark.parametrize("damage", ["truncated", "newer"])
def test_a_live_bundle_that_cannot_be_read_is_replaced_only_by_force(train, empty_volume, damage):
    live = train(SHUFFLED[:300])[0]["pt"]
    DAMAGE[damage][1](folder_of(open_volume(empty_volume).bundle("topic", "pt", live.version)))
    assert "cannot be compared with the live model" in train(SHUFFLED)[0]["pt"].refusal
    assert open_volume(empty_volume).pointer("topic").live == {"pt": live.version}
    assert train(SHUFFLED, force=True)[0]["pt"].refusal is None


def test_a_model_that_only_guesses_never_goes_live_unforced(train, empty_volume):
    for settings in ({}, {"promote": False}):
        manifest = train(mislabelled(SHUFFLED), **settings)[0]["pt"]
        assert "no better than guessing" in manifest.refusal
        with pytest.raises(TriagemError, match="needs --force"):
            promote(open_volume(empty_volume), "topic", [manifest.version])
    assert open_volume(empty_volume).pointer_if_any("topic") is None


def test_always_naming_the_commonest_class_is_guessing(train):
    rows = [row | {"label": "rare" if at % 20 == 0 else "usual"} for at, row in enumerate(SHUFFLED)]
    manifest = train(rows)[0]["pt"]
    assert manifest.validation.accuracy > 0.9
    assert "no better than guessing" in manifest.refusal


def test_a_model_of_a_few_rows_goes_live_and_says_that_it_is_not_validated(save, empty_volume):
    few = [row for label in ("sport", "health") for row in [row for row in PT_ROWS if row["label"] == label][:3]]
    printed = output_of("train", save(few), "--bundles", empty_volume, "--task", "topic", "--model", "tfidf-svm")
    assert b"Not validated (pt): 6 held-out rows are too few" in printed
    assert "It is not validated" in (live_folder(empty_volume) / "report.html").read_text()


def test_thousands_of_classes_keep_the_terms_that_tell_them_apart(train, empty_volume):
    chance, words = random.Random(1), [word for row in PT_ROWS for word in row["text"].split()]

    def text(number):
        return f"{' '.join(chance.choices(words, k=15))} marca{number} item{number}"

    rows = [{"text": text(number), "label": f"c{number}"} for number in range(3000) for _ in range(5)]
    manifest = train(rows, language="pt", model="naive-bayes", set={"complement": True})[0]["pt"]
    assert manifest.validation.accuracy > 0.5
    answers = labels_for(LiveBundles(empty_volume).classifier, [text(number) for number in range(200)])
    assert sum(label.name == f"c{number}" for number, labels in enumerate(answers) for label in labels) > 100


def test_skill_is_cohens_kappa_and_its_error_is_that_of_shuffled_guesses():
    chance = np.random.default_rng(0)
    truth = chance.choice(4, 300, p=[0.7, 0.1, 0.1, 0.1])
    guesses = np.where(chance.random(300) < 0.4, truth, chance.choice(4, 300))

    def skill(guessed):
        return Skill.of(*(csr_matrix(np.eye(4, dtype=bool)[labels]) for labels in (truth, guessed)))

    assert skill(guesses).kappa == pytest.approx(cohen_kappa_score(truth, guesses))
    shuffled = [skill(chance.permutation(guesses)).kappa for _ in range(500)]
    assert skill(guesses).error == pytest.approx(np.std(shuffled), rel=0.1)
