"""Runs `triagem` as users do."""

import os
import re
import subprocess
import sys
import time
from pathlib import Path

import orjson
from prometheus_client.parser import text_string_to_metric_families

from tests.support.http import fetch

TRIAGEM = [sys.executable, "-m", "triagem"]


def triagem(*arguments, stdin=b"", env=None):
    command = [*TRIAGEM, *map(str, arguments)]
    return subprocess.run(command, input=stdin, capture_output=True, env=os.environ | (env or {}), timeout=200)


def output_of(*arguments, **options):
    result = triagem(*arguments, **options)
    assert result.returncode == 0, result.stderr.decode()
    return result.stdout


def complaint_of(*arguments, **options):
    """The one line that a failed command ends with."""
    result = triagem(*arguments, **options)
    assert result.returncode != 0
    assert b"Traceback" not in result.stderr, result.stderr.decode()
    line = result.stderr.decode().splitlines()[-1]
    assert line.startswith("triagem: ")
    return line


def json_lines(rows):
    return b"".join(orjson.dumps(row) + b"\n" for row in rows)


def parse_lines(content):
    return [orjson.loads(line) for line in content.splitlines()]


def wait_until(condition, seconds=90):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, f"still waiting after {seconds} s"
        time.sleep(0.05)
    return result


class Process(subprocess.Popen):
    """Writes to a log file, and is killed at the end of a `with`."""

    def __init__(self, command, log, env, **options):
        self.log = log
        with log.open("wb") as file:
            super().__init__(
                list(map(str, command)), stdin=subprocess.DEVNULL, stdout=file, stderr=file, env=env, **options
            )

    def __exit__(self, *_):
        self.kill()
        self.wait()

    def logs(self):
        return self.log.read_text()

    def wait_for(self, condition, seconds=90):
        wait_until(lambda: self.poll() is not None or condition(), seconds)
        assert self.poll() is None or condition(), self.logs()[-3000:]
        return self

    def wait_for_log(self, text):
        return self.wait_for(lambda: text in self.logs())

    def peak_bytes(self):
        return int(Path(f"/proc/{self.pid}/status").read_text().partition("VmHWM:")[2].split()[0]) * 1024

    def stop(self):
        self.terminate()
        assert self.wait(40) == 0, self.logs()


class Worker(Process):
    @property
    def port(self):
        self.wait_for_log("Serving metrics")
        return int(re.search(r"Serving metrics and probes on \S+, port (\d+)", self.logs())[1])

    def status(self, path):
        return fetch(self.port, path).status

    def samples(self):
        families = text_string_to_metric_families(fetch(self.port, "/metrics").text)
        return [sample for family in families for sample in family.samples]

    def metric(self, name, **labels):
        """The sum of the series that have these labels, or None if there are none."""
        found = [s.value for s in self.samples() if s.name == f"triagem_{name}" and labels.items() <= s.labels.items()]
        return sum(found) if found else None


class Workers:
    """Starts workers, and kills those that are left."""

    def __init__(self, folder):
        self.folder = folder
        self.started = []

    def start(self, volume, topics, *options, program=TRIAGEM, env=None):
        command = [*program, "run", "--bundles", volume, *topics.options(), *options]
        self.started.append(Worker(command, self.folder / f"worker-{len(self.started)}.log", os.environ | (env or {})))
        return self.started[-1]

    def __enter__(self):
        return self

    def __exit__(self, *_):
        for worker in self.started:
            worker.__exit__()
