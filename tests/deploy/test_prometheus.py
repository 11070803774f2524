"""The rules and the dashboard, on a real Prometheus that scrapes a real worker."""

import os
import re
import shutil
import subprocess
import time
from contextlib import contextmanager
from pathlib import Path
from urllib.parse import urlencode

import orjson
import yaml

from benchmarks.corpora import read_rows
from benchmarks.harness import train_quietly
from deploy.local_kafka import HOST, free_ports
from tests.support.bundles import clone
from tests.support.commands import Process
from tests.support.deployment import DEPLOY, ROOT, compose_services
from tests.support.http import fetch
from tests.support.kafka import Topics
from trainer.release.rollout import start_shadow
from worker.bundles.volume import open_volume

RULES = DEPLOY / "prometheus" / "rules.yaml"
ALERT_TESTS = Path(__file__).with_name("alerts.yaml")
# Here, a minute of the rules lasts this long.
MINUTE_MS = 300


def test_promtool_passes_the_configuration_and_the_tests_of_every_alert(tool):
    for arguments in (["check", "config", RULES.with_name("prometheus.yaml")], ["test", "rules", ALERT_TESTS]):
        result = subprocess.run([tool("promtool"), *arguments], capture_output=True, text=True)
        assert result.returncode == 0, result.stdout + result.stderr
    alerts = set(re.findall(r"alert: (\w+)", RULES.read_text()))
    for path in (ALERT_TESTS, ROOT / "docs" / "runbook.md"):
        assert set(re.findall(r"Triagem[A-Z]\w+", path.read_text())) == alerts


@contextmanager
def prometheus(tool, folder, worker):
    """Compose's command and files, with the worker's address and a quicker clock. Yields a function that queries."""
    shutil.copytree(RULES.parent, folder)
    config = yaml.safe_load((folder / "prometheus.yaml").read_text())
    config["global"] = dict.fromkeys(config["global"], f"{MINUTE_MS}ms")
    (job,) = config["scrape_configs"]
    del job["dns_sd_configs"]
    job["static_configs"] = [{"targets": [f"{HOST}:{worker.port}"]}]
    (folder / "prometheus.yaml").write_text(yaml.safe_dump(config))
    (folder / RULES.name).write_text(re.sub(r"\b(\d+)m\b", lambda m: f"{int(m[1]) * MINUTE_MS}ms", RULES.read_text()))
    (port,) = free_ports(1)
    given = [
        re.sub("=(/etc)?/prometheus", f"={folder}", part) for part in compose_services(tool)["prometheus"]["command"]
    ]

    def query(expression):
        return fetch(port, f"/api/v1/query?{urlencode({'query': expression})}").json()["data"]["result"]

    with Process(
        [tool("prometheus"), *given, f"--web.listen-address={HOST}:{port}"], folder / "log", os.environ
    ) as run:
        run.wait_for(lambda: fetch(port, "/-/ready").status == 200 and query("triagem_ready == 1"))
        yield query


def dashboard_queries():
    dashboard = orjson.loads((DEPLOY / "grafana" / "dashboards" / "triagem.json").read_bytes())
    queries = [target["expr"] for panel in dashboard["panels"] for target in panel["targets"]]
    return [query.replace("$namespace", ".*").replace("$__rate_interval", "1m") for query in queries]


def test_reviews_set_the_drift_alert_of_a_news_model_off_and_news_does_not(
    workers, empty_volume, topics, corpora, tool, tmp_path
):
    train_quietly([corpora / "port10" / "train.jsonl.gz"], bundles=empty_volume, model="tfidf-svm", ngrams=1)
    start_shadow(open_volume(empty_volume), "topic", [clone(empty_volume)], 0.1)
    worker = workers.start(empty_volume, topics)

    def stream(corpus, until):
        records = [(row["id"], orjson.dumps({"text": row["text"]})) for row in read_rows(corpora, corpus, "test")]
        worker.wait_for(lambda: topics.send([*records, ("bad", b"[]")]) or time.sleep(0.3) or until(), 90)
        excess = {row["metric"]["signal"]: float(row["value"][1]) for row in query("model:triagem_drift:excess")}
        print(f"{corpus}:", ", ".join(f"{signal} {value:+.3f}" for signal, value in sorted(excess.items())))

    with prometheus(tool, tmp_path / "prometheus", worker) as query:
        # Longer than the alert waits, and with enough documents for it to fire.
        stream("port10", lambda: query("count_over_time((model:triagem_answers:increase >= 500)[1m:300ms]) >= 20"))
        assert query('count_over_time(ALERTS{alertname="TriagemDrift"}[1h])') == []

        queries = dashboard_queries()
        empty = [text for text in queries if not any(row["value"][1] != "NaN" for row in query(text))]
        assert (len(queries) > 10, empty) == (True, [])

        stream("b2w_10k", lambda: query('ALERTS{alertname="TriagemDrift", alertstate="firing"}'))
        print("Drift alerts:", *sorted(row["metric"]["signal"] for row in query('ALERTS{alertname="TriagemDrift"}')))


def test_an_outage_on_an_idle_topic_sets_an_alert_off(workers, sample_volume, start_kafka, tool, tmp_path, client_name):
    with start_kafka() as kafka:
        worker = workers.start(sample_volume, Topics(kafka.brokers, "idle").create(), "--client", client_name)
        with prometheus(tool, tmp_path / "prometheus", worker) as query:

            def firing():
                return {row["metric"]["alertname"] for row in query('ALERTS{alertstate="firing"}')}

            worker.wait_for(lambda: not firing())
            kafka.kill(0)
            killed = time.monotonic()
            worker.wait_for(lambda: firing() == {"TriagemKafkaUnreachable", "TriagemNoWorkerReady"})
            print(f"{client_name}: both alerts fire {time.monotonic() - killed:.0f} s after the broker is killed")
            assert worker.status("/healthz") == 200
            kafka.start(0)
            worker.wait_for(lambda: not firing(), 120)
