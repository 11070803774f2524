import pytest
from pydantic import ValidationError

from schemas.errors import first_problem
from schemas.settings import WorkerSettings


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
