"""Runs the commands of docs/tutorial.md as they are written, but for the installation and the ports."""

import os
import re
import shlex
import subprocess
import sys
from contextlib import ExitStack
from pathlib import Path

import pytest

from deploy.local_kafka import HOST, free_ports
from tests.support.commands import Process, parse_lines
from tests.support.deployment import ROOT


def tutorial_lines():
    blocks = re.findall(r"^```sh\n(.*?)^```", (ROOT / "docs" / "tutorial.md").read_text(), re.MULTILINE | re.DOTALL)
    assert "pip install" in blocks[0]
    return "".join(blocks[1:]).splitlines()


@pytest.mark.timeout(600)
def test_the_tutorial_gets_from_a_spreadsheet_to_a_rollback(java, tool, tmp_path):
    tool("curl")
    (tmp_path / "docs").symlink_to(ROOT / "docs")
    kafka_port, metrics_port = free_ports(2)
    environment = os.environ | {"PYTHONPATH": str(ROOT), "TRIAGEM_HTTP_PORT": str(metrics_port)}
    environment["PATH"] = f"{Path(sys.executable).parent}:{os.environ['PATH']}"
    lines = [
        line.replace("localhost", HOST).replace("9092", str(kafka_port)).replace("9464", str(metrics_port))
        for line in tutorial_lines()
    ]
    printed, terminals, seen = {}, [], 0
    with ExitStack() as running:
        for line, following in zip(lines, [*lines[1:], ""], strict=True):
            if line.startswith("#"):
                (awaited,) = re.findall('prints "(.*)"', line)
                terminals[-1].wait_for(lambda: awaited in terminals[-1].logs()[seen:], 120)  # noqa: B023
            elif following.startswith("# Leave it running"):
                log, seen = tmp_path / f"terminal-{len(terminals)}.log", 0
                terminals.append(running.enter_context(Process(shlex.split(line), log, environment, cwd=tmp_path)))
                running.callback(terminals[-1].stop)
            else:
                seen = len(terminals[-1].logs()) if terminals else 0
                shell = ["bash", "-o", "pipefail", "-c", line]
                result = subprocess.run(shell, env=environment, cwd=tmp_path, capture_output=True, text=True)
                assert result.returncode == 0, f"{line}\n{result.stderr}"
                printed[line] = result.stdout

    def output(part):
        return next(text for line, text in printed.items() if part in line)

    old, new = (re.search(r"/pt/([\w-]+)", output(part))[1] for part in ("triagem train", "--no-promote"))
    assert float(re.search(r"Accuracy ([\d.]+)%", output("triagem evaluate"))[1]) == pytest.approx(94, abs=3)
    answers = {event["id"]: event["tasks"]["topic"] for event in parse_lines(output("--count 6"))}
    assert answers["post-1"]["labels"][0]["name"] == "economy"
    assert answers["post-6"]["status"] == "unsupported_language"
    assert sum(map(float, re.findall(r'result="same".*} (.*)', output("curl")))) > 0
    assert [event["tasks"]["topic"]["model"] for event in parse_lines(output("--count 24"))] == [old, old, new, old]
