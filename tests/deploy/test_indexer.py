"""The example indexer between a real worker and a real OpenSearch."""

import os
import shutil
import sys
from pathlib import Path

import orjson
import pytest

from deploy.local_kafka import HOST, free_ports
from tests.support.bundles import clone
from tests.support.commands import Process, output_of
from tests.support.deployment import ROOT, unprivileged
from tests.support.http import fetch
from tests.support.kafka import ANY_TIME, EN, PT
from trainer.release.rollout import promote
from worker.bundles.volume import open_volume


@pytest.fixture
def opensearch(tool, open_folder):
    """Yields its port. It refuses to run as root."""
    program, (port, transport) = Path(tool("opensearch")), free_ports(2)
    state, user = open_folder / "own", unprivileged()
    (state / "config").mkdir(parents=True)
    for folder in (state, state / "config") if user else ():
        shutil.chown(folder, user["user"])
    home = program.resolve().parents[1]
    (home / "plugins").mkdir(exist_ok=True)  # It needs the empty folder, which conda-forge's package lacks.
    shutil.copy(home / "config" / "log4j2.properties", state / "config")
    java = "-Xms512m -Xmx512m -XX:TieredStopAtLevel=1 -XX:+UseSerialGC -javaagent:agent/opensearch-agent.jar"
    (state / "config" / "jvm.options").write_text("\n".join([*java.split(), f"-Djava.io.tmpdir={state}"]))
    settings = {"discovery.type": "single-node", "network.host": HOST, "http.port": port, "transport.port": transport}
    settings |= {"path.data": str(state / "data"), "path.logs": str(state / "logs")}
    settings["cluster.routing.allocation.disk.threshold_enabled"] = False
    (state / "config" / "opensearch.yml").write_bytes(orjson.dumps(settings))
    environment = {"PATH": os.defpath, "OPENSEARCH_PATH_CONF": str(state / "config"), "OPENSEARCH_TMPDIR": str(state)}
    # conda-forge keeps the Java that it needs beside it.
    if (bundled_java := program.parents[1] / "lib" / "jvm" / "bin" / "java").exists():
        environment["OPENSEARCH_JAVA_HOME"] = str(bundled_java.parents[1])
    with Process([program], open_folder / "log", environment, cwd=state, **user) as server:
        server.wait_for(lambda: fetch(port, "/_cluster/health?wait_for_status=yellow").status == 200, 180)
        yield port


def test_the_index_ends_right_after_repeats_relabels_and_tombstones(workers, volume, make_topics, opensearch, tmp_path):
    topics = make_topics(raw=ANY_TIME)
    old = {key: orjson.dumps({"id": key, "text": PT}) for key in ("kept", "updated", "emptied", "deleted", "restored")}
    topics.send(
        [*old.items(), (b"\xff" * 600, orjson.dumps({"id": "odd key", "text": EN}))], timestamp=1_790_000_000_000
    )
    newer = [("updated", orjson.dumps({"id": "updated", "text": EN})), ("emptied", b'{"id": "emptied", "text": ""}')]
    topics.send([*newer, ("deleted", None), ("restored", None), ("restored", old["restored"])])
    topics.wait_for_commit(11, workers.start(volume, topics, "--explain", "--copy-document"))

    def search(query):
        fetch(opensearch, "/documents/_refresh")
        return [
            hit["_source"] for hit in fetch(opensearch, "/documents/_search", {"query": query}).json()["hits"]["hits"]
        ]

    def indexed(group, count):
        """Once an indexer of this group has committed that many records."""
        command = [sys.executable, "-m", "deploy.indexer", f"http://{HOST}:{opensearch}/documents", "--group", group]
        command += ["--brokers", topics.brokers, "--topic", topics.labelled]
        with Process(command, tmp_path / "indexer.log", os.environ, cwd=ROOT) as indexer:
            indexer.wait_for(lambda: topics.committed(group, topics.labelled) == count)
            assert indexer.poll() is None, indexer.logs()
        events = search({"term": {"deleted": False}})
        return {event["id"]: [label["name"] for label in event["tasks"]["topic"]["labels"]] for event in events}

    expected = {"kept": ["sport"], "updated": ["economy"], "emptied": [], "restored": ["sport"], "odd key": ["economy"]}
    assert indexed(f"{topics.group}.first", 11) == expected
    sure = [{"term": {"tasks.topic.labels.name": "sport"}}, {"range": {"tasks.topic.labels.score": {"gte": 0.3}}}]
    for query in (sure[0], {"nested": {"path": "tasks.topic.labels", "query": {"bool": {"filter": sure}}}}):
        assert {event["id"] for event in search(query)} == {"kept", "restored"}

    # Another model labels the old records again, and a new group repeats every event before it comes to those.
    promote(open_volume(volume), "topic", [clone(volume, contrary=True)])
    stretch = ["--since", "2026-09-21", "--until", "2026-09-22"]
    output_of("relabel", "--bundles", volume, *topics.options(with_group=False), *stretch)
    (renamed,) = topics.events()[-6]["tasks"]["topic"]["labels"]
    assert renamed["name"] != "sport"
    assert indexed(f"{topics.group}.second", 17) == expected | {"kept": [renamed["name"]]}
