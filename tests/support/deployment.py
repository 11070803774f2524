"""The files in deploy/, as their own tools read them."""

import os
import subprocess
from pathlib import Path

import orjson
import yaml

ROOT = Path(__file__).parents[2]
DEPLOY = ROOT / "deploy"


def unprivileged(user=65532):
    """Options for `subprocess`. Only root can become another user, and only root needs to."""
    return {"user": user, "group": user, "extra_groups": []} if os.geteuid() == 0 else {}


def compose_services(tool):
    command = [tool("docker-compose"), "--file", DEPLOY / "compose.yaml", "config", "--format", "json"]
    return orjson.loads(subprocess.check_output(command))["services"]


def kubernetes_objects(tool):
    return list(yaml.safe_load_all(subprocess.check_output([tool("kustomize"), "build", DEPLOY / "kubernetes"])))


def only(objects, kind):
    (found,) = [item for item in objects if item["kind"] == kind]
    return found
