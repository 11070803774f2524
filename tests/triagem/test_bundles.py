import orjson
import pytest

from tests.support.bundles import clone
from tests.support.commands import complaint_of, output_of
from worker.bundles.volume import open_volume


def test_an_operator_sees_copies_and_verifies_the_bundles(volume, tmp_path):
    refused = clone(volume, refusal="[bold]worse\x1b[2J")
    table = output_of("bundles", "list", "--bundles", volume).decode()
    assert all(part in table for part in ("_language", "sentiment", refused, r"[bold]worse\x1b[2J"))

    production = ["--bundles", tmp_path / "production", "--task", "topic"]
    output_of("bundles", "copy", "--source", volume, *production)
    listed = orjson.loads(output_of("bundles", "list", "--json", *production))
    versions = open_volume(volume).pointer("topic").live
    assert {row["language"]: (row["version"], row["state"]) for row in listed} == {
        language: (version, "stored") for language, version in versions.items()
    }
    shown = orjson.loads(output_of("bundles", "show", versions["pt"], *production))
    assert (shown["pointer"], "sport" in shown["manifests"][0]["labels"]) == (None, True)

    assert output_of("bundles", "verify", *production).count(b"Whole") == 2
    (tmp_path / "production" / "topic" / "en" / versions["en"] / "seen.safetensors").write_bytes(b"")
    assert "seen.safetensors does not match its checksum" in complaint_of("bundles", "verify", *production)


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("promote --task topics", "no task 'topics'"),
        ("promote --task topic ../../elsewhere", "no version 'elsewhere'"),
        ("shadow --task topic --share 10", "--share: "),
        ("rollback", "--task is required"),
    ],
)
def test_a_mistake_is_named_and_changes_nothing(volume, arguments, cause):
    before = set(volume.rglob("*"))
    assert cause in complaint_of("bundles", *arguments.split(), "--bundles", volume)
    assert set(volume.rglob("*")) == before
