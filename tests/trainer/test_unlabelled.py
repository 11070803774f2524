"""Learning from the stream, on the demo's sample. The figures on public corpora are in test_on_corpora.py."""

import random

import numpy as np
import orjson
import pytest
import safetensors.numpy
from scipy.sparse import csr_matrix

from benchmarks.harness import train_quietly
from schemas.errors import TriagemError
from schemas.training import EvaluationSettings
from tests.support.events import events_for
from tests.support.volumes import EN_ROWS, PT_ROWS
from trainer.evaluation.evaluate import evaluate
from trainer.features import teacher
from trainer.unlabelled import self_training
from trainer.unlabelled.learners import naive_bayes
from trainer.unlabelled.shares import estimated_shares
from worker.bundles.live import LiveBundles
from worker.bundles.volume import open_volume
from worker.text.tokens import tokenize

TOPICS = sorted({row["label"] for row in PT_ROWS})
BY_TOPIC = {topic: [row for row in PT_ROWS if row["label"] == topic] for topic in TOPICS}
FEW = [row for rows in BY_TOPIC.values() for row in rows[:8]]
OTHERS = [row for rows in BY_TOPIC.values() for row in rows[8:]]
STREAM, TEST = [row for at, row in enumerate(OTHERS) if at % 4], OTHERS[::4]
CLASSES = """
economy.description = "economia, juros, preços"
health.description = "saúde, hospital, médico"
politics.description = "política, eleição, senado"
sport.description = "esporte, jogo, time"
technology.description = "tecnologia, aplicativo, celular"
""".encode()


@pytest.fixture
def learn(empty_volume, save):
    """Returns the manifests by language, and the notes."""

    def run(rows, stream=None, classes=None, **settings):
        if stream is not None:
            settings["unlabelled"] = [save([{"text": row["text"]} for row in stream], "stream.jsonl")]
        if classes:
            settings["classes"] = save(classes, "classes.toml")
        results, notes = train_quietly([save(rows)] if rows else [], bundles=empty_volume, **settings)
        return {result.manifest.language: result.manifest for result in results}, "\n".join(notes)

    return run


@pytest.fixture
def scores(empty_volume, save):
    settings = EvaluationSettings(bundles=empty_volume, task="topic")
    return lambda rows=TEST: evaluate(save(rows, "test.jsonl"), settings, lambda _: None)


def test_the_stream_makes_eight_rows_a_class_go_further_and_is_not_counted_as_labels(learn, scores):
    learn(FEW)
    alone = scores().accuracy
    manifest = learn(FEW, STREAM)[0]["pt"]
    assert scores().accuracy >= max(0.88, alone + 0.1)
    assert (manifest.validation.documents, sum(manifest.label_counts)) == (len(FEW), len(FEW))
    assert (manifest.unlabelled.documents, manifest.unlabelled.background_share) == (len(STREAM), 0)


def test_the_sample_is_bounded_routed_and_free_of_repeats_and_of_the_labelled_rows(learn):
    spanish = {"text": "El gobierno anunció ayer que los precios de la vivienda siguen subiendo en todo el país."}
    manifests, notes = learn(FEW, STREAM * 3 + FEW + EN_ROWS + [spanish])
    assert {language: found.unlabelled.documents for language, found in manifests.items()} == {"pt": len(STREAM)}
    assert "No model for en: it has no labelled rows" in notes
    assert learn(FEW, STREAM, unlabelled_limit=150, promote=False)[0]["pt"].unlabelled.documents == 150


def test_too_few_documents_leave_the_rows_to_themselves(learn):
    manifests, notes = learn(FEW, STREAM[:20])
    assert (manifests["pt"].unlabelled, "20 distinct unlabelled documents are too few" in notes) == (None, True)


def test_a_file_without_documents_is_an_error_and_a_bad_record_among_good_ones_is_left_out(learn, save):
    with pytest.raises(TriagemError, match=r"holds no document.*no text in"):
        learn(FEW, unlabelled=[save([{"payload": "um texto"}], "other.jsonl")])
    mixed = save([*STREAM, {"text": 7}], "mixed.jsonl")
    assert "Left out, as they are not documents: 1 of its records" in learn(FEW, unlabelled=[mixed])[1]


def test_the_field_options_describe_the_stream_and_the_spreadsheet_keeps_its_own_columns(learn, save):
    nested = save([{"post": {"body": row["text"]}} for row in STREAM], "nested.jsonl")
    assert learn(FEW, unlabelled=[nested], text_field=["post.body"])[0]["pt"].unlabelled.documents == len(STREAM)


def test_held_out_rows_do_not_seed_the_guesses(learn, monkeypatch):
    """Shuffled labels can be validated well only if they leak."""
    labels = random.Random(0).sample([row["label"] for row in FEW], len(FEW))
    seeds, table = [], self_training.SelfTraining.table
    monkeypatch.setattr(self_training.SelfTraining, "table", lambda *args: seeds.append(len(args[1])) or table(*args))
    manifest = learn([row | {"label": label} for row, label in zip(FEW, labels, strict=True)], STREAM)[0]["pt"]
    assert seeds == [32] * 5 + [40]
    assert manifest.validation.accuracy < 0.4


def test_a_stream_that_the_rows_do_not_bear_out_gets_little_weight(learn, scores):
    """The stream's clusters are subjects, and the labels go by one word."""
    rows = [
        {"text": f"{row['text']} {word}", "label": word}
        for row, word in zip(PT_ROWS, random.Random(0).choices(["urgente", "reprise"], k=len(PT_ROWS)), strict=True)
    ]
    learn(rows[::3], PT_ROWS[1::3])
    assert scores(rows[2::3]).accuracy >= 0.97


@pytest.mark.parametrize("classes", [None, CLASSES], ids=["rows", "names"])
def test_no_term_of_fewer_than_three_documents_reaches_the_bundle(learn, empty_volume, classes):
    secrets = {"xiquexiquense": 2, "zabumbeirada": 3}
    extra = [{"text": f"{row['text']} {word} {word}"} for word, count in secrets.items() for row in TEST[:count]]
    learn([] if classes else FEW, STREAM + extra, classes, set={"stem": False})
    (bundle,) = open_volume(empty_volume).live_bundles("topic").values()
    files = {path.name: path.read_bytes() for path in empty_volume.glob(f"topic/pt/{bundle.key[2]}/*")}
    arrays = [safetensors.numpy.load(content) for name, content in files.items() if name.endswith(".safetensors")]
    hashes = np.concatenate([array for file in arrays for array in file.values() if array.dtype == np.uint64])
    assert np.isin(tokenize(list(secrets)).hashes, hashes).tolist() == [False, True]
    assert [word.encode() in b"".join(files.values()) for word in secrets] == [False, True]


def test_names_alone_give_a_model_that_says_so_and_does_not_replace_a_validated_one(learn, scores):
    manifest = learn([], STREAM, CLASSES)[0]["pt"]
    assert (manifest.validation, "only the names" in manifest.not_validated) == (None, True)
    assert scores().accuracy >= 0.8
    assert learn([], STREAM, CLASSES)[0]["pt"].refusal is None
    validated = learn(FEW, STREAM, CLASSES)[0]["pt"]
    assert (validated.refusal, validated.not_validated) == (None, None)
    assert "it is not validated" in learn([], STREAM, CLASSES)[0]["pt"].refusal
    assert learn([], STREAM, CLASSES, force=True)[0]["pt"].refusal is None


def test_a_class_with_a_name_and_no_rows_is_learnt_and_one_that_is_absent_is_not_given(learn, scores):
    absent = b'astrology.description = "astrologia"\n'
    manifests, notes = learn([row for row in FEW if row["label"] != "sport"], STREAM, CLASSES + absent)
    assert (manifests["pt"].labels, "never given: 'astrology'" in notes) == (sorted([*TOPICS, "astrology"]), True)
    assert scores(BY_TOPIC["sport"]).accuracy >= 0.7
    assert scores().accuracy >= 0.8


def test_names_add_to_labelled_rows_without_a_stream(learn, scores):
    two = [row for rows in BY_TOPIC.values() for row in rows[:2]]
    learn(two)
    alone = scores(OTHERS).accuracy
    learn(two, classes=CLASSES, force=True)
    assert scores(OTHERS).accuracy > alone


def test_a_subject_that_the_rows_lack_is_named_and_left_alone(learn, empty_volume):
    known = [row for row in PT_ROWS if row["label"] != "sport"]
    facts = learn(known[::2], known[1::2] + BY_TOPIC["sport"][:70])[0]["pt"].unlabelled
    assert facts.background_share == pytest.approx(70 / 250, abs=0.12)
    assert {"time", "jogo", "campeonato", "torcida"} & set(facts.background_words)
    events = events_for(LiveBundles(empty_volume).classifier, [row["text"] for row in BY_TOPIC["sport"][70:]])
    reasons = [event.tasks["topic"].reason for event in events]
    assert reasons.count("other_subject") >= 0.7 * len(reasons)


def test_a_multi_label_task_learns_only_the_background(learn):
    rows = [row | {"label": [row["label"]]} for row in PT_ROWS[::2] if row["label"] != "sport"]
    manifests, notes = learn(rows, PT_ROWS[1::2], multi_label=True)
    assert (manifests["pt"].unlabelled.weight, "only the background class" in notes) == (0, True)
    assert manifests["pt"].unlabelled.background_share > 0.1


def test_labels_in_english_and_documents_in_portuguese_give_it_a_model(learn, scores, small_teacher):
    manifest = learn(EN_ROWS, STREAM, **small_teacher)[0]["pt"]
    assert (manifest.borrowed_from, manifest.validation, manifest.unlabelled.documents) == ("en", None, len(STREAM))
    assert scores().accuracy >= 0.85


def test_the_teacher_reads_a_document_once(learn, small_teacher, monkeypatch):
    read, embed = [], teacher.embed
    monkeypatch.setattr(teacher, "embed", lambda name, texts, *more: read.extend(texts) or embed(name, texts, *more))
    assert "will take" in learn(FEW, STREAM, **small_teacher)[1]
    assert len(read) >= len(STREAM)
    read.clear()
    learn(FEW, STREAM + TEST[:1], **small_teacher)
    assert len(read) == 1


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"economy\nsport\n", "is not TOML"),
        (b"[economy]\n", "two classes or more"),
        (b'economy = "juros"\nsport = "jogo"\n', "is not a table"),
        (b"[rec.sport]\n[economy]\n", r'needs quotes, as in \["rec.sport"\]'),
        (b'[economy]\ndescripton = "juros"\n[sport]\n', "'descripton' of the class 'economy'"),
        (b"[economy]\n[Economy]\n", "are the same class"),
        ('["saúde"]\n[sport]\n'.encode("cp1252"), "not in UTF-8"),
        (CLASSES.replace(b"sport.", b"sports."), "does not list: did you mean 'sports'"),
    ],
)
def test_a_wrong_file_of_classes_is_an_error_that_names_the_cause(learn, content, message):
    with pytest.raises(TriagemError, match=message):
        learn(FEW, STREAM, content)


def test_the_report_says_what_the_stream_gave(learn, empty_volume):
    learn([], STREAM, CLASSES)
    (folder,) = empty_volume.glob("topic/pt/*")
    assert orjson.loads((folder / "manifest.json").read_bytes())["format_version"] == 3
    assert all(words in (folder / "report.html").read_text() for words in ("only the names", f"{len(STREAM)}"))


def test_naive_bayes_scores_a_document_as_a_model_without_it_would():
    chance = np.random.default_rng(0)
    terms = (chance.random((60, 40)) * (chance.random((60, 40)) < 0.2)).astype(np.float32)
    targets = chance.dirichlet([0.3] * 3, 60).astype(np.float32)
    table = naive_bayes(csr_matrix(terms), targets)
    without = [
        terms[row] @ naive_bayes(csr_matrix(np.delete(terms, row, 0)), np.delete(targets, row, 0)).weights
        for row in range(60)
    ]
    # What remains is the document's part in the classes' sizes.
    assert np.abs(table.margins - without).mean() < 0.2 * np.abs(terms @ table.weights - without).mean()


@pytest.mark.parametrize(("sizes", "most_misplaced"), [([1] * 8, 0.04), ([40, 20, 8, 4, 2, 1, 1, 0], 0.17)])
def test_the_classes_shares_of_the_stream_are_estimated_from_eight_rows_each(sizes, most_misplaced):
    shares, misplaced = np.divide(sizes, sum(sizes)), []
    for chance in map(np.random.default_rng, range(8)):
        documents, rows = np.eye(8)[chance.choice(8, 5000, p=shares)], np.eye(8).repeat(8, axis=0)
        margins = [2 * truth + chance.normal(size=truth.shape) for truth in (documents, rows)]
        misplaced.append(np.abs(estimated_shares(*margins, rows) - shares).sum() / 2)
    assert np.mean(misplaced) <= most_misplaced
