import pytest
from pydantic import ValidationError

from schemas.errors import first_problem
from schemas.settings import CopySettings, PruneSettings, WorkerSettings
from schemas.training import ComparisonSettings, DiscoverySettings, TrainingSettings


def test_options_come_from_the_environment_unless_given(monkeypatch):
    for name, value in {"BROKERS": "a:1", "GROUP": "g", "INPUT_TOPIC": "x, y", "KAFKA": "a.b=1,2 'c=d e=f'"}.items():
        monkeypatch.setenv(f"TRIAGEM_{name}", value)
    settings = WorkerSettings(bundles=".", group="given")
    assert (settings.brokers, settings.group, settings.input_topic) == ("a:1", "given", ["x", "y"])
    assert {key: value.get_secret_value() for key, value in settings.kafka.items()} == {"a.b": "1,2", "c": "d e=f"}


def test_client_settings_are_never_shown():
    assert "hunter2" not in repr(WorkerSettings(bundles=".", brokers="a:1", kafka=["sasl.password=hunter2"]))
    with pytest.raises(ValidationError) as caught:
        WorkerSettings(bundles=".", brokers="a:1", kafka=["sasl.password hunter2"])
    assert first_problem(caught.value) == ("kafka", "write each as KEY=VALUE")


@pytest.mark.parametrize(
    "model", [WorkerSettings, TrainingSettings, ComparisonSettings, DiscoverySettings, PruneSettings, CopySettings]
)
def test_a_url_is_not_taken_for_a_folder(model):
    others = {
        name: "." if name == "source" else "a" for name, field in model.model_fields.items() if field.is_required()
    }
    with pytest.raises(ValidationError) as caught:
        model(**others | {"bundles": "s3://key:hunter2@bucket/prefix"})
    name, problem = first_problem(caught.value)
    assert (name, "s3:// is a URL" in problem, "hunter2" in problem) == ("bundles", True, False)


def test_a_tilde_that_no_shell_has_seen_is_the_home_folder(monkeypatch, tmp_path):
    monkeypatch.setenv("HOME", str(tmp_path))
    assert PruneSettings(bundles="~/bundles").bundles == tmp_path / "bundles"
