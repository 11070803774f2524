"""The image's steps, and then the commands of Compose's and Kubernetes' containers, all outside any container."""

import re
import shutil
import subprocess
import sys
import time
from contextlib import ExitStack, contextmanager, suppress
from functools import partial
from pathlib import Path

import orjson
import pytest

from deploy.local_kafka import HOST, LocalKafka, free_ports
from deploy.local_kafka import java as kafka_program
from schemas.manifest import ModelManifest
from tests.conftest import unavailable
from tests.support.deployment import DEPLOY, compose_services, kubernetes_objects, only, unprivileged
from tests.support.image import Image, set_writable
from tests.support.kafka import Topics, documents
from worker.bundles.volume import open_volume


@pytest.fixture
def python():
    # Links on the way to it may be in a private folder.
    real = Path(sys.executable).resolve()
    with suppress(OSError, subprocess.CalledProcessError):
        subprocess.run([real, "-c", "import ensurepip"], check=True, cwd="/", capture_output=True, **unprivileged())
        return str(real)
    return unavailable("the image's steps need a Python with venv that any user may run")


@contextmanager
def compose_kafka(service, maker):
    """Kafka's jars with the service's settings, as its image turns them into properties, and the `maker`'s topic."""
    ports = dict(zip(("19092", "9092", "9093"), free_ports(3), strict=True))

    def on_loopback(text):
        return re.sub(r"[\w.]*:(\d{4,5})\b", lambda address: f"{HOST}:{ports[address[1]]}", text)

    variables = service["environment"].items()
    settings = {name.removeprefix("KAFKA_").lower().replace("_", "."): on_loopback(value) for name, value in variables}
    with LocalKafka(port=ports["9092"], settings=settings) as kafka:
        for command in (service["healthcheck"]["test"][1:], maker["entrypoint"] + maker["command"]):
            arguments = map(on_loopback, command[1:])
            subprocess.run(kafka_program("org.apache.kafka.tools.TopicCommand", *arguments), check=True, timeout=90)
        yield kafka.brokers, on_loopback


def finish(container):
    with container:
        assert container.wait(200) == 0, container.logs()


def unlabelled_documents(bundles):
    live = open_volume(bundles).live_bundles("topic")
    return {language: bundle.manifest(ModelManifest).unlabelled.documents for language, bundle in live.items()}


def compiled_files(folder):
    return {path.name for path in folder.rglob("*.nbc")}


@pytest.mark.timeout(900)
def test_the_image_builds_and_every_container_does_its_job(tool, java, python, open_folder):
    services, objects = compose_services(tool), kubernetes_objects(tool)
    image = Image(DEPLOY / "Dockerfile", open_folder, python)
    assert image.user != 0
    bundles, (sample,) = image.root / "bundles", services["feeder"]["volumes"]
    data = shutil.copytree(sample["source"], image.root / "data")

    with compose_kafka(services["kafka"], services["input-topic"]) as (brokers, on_loopback), ExitStack() as running:
        topics = Topics(brokers, "documents", 6)

        def start(arguments, variables=None, **options):
            local = {"TRIAGEM_HTTP_HOST": HOST, "TRIAGEM_HTTP_PORT": str(free_ports(1)[0])}
            return running.enter_context(
                image.start(image.entrypoint + arguments, local | (variables or {}), **options)
            )

        def service(name, **options):
            variables = {key: on_loopback(value) for key, value in services[name]["environment"].items()}
            return start(services[name]["command"], variables, **options)

        def ready(worker, how):
            started = time.monotonic()
            worker.wait_for(lambda: worker.status("/readyz") == 200, 120)
            print(f"Ready in {time.monotonic() - started:.1f} s {how}")
            return worker

        def labels(worker, count):
            worker.wait_for(lambda: topics.committed("triagem") == count)
            assert len(topics.events()) == count
            worker.stop()

        finish(service("earlier-posts"))
        finish(service("trainer"))
        assert unlabelled_documents(bundles) == {"en": 410, "pt": 410}
        set_writable(bundles, False)
        worker = ready(service("worker"), "with the image's compiled code")
        probe = [
            part.replace(f":{image.port}/", f":{worker.port}/") for part in services["worker"]["healthcheck"]["test"]
        ]
        finish(image.start(probe[1:], {}))
        finish(service("feeder"))
        posts = sum(len((data / f"{name}.jsonl").read_bytes().splitlines()) for name in ("pt", "en", "unseen"))
        labels(worker, posts)
        assert compiled_files(open_folder / "tmp-3") == compiled_files(image.root / "opt" / "compiled") != set()

        set_writable(bundles, True)
        rows = map(orjson.loads, (data / "pt.jsonl").read_bytes().splitlines()[::2])
        lines = [orjson.dumps({"text": row["text"], "label": row["topic"]}) for row in rows]
        (data / "topic.jsonl").write_bytes(b"\n".join(lines))
        job = only(objects, "CronJob")["spec"]["jobTemplate"]["spec"]["template"]["spec"]
        variables = only(objects, "ConfigMap")["data"] | {"TRIAGEM_BROKERS": brokers}
        for container in job["initContainers"] + job["containers"]:
            given = variables if "envFrom" in container else {}
            expand = partial(re.sub, r"\$\((\w+)\)", lambda name, given=given: given[name[1]])
            finish(start(list(map(expand, container["args"])), given))
        assert len(open_volume(bundles).pointer("topic").history) == 2
        assert 225 <= unlabelled_documents(bundles)["pt"] < 410
        set_writable(bundles, False)

        # Harder than in its pod: nothing at all is writable, so it compiles for itself.
        (container,) = only(objects, "Deployment")["spec"]["template"]["spec"]["containers"]
        assert container["args"] == image.cmd
        worker = ready(start(container["args"], variables, with_tmp=False), "with no cache")
        for kind in ("startupProbe", "livenessProbe", "readinessProbe"):
            assert worker.status(container[kind]["httpGet"]["path"]) == 200
        topics.send(documents(10))
        labels(worker, posts + 10)
