"""The manifests, before a real API server. It has no nodes, so nothing is run."""

import os
import secrets
import ssl
import subprocess
from contextlib import ExitStack

import pytest

from deploy.local_kafka import HOST, free_ports
from schemas.settings import WorkerSettings
from tests.support.commands import Process
from tests.support.deployment import kubernetes_objects, only
from tests.support.http import fetch


@pytest.fixture
def post(tool, tmp_path):
    clients, peers, port = free_ports(3)
    token, key, certificate = secrets.token_hex(), tmp_path / "key.pem", tmp_path / "certificate.pem"
    (tmp_path / "tokens").write_text(f"{token},test,test\n")
    identity = ["-subj", "/CN=test", "-addext", f"subjectAltName=IP:{HOST}", "-keyout", key, "-out", certificate]
    subprocess.run(
        [tool("openssl"), "req", "-x509", "-newkey", "rsa:2048", "-nodes", *identity], check=True, capture_output=True
    )
    store = f"http://{HOST}:{clients}"
    etcd = {"data-dir": tmp_path / "etcd", "listen-client-urls": store, "advertise-client-urls": store}
    etcd["listen-peer-urls"] = f"http://{HOST}:{peers}"
    server = {"etcd-servers": store, "bind-address": HOST, "advertise-address": HOST, "secure-port": port}
    server |= {"tls-cert-file": certificate, "tls-private-key-file": key, "token-auth-file": tmp_path / "tokens"}
    server |= {"service-account-key-file": key, "service-account-signing-key-file": key}
    server |= {"service-account-issuer": "test", "endpoint-reconciler-type": "none"}

    def ask(path, body=None):
        trust = ssl.create_default_context(cafile=certificate)
        return fetch(port, path, body, {"Authorization": f"Bearer {token}"}, trust)

    with ExitStack() as stack:
        for name, flags in {"etcd": etcd, "kube-apiserver": server}.items():
            command = [tool(name), *(f"--{flag}={value}" for flag, value in flags.items())]
            process = stack.enter_context(Process(command, tmp_path / f"{name}.log", os.environ))
        process.wait_for(lambda: ask("/readyz").status == 200, 90)
        yield ask


def test_the_api_server_takes_the_manifests_under_the_restricted_policy(tool, post):
    restricted = {"pod-security.kubernetes.io/warn": "restricted"}
    post("/api/v1/namespaces", {"metadata": {"name": "test", "labels": restricted}}).json()

    def apply(item):
        group = "api" if item["apiVersion"] == "v1" else "apis"
        path = f"/{group}/{item['apiVersion']}/namespaces/test/{item['kind'].lower()}s"
        return post(f"{path}?dryRun=All&fieldValidation=Strict", item)

    objects = kubernetes_objects(tool)
    # The server does not know KEDA's kind.
    for item in [item for item in objects if item["kind"] != "ScaledObject"]:
        reply = apply(item)
        assert (reply.status, reply.warnings) == (201, None), reply.text

    pod = only(objects, "Deployment")["spec"]["template"]["spec"]
    del pod["securityContext"]
    assert "violate PodSecurity" in apply(only(objects, "Deployment")).warnings
    pod["mistyped"] = True
    assert "unknown field" in apply(only(objects, "Deployment")).text


def test_the_manifests_agree_with_each_other_and_with_the_worker(tool):
    objects, defaults = kubernetes_objects(tool), WorkerSettings(bundles=".", brokers="unused")
    worker, scaler = only(objects, "Deployment"), only(objects, "ScaledObject")["spec"]
    pod, variables = worker["spec"]["template"], only(objects, "ConfigMap")["data"]
    assert scaler["scaleTargetRef"]["name"] == worker["metadata"]["name"]
    (trigger,) = scaler["triggers"]
    assert {name for key, name in trigger["metadata"].items() if key.endswith("FromEnv")} == set(variables)
    assert {name.removeprefix("TRIAGEM_").lower() for name in variables} <= set(WorkerSettings.model_fields)
    assert only(objects, "PodDisruptionBudget")["spec"]["selector"] == worker["spec"]["selector"]
    assert pod["spec"]["terminationGracePeriodSeconds"] > defaults.shutdown_seconds
    (port,) = pod["spec"]["containers"][0]["ports"]
    assert port["containerPort"] == int(pod["metadata"]["annotations"]["prometheus.io/port"]) == defaults.http_port
