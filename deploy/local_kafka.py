"""A real Apache Kafka cluster on loopback, run from Maven Central's jars: for tests, benchmarks and trying things out.

python -m deploy.local_kafka [--port 9092] [--nodes 3] [--kafka-version 3.6.1]
"""

import argparse
import base64
import contextlib
import os
import shutil
import signal
import socket
import subprocess
import tempfile
import time
import uuid
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Self

KAFKA_VERSION = "4.4.0"
HOST = "127.0.0.1"

_START_SECONDS = 120


def missing_tools() -> list[str]:
    return [tool for tool in ("java", "mvn") if shutil.which(tool) is None]


def free_ports(count: int) -> list[int]:
    with contextlib.ExitStack() as stack:
        return [stack.enter_context(socket.create_server((HOST, 0))).getsockname()[1] for _ in range(count)]


def _jars(version: str) -> Path:
    """Kafka and its dependencies, fetched once into the user's cache."""
    cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache", "triagem")
    jars = cache / f"kafka-{version}"
    if jars.exists():
        return jars
    cache.mkdir(parents=True, exist_ok=True)
    artifacts = [
        ("org.apache.kafka", "kafka_2.13", version),
        ("org.apache.kafka", "kafka-tools", version),
        ("org.slf4j", "slf4j-simple", "1.7.36"),
    ]
    dependencies = "".join(
        f"<dependency><groupId>{group}</groupId><artifactId>{name}</artifactId><version>{number}</version></dependency>"
        for group, name, number in artifacts
    )
    with tempfile.TemporaryDirectory(dir=cache) as scratch:
        Path(scratch, "pom.xml").write_text(
            "<project><modelVersion>4.0.0</modelVersion><groupId>triagem</groupId><artifactId>kafka</artifactId>"
            f"<version>1</version><packaging>pom</packaging><dependencies>{dependencies}</dependencies></project>"
        )
        _run(["mvn", "-B", "-q", "-f", scratch, "dependency:copy-dependencies", f"-DoutputDirectory={scratch}/jars"])
        Path(scratch, "jars").rename(jars)
    return jars


def _run(command: list[str]) -> None:
    result = subprocess.run(command, capture_output=True, text=True, check=False)
    if result.returncode:
        raise RuntimeError(f"{command[0]} failed:\n{result.stdout}{result.stderr}")


def java(main_class: str, *arguments: str, optimised: bool = False, version: str = KAFKA_VERSION) -> list[str]:
    """The command for one of Kafka's own programs. Without the optimising compiler, Java starts much sooner."""
    compiler = [] if optimised else ["-XX:TieredStopAtLevel=1"]
    options = ["-Xmx1g", "-XX:+UseSerialGC", "-Dorg.slf4j.simpleLogger.defaultLogLevel=warn", *compiler]
    return ["java", *options, "-cp", f"{_jars(version)}/*", main_class, *arguments]


class LocalKafka:
    """Starts on `with`, and leaves nothing behind. Each node is both broker and controller.

    Retention, timestamps, sizes and time limits are Kafka's defaults, so that what goes wrong in production does here.
    """

    def __init__(
        self,
        nodes: int = 1,
        port: int | None = None,
        settings: Mapping[str, object] = {},
        listeners: Mapping[str, int] = {},
        optimised: bool = False,
        version: str = KAFKA_VERSION,
    ) -> None:
        """`listeners` adds ports to a single node, by security protocol."""
        ports = free_ports(2 * nodes)
        self.ports = [port + node for node in range(nodes)] if port else ports[:nodes]
        self.brokers = ",".join(f"{HOST}:{port}" for port in self.ports)
        self.processes: dict[int, subprocess.Popen[bytes]] = {}
        self._controller_ports = ports[nodes:]
        self._settings = settings
        self._listeners = listeners
        self._optimised = optimised
        self.version = version

    def __enter__(self) -> Self:
        self.folder = Path(tempfile.mkdtemp(prefix="triagem-kafka-"))
        # An id that starts with a hyphen would be taken for an option.
        cluster_id = base64.urlsafe_b64encode(b"\0" + uuid.uuid4().bytes[1:]).decode().rstrip("=")
        try:
            for node in range(len(self.ports)):
                if self._listening(node):
                    raise RuntimeError(f"port {self.ports[node]} is in use")
                self._config(node).write_text("".join(f"{key}={value}\n" for key, value in self._properties(node)))
                arguments = "format", "-t", cluster_id, "-c", str(self._config(node))
                _run(java("kafka.tools.StorageTool", *arguments, version=self.version))
                self.start(node)
            for node in self.processes:
                self.wait_for(node)
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_: object) -> None:
        for node in list(self.processes):
            self.kill(node)
        shutil.rmtree(self.folder)

    def start(self, node: int) -> None:
        with self._log(node).open("ab") as log:
            command = java("kafka.Kafka", str(self._config(node)), optimised=self._optimised, version=self.version)
            self.processes[node] = subprocess.Popen(command, stdin=subprocess.DEVNULL, stdout=log, stderr=log)

    def kill(self, node: int) -> None:
        process = self.processes.pop(node)
        process.kill()
        process.wait()

    def wait_for(self, node: int) -> None:
        deadline = time.monotonic() + _START_SECONDS
        while not self._listening(node):
            if self.processes[node].poll() is not None or time.monotonic() > deadline:
                raise RuntimeError(f"Kafka did not start:\n{self._log(node).read_text()[-4000:]}")
            time.sleep(0.1)

    def _listening(self, node: int) -> bool:
        with socket.socket() as probe:
            return probe.connect_ex((HOST, self.ports[node])) == 0

    def _config(self, node: int) -> Path:
        return self.folder / f"{node}.properties"

    def _log(self, node: int) -> Path:
        return self.folder / f"{node}.log"

    def _properties(self, node: int) -> Iterator[tuple[str, object]]:
        replicas = min(len(self.ports), 3)
        in_sync = max(replicas - 1, 1)
        yield "process.roles", "broker,controller"
        yield "node.id", node
        yield "log.dirs", self.folder / f"{node}.data"
        listeners = {"PLAINTEXT": self.ports[node], "CONTROLLER": self._controller_ports[node], **self._listeners}
        yield "listeners", ",".join(f"{name}://{HOST}:{port}" for name, port in listeners.items())
        protocols = {name: name for name in listeners} | {"CONTROLLER": "PLAINTEXT"}
        yield "listener.security.protocol.map", ",".join(map(":".join, protocols.items()))
        yield "controller.listener.names", "CONTROLLER"
        yield "controller.quorum.voters", ",".join(f"{n}@{HOST}:{p}" for n, p in enumerate(self._controller_ports))
        yield "num.partitions", 6
        yield "default.replication.factor", replicas
        yield "min.insync.replicas", in_sync
        for internal in ("offsets.topic", "transaction.state.log", "share.coordinator.state.topic"):
            yield f"{internal}.replication.factor", replicas
            yield f"{internal}.num.partitions", 1
        yield "transaction.state.log.min.isr", in_sync
        yield "share.coordinator.state.topic.min.isr", in_sync
        # As in production, a mistyped topic is an error.
        yield "auto.create.topics.enable", "false"
        # As in the settings that Kafka ships for one machine.
        yield "group.initial.rebalance.delay.ms", 0
        yield from self._settings.items()


def main() -> None:
    parser = argparse.ArgumentParser(description="Run Apache Kafka on loopback until Ctrl-C. Its data is then deleted.")
    parser.add_argument("--port", type=int, default=9092, help="the first node's port")
    parser.add_argument("--nodes", type=int, default=1)
    parser.add_argument("--kafka-version", default=KAFKA_VERSION)
    options = parser.parse_args()
    if missing := missing_tools():
        parser.exit(1, f"Kafka needs Java 17 or later, and Maven; not found: {', '.join(missing)}\n")
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        with LocalKafka(options.nodes, options.port, optimised=True, version=options.kafka_version) as kafka:
            print(f"Kafka {kafka.version} is listening on {kafka.brokers}", flush=True)
            signal.pause()
    except KeyboardInterrupt:
        pass
    except RuntimeError as error:
        parser.exit(1, f"{error}\n")


if __name__ == "__main__":
    main()
