"""Metrics, probes and logs of real workers."""

import re
import socket
import subprocess
import sys
import time
import uuid

import orjson
import pytest

from deploy.local_kafka import HOST
from tests.support.commands import complaint_of, parse_lines
from tests.support.http import fetch
from tests.support.kafka import PT, Topics, documents, text_headers
from tests.support.proxy import GROUP_HEARTBEAT

SECRET = "zzsegredo"
TRACE = {"traceparent": "00-0123456789abcdef0123456789abcdef-0123456789abcdef-01", "tracestate": "a=b"}
# Hangs on one document, and crashes on another with an error that quotes it.
FRAGILE_WORKER = """
import time
from triagem.cli import main
from worker.jit.cache import use_cache
use_cache()
from worker.stream.delivery import AtLeastOnce
deliver = AtLeastOnce.deliver
def fragile(self, batch):
    records = batch.records
    if records[0].key == b"hang":
        time.sleep(5)
    if records[0].key == b"crash":
        raise ValueError(records[0].value)
    return deliver(self, batch)
AtLeastOnce.deliver = fragile
main()
"""


def series(worker):
    return {(s.name, *s.labels.items()) for s in worker.samples() if s.name != "triagem_lag_records"}


def test_metrics_add_up_and_no_record_makes_a_series(workers, sample_volume, make_topics, client_name):
    topics = make_topics(3, labelled={"max.message.bytes": "50000"})
    worker = workers.start(sample_volume, topics, "--client", client_name, "--language-field", "lang")
    worker.wait_for(lambda: worker.status("/readyz") == 200)
    before = series(worker)
    odd = [
        ("spanish", orjson.dumps({"text": "El gobierno anunció ayer una nueva ley para los trabajadores del campo"})),
        ("stated", orjson.dumps({"text": f"{PT} {SECRET}", "lang": SECRET})),
        ("large", orjson.dumps({"text": PT, "id": "x" * 60_000})),
        ("bad", f'{{"text": "{SECRET}'.encode()),
        ("gone", None),
    ]
    sent_at = round(time.time() - 100) * 1000
    topics.send([*documents(300), *odd], headers=list(TRACE.items()), timestamp=sent_at)
    topics.wait_for_commit(305, worker)
    worker.wait_for(lambda: worker.metric("answers_total", task="topic") == 303 and worker.metric("lag_records") == 0)

    outcomes = {name: worker.metric("records_total", outcome=name) for name in ("event", "tombstone", "dead_letter")}
    assert outcomes == {"event": 302, "tombstone": 1, "dead_letter": 2}
    assert [worker.metric("dead_letters_total", error=code) for code in ("invalid_json", "event_too_large")] == [1, 1]
    assert [worker.metric("documents_total", language=code) for code in ("pt", "en", "es")] == [152, 150, 1]
    assert worker.metric("labels_total", task="topic", language="pt", label="sport") == 152
    assert worker.metric("labels_total", task="topic", language="en", label="economy") == 150
    assert worker.metric("answers_total", task="topic", language="other", status="unsupported_language") == 1
    assert worker.metric("batch_records_sum") == 305
    assert [round(worker.metric("latency_seconds_bucket", le=le)) for le in ("60.0", "300.0")] == [0, 305]
    assert all(
        worker.metric("stage_seconds_total", stage=s) for s in ("poll", "decode", "classify", "encode", "deliver")
    )
    assert series(worker) == before

    for message in topics.read(topics.labelled) + topics.read(topics.dead):
        assert TRACE.items() <= text_headers(message).items()
    assert {line["level"] for line in parse_lines(worker.log.read_bytes())} >= {"info", "warning"}
    assert SECRET not in worker.logs()


def test_promtool_passes_the_metrics_and_the_manual_lists_them(workers, sample_volume, topics, tool, request):
    topics.send(documents(10))
    topics.wait_for_commit(10, worker := workers.start(sample_volume, topics))
    page = fetch(worker.port, "/metrics").text
    checked = subprocess.run([tool("promtool"), "check", "metrics"], input=page, text=True, capture_output=True)
    assert checked.returncode == 0, checked.stderr
    manual = (request.config.rootpath / "docs" / "metrics.md").read_text()
    assert set(re.findall(r"# TYPE (triagem_\w+)", page)) == set(re.findall(r"^\| `(triagem_\w+)", manual, re.M))


def test_liveness_fails_for_a_hang_but_not_for_an_idle_topic_or_no_partitions(workers, sample_volume, kafka):
    topics = Topics(kafka.brokers, uuid.uuid4().hex, 1).create()
    options = ["--stall-seconds", 2, "--kafka", "heartbeat.interval.ms=300"]
    pair = [
        workers.start(sample_volume, topics, *options, program=[sys.executable, "-c", FRAGILE_WORKER]) for _ in "ab"
    ]
    for worker in pair:
        worker.wait_for(lambda: worker.status("/readyz") == 200)  # noqa: B023
    time.sleep(3)

    def statuses():
        return sorted((worker.status("/healthz"), worker.status("/readyz")) for worker in pair)

    assert pair[0].port != pair[1].port
    assert statuses() == [(200, 200), (200, 200)]
    topics.send([("hang", documents(1)[0][1])])
    pair[0].wait_for(lambda: statuses() == [(200, 200), (503, 503)])
    pair[0].wait_for(lambda: statuses() == [(200, 200), (200, 200)])


def health(worker):
    return worker.metric("kafka_connected"), worker.metric("group_member"), worker.status("/readyz")


def test_an_outage_on_an_idle_topic_shows_and_passes(workers, sample_volume, make_topics, proxy):
    """One outage serves both clients."""
    started = []
    for client in ("confluent", "kafka-python"):
        topics = make_topics()
        started.append((topics, workers.start(sample_volume, topics, "--client", client, "--brokers", proxy.brokers)))
    for _, worker in started:
        worker.wait_for(lambda: health(worker) == (1, 1, 200))  # noqa: B023
    proxy.on_request = lambda link, _: setattr(link, "passes_requests", False)
    for _, worker in started:
        worker.wait_for(lambda: health(worker) == (0, 0, 503)).wait_for_log("Kafka does not answer")  # noqa: B023
        assert worker.metric("loop_still_seconds") < 10
    proxy.mend()
    proxy.cut_all()
    for topics, worker in started:
        topics.send(documents(5))
        topics.wait_for_commit(5, worker)
        worker.wait_for(lambda: health(worker) == (1, 1, 200))  # noqa: B023


def test_a_worker_that_cannot_join_its_group_is_not_ready(workers, sample_volume, topics, proxy):
    """Kafka 3 lacks KIP-848. With Kafka 4, the proxy keeps its heartbeats back."""
    proxy.on_request = lambda link, request: request.api == GROUP_HEARTBEAT and setattr(link, "passes_requests", False)
    worker = workers.start(sample_volume, topics, "--group-protocol=consumer", "--brokers", proxy.brokers)
    worker.wait_for(lambda: worker.metric("kafka_connected") is None or "needs Kafka 4" in worker.logs())
    assert health(worker) == (1, 0, 503)


@pytest.mark.usefixtures("kafka_4")
def test_a_spare_replica_is_ready_under_kip_848(workers, sample_volume, make_topics):
    topics = make_topics()
    for worker in [workers.start(sample_volume, topics, "--group-protocol=consumer") for _ in "ab"]:
        worker.wait_for(lambda: health(worker) == (1, 1, 200))  # noqa: B023


def test_a_crash_is_logged_as_json_without_the_document(workers, sample_volume, topics):
    topics.send([("crash", orjson.dumps({"text": SECRET}))])
    worker = workers.start(sample_volume, topics, "--http-port", 0, program=[sys.executable, "-c", FRAGILE_WORKER])
    assert worker.wait(60) == 1
    assert parse_lines(worker.log.read_bytes())[-1]["traceback"].endswith("ValueError")
    assert SECRET not in worker.logs()
    assert "Serving metrics" not in worker.logs()


def test_a_port_that_was_asked_for_and_is_taken_is_an_error(sample_volume, topics):
    with socket.create_server((HOST, 0)) as taken:
        port = taken.getsockname()[1]
        complaint = complaint_of("run", "--bundles", sample_volume, *topics.options(), "--http-port", port)
    assert f"cannot listen on port {port}" in complaint
