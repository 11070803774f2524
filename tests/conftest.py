import os
import shutil
import tempfile
import uuid
from pathlib import Path

import pytest
from hypothesis import settings

from benchmarks.corpora import DEFAULT_FOLDER
from benchmarks.harness import train_quietly
from deploy.local_kafka import KAFKA_VERSION, LocalKafka, missing_tools
from tests.support.commands import Workers
from tests.support.kafka import SHORT_WAITS, Topics
from tests.support.proxy import Proxy
from tests.support.volumes import train_sample
from triagem.demo.tour import TASKS
from worker.bundles.folder import FolderStore
from worker.bundles.live import LiveBundles

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=300)
settings.load_profile("seeded")

for name in [name for name in os.environ if name.startswith("TRIAGEM_")]:
    del os.environ[name]


def unavailable(reason):
    (pytest.fail if os.environ.get("CI") else pytest.skip)(reason)


def made_once(tmp_path_factory, name, make):
    """A folder that all of a run's processes share."""
    base = tmp_path_factory.getbasetemp()
    folder = (base.parent if "PYTEST_XDIST_WORKER" in os.environ else base) / name
    with FolderStore(folder.parent / "locks").lock(name):
        if not folder.exists():
            make(aside := tmp_path_factory.mktemp(name))
            aside.rename(folder)
    return folder


def pytest_addoption(parser):
    parser.addoption("--corpora", type=Path, default=DEFAULT_FOLDER, help="the folder of public corpora")
    parser.addoption("--kafka-version", default=KAFKA_VERSION, help="the broker's, as on Maven Central")


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    for item in items:
        if "java" in item.fixturenames:
            item.add_marker("kafka")


@pytest.fixture(scope="session")
def corpora(request):
    folder = request.config.getoption("corpora")
    if not folder.is_dir():
        unavailable(f"no corpora in {folder}; see docs/development.md")
    return folder


@pytest.fixture(scope="session")
def java():
    if missing := missing_tools():
        unavailable(f"real Kafka needs Java and Maven; not found: {', '.join(missing)}")


@pytest.fixture(scope="session")
def tool():
    """Finds a program that checks the files in deploy/."""
    return lambda name: shutil.which(name) or unavailable(f"{name} is not on the PATH; see docs/deploying.md")


@pytest.fixture
def open_folder():
    """Unlike `tmp_path`, other users may enter it."""
    with tempfile.TemporaryDirectory(prefix="triagem-test-") as folder:
        Path(folder).chmod(0o755)
        yield Path(folder)


@pytest.fixture(scope="session")
def start_kafka(java, request):
    """For a test that needs a broker of its own."""
    version = request.config.getoption("kafka_version")
    return lambda settings={}, **more: LocalKafka(settings=SHORT_WAITS | settings, version=version, **more)


@pytest.fixture(scope="session")
def kafka(start_kafka):
    with start_kafka() as cluster:
        yield cluster


@pytest.fixture
def kafka_4(kafka):
    if int(kafka.version.partition(".")[0]) < 4:
        pytest.skip("KIP-848 needs Kafka 4")


@pytest.fixture
def proxy(kafka):
    with Proxy(kafka.ports) as between:
        yield between


@pytest.fixture
def make_topics(kafka):
    """Takes the number of partitions, and topic settings under `raw`, `labelled` or `dead`."""
    return lambda partitions=1, **configs: Topics(kafka.brokers, uuid.uuid4().hex, partitions).create(**configs)


@pytest.fixture
def topics(kafka):
    return Topics(kafka.brokers, uuid.uuid4().hex[:8]).create()


@pytest.fixture(params=["confluent", "kafka-python"])
def client_name(request):
    return request.param


@pytest.fixture(params=["--client=confluent", "--client=kafka-python", "--delivery=exactly-once"])
def setup(request):
    """Each way of running the worker, as an option."""
    return request.param


@pytest.fixture
def workers(tmp_path):
    with Workers(tmp_path) as started:
        yield started


@pytest.fixture(scope="session")
def sample_volume(tmp_path_factory):
    """Both tasks in both languages, from the demo's sample. Tests that change a volume use `volume`."""
    return made_once(tmp_path_factory, "sample", lambda root: [train_sample(root, task) for task in TASKS])


@pytest.fixture
def volume(sample_volume, tmp_path):
    return shutil.copytree(sample_volume, tmp_path / "volume")


@pytest.fixture
def empty_volume(sample_volume, tmp_path):
    """Only the detector, which is slow to build."""
    return shutil.copytree(sample_volume / "_language", tmp_path / "empty" / "_language").parent


@pytest.fixture(scope="session")
def classifier(sample_volume):
    return LiveBundles(sample_volume).classifier


@pytest.fixture(scope="session")
def long_volume(sample_volume, corpora, tmp_path_factory):
    """Default models from port10 and newsgroups_bydate."""

    def make(root):
        shutil.copytree(sample_volume / "_language", root / "_language")
        train_quietly([corpora / name / "train.jsonl.gz" for name in ("port10", "newsgroups_bydate")], bundles=root)

    return made_once(tmp_path_factory, "long", make)
