"""How long a replica takes to be ready, from its launch: python -m benchmarks.start_up"""

import argparse
import os
import statistics
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path
from urllib.request import urlopen

from benchmarks.corpora import DEFAULT_FOLDER
from benchmarks.harness import machine, train_quietly
from deploy.local_kafka import HOST, LocalKafka, free_ports

ROUNDS = 5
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


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--corpora", type=Path, default=DEFAULT_FOLDER)
    parser.add_argument(
        "--bundles", type=Path, help="a volume to serve, in place of port10's and 20 Newsgroups' models"
    )
    parser.add_argument("--rounds", type=int, default=ROUNDS)
    options = parser.parse_args()
    print(machine())
    with tempfile.TemporaryDirectory() as scratch, LocalKafka(optimised=True) as kafka:
        bundles = options.bundles or Path(scratch, "bundles")
        if not options.bundles:
            train_quietly(
                [options.corpora / n / "train.jsonl.gz" for n in ("port10", "newsgroups_bydate")], bundles=bundles
            )
        command = [sys.executable, "-m", "triagem", "run", f"--bundles={bundles}", f"--brokers={kafka.brokers}"]
        image = {"TRIAGEM_PRECOMPILED": f"{scratch}/image"}
        seconds_to_ready([*command, "--create-topics"], image | {"NUMBA_CACHE_DIR": f"{scratch}/image"})
        times: dict[str, list[float]] = {"None": [], "Warm": [], "Precompiled, as in the image": []}
        for number in range(options.rounds):
            own = {"NUMBA_CACHE_DIR": f"{scratch}/own-{number}"}
            for name, variables in zip(times, [own, own, image | own], strict=True):
                times[name].append(seconds_to_ready(command, variables))
    print("\n| Cache of compiled code | Seconds to ready | At most |\n|---|---|---|")
    for name, seconds in times.items():
        print(f"| {name} | {statistics.median(seconds):.1f} | {max(seconds):.1f} |")


if __name__ == "__main__":
    main()
