"""Runs `triagem` as users do."""

import os
import subprocess
import sys
import time

import orjson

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


def wait_until(condition, seconds=45):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, f"still waiting after {seconds} s"
        time.sleep(0.05)
    return result


class Worker(subprocess.Popen):
    def __init__(self, command, log, env):
        self.log = log
        with log.open("wb") as file:
            super().__init__(command, stdin=subprocess.DEVNULL, stdout=file, stderr=file, env=os.environ | env)

    def logs(self):
        return self.log.read_text()

    def wait_for_log(self, text):
        wait_until(lambda: text in self.logs() or self.poll() is not None)
        assert text in self.logs()
        return self

    def stop(self):
        self.terminate()
        assert self.wait(40) == 0, self.logs()


class Workers:
    """Starts workers, and kills those that are left."""

    def __init__(self, folder):
        self.folder = folder
        self.started = []

    def start(self, volume, topics, *options, program=TRIAGEM, env=None):
        command = [*program, "run", "--bundles", volume, *topics.options(), *options]
        self.started.append(Worker(list(map(str, command)), self.folder / f"worker-{len(self.started)}.log", env or {}))
        return self.started[-1]

    def __enter__(self):
        return self

    def __exit__(self, *_):
        for worker in self.started:
            worker.kill()
            worker.wait()
