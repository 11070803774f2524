import hashlib
import shutil
from pathlib import Path

import numpy as np
import orjson
import pytest
import safetensors.numpy

from schemas.errors import TriagemError
from tests.support.bundles import live_folder
from tests.support.commands import parse_lines
from tests.support.events import events_for
from tests.support.volumes import train_sample
from worker.bundles.live import LiveBundles


def retrain(volume, task="topic"):
    return train_sample(volume, task, label_field="topic", model="tfidf-svm")


def serving(bundles):
    return {language: model.version for language, model in bundles.classifier.tasks["topic"].items()}


def edit_json(path, **changes):
    path.write_bytes(orjson.dumps(orjson.loads(path.read_bytes()) | changes))


def edit_array(folder, name, change):
    """Keeps the checksum right, as someone with write access could."""
    arrays = safetensors.numpy.load_file(folder / "weights.safetensors")
    content = safetensors.numpy.save(arrays | {name: np.ascontiguousarray(change(arrays[name]))})
    (folder / "weights.safetensors").write_bytes(content)
    edit_json(folder / "manifest.json", checksums={"weights.safetensors": hashlib.sha256(content).hexdigest()})


DAMAGE = {
    "checksum": lambda folder: (folder / "weights.safetensors").write_bytes(b"half"),
    "cannot read": lambda folder: (folder / "weights.safetensors").unlink(),
    "not JSON": lambda folder: (folder / "manifest.json").write_text("{"),
    "has format 99": lambda folder: edit_json(folder / "manifest.json", format_version=99),
    "labels and settings do not match": lambda folder: edit_json(folder / "manifest.json", labels=list("abcde")),
    "weights do not match": lambda folder: edit_array(folder, "weights", lambda weights: weights[:10]),
    "differ in size": lambda folder: edit_array(folder, "idf", lambda idf: idf[:10]),
    "no finite float32": lambda folder: edit_array(folder, "bias", lambda bias: bias * np.nan),
    "answers that it gave": lambda folder: edit_array(folder, "weights", lambda weights: weights[::-1]),
}


@pytest.mark.parametrize("cause", DAMAGE)
def test_a_damaged_bundle_never_serves_and_is_taken_once_it_is_whole(volume, tmp_path, caplog, cause):
    bundles = LiveBundles(volume)
    old, new = serving(bundles), retrain(volume)
    folder = volume / "topic" / "pt" / new["pt"]
    whole = shutil.copytree(folder, tmp_path / "whole")
    DAMAGE[cause](folder)

    bundles.refresh()
    assert serving(bundles) == old
    assert cause in caplog.text
    with pytest.raises(TriagemError, match=cause):
        LiveBundles(volume)

    shutil.copytree(whole, folder, dirs_exist_ok=True)
    bundles.refresh()
    assert serving(bundles) == new


def test_a_language_table_that_points_outside_itself_is_refused(volume):
    edit_array(live_folder(volume, "_language", "all"), "evidence", lambda evidence: evidence[:5])
    with pytest.raises(TriagemError, match="points past"):
        LiveBundles(volume)


def test_a_pointer_cannot_lead_outside_the_volume(volume):
    edit_json(volume / "topic" / "live.json", live={"pt": "../../../elsewhere"})
    with pytest.raises(TriagemError, match="not valid: live"):
        LiveBundles(volume)


def test_bundles_keep_serving_while_the_volume_is_away(volume):
    bundles = LiveBundles(volume)
    old, away = serving(bundles), volume.rename(volume.with_name("away"))
    bundles.refresh()
    assert serving(bundles) == old
    new = retrain(away.rename(volume))
    bundles.refresh()
    assert serving(bundles) == new


def test_a_later_task_does_not_join(volume):
    bundles = LiveBundles(volume)
    retrain(volume, task="experiment")
    bundles.refresh()
    assert list(bundles.classifier.tasks) == ["sentiment", "topic"]


@pytest.mark.parametrize("folder", ["format-2", "format-3"])
def test_stored_bundles_give_the_answers_that_they_gave(folder):
    stored = Path(__file__).with_name("released") / folder
    expected = parse_lines((stored / "answers.jsonl").read_bytes())
    classifier = LiveBundles(stored, alternatives=1, explain=True).classifier
    events = events_for(classifier, [row["text"] for row in expected], assume_language="pt")
    for event, row in zip(events, expected, strict=True):
        for answer in row["tasks"].values():
            for label in answer["labels"] + answer.get("alternatives", []):
                label["score"] = pytest.approx(label["score"], abs=2e-4)
        found = event.model_dump(exclude_unset=True)["tasks"]
        for task, answer in found.items():
            if answer["status"] == "uncertain":  # Format 2's answers were stored without reasons.
                row["tasks"][task].setdefault("reason", answer["reason"])
        assert found == row["tasks"]


def test_bundles_of_format_1_give_the_answers_that_they_gave():
    stored = Path(__file__).with_name("released") / "format-1"
    expected = parse_lines((stored / "answers.jsonl").read_bytes())
    events = events_for(LiveBundles(stored).classifier, [row["text"] for row in expected])
    for event, row in zip(events, expected, strict=True):
        (label,) = event.tasks["topic"].labels
        assert (event.language.code, label.name) == (row["language"], row["label"])
        assert label.score == pytest.approx(row["score"], abs=2e-4)
