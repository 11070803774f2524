"""How long a replica takes to be ready, from its launch."""

import os
import statistics
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from urllib.request import urlopen

from benchmarks.bench import OURS, Bench
from benchmarks.harness import print_row
from benchmarks.workloads import WORKLOADS
from deploy.local_kafka import HOST, free_ports

_MOST_SECONDS = 120


def seconds_to_ready(command: list[str], variables: dict[str, str]) -> float:
    (port,), started = free_ports(1), time.monotonic()
    with subprocess.Popen(
        [*command, f"--http-port={port}"], env=os.environ | variables, stderr=subprocess.DEVNULL
    ) as run:
        try:
            while run.poll() is None and time.monotonic() < started + _MOST_SECONDS:
                with suppress(OSError), urlopen(f"http://{HOST}:{port}/readyz", timeout=5):
                    return time.monotonic() - started
                time.sleep(0.02)
        finally:
            run.terminate()
    sys.exit(f"{' '.join(command)} never got ready")


def start_up(bench: Bench) -> None:
    print_row("Seconds to ready, by the cache of compiled code", "None", "Warm", "The image's", heading=True)
    for title in ("Long", "Short"):
        with tempfile.TemporaryDirectory() as scratch, bench.topic() as source, bench.topic() as sink:
            command, image = (
                bench.command(OURS, WORKLOADS[title], source, sink),
                {"TRIAGEM_PRECOMPILED": f"{scratch}/image"},
            )
            seconds_to_ready(command, image | {"NUMBA_CACHE_DIR": f"{scratch}/image"})
            times = [
                [seconds_to_ready(command, variables) for variables in (cache, cache, image | cache)]
                for cache in ({"NUMBA_CACHE_DIR": f"{scratch}/own-{number}"} for number in range(bench.rounds))
            ]
        print_row(title, *(f"{statistics.median(seconds):.1f}" for seconds in zip(*times, strict=True)))
