"""The worker and the commands beside their peers, on a real broker.

python -m benchmarks [PART...] [--corpora DIR] [--work DIR] [--quix-python FILE]
"""

import tempfile
from collections.abc import Callable
from pathlib import Path

from benchmarks.backlog import backlog
from benchmarks.bench import LOOPS, WORKERS, Bench
from benchmarks.commands import commands, training
from benchmarks.corpora import options
from benchmarks.harness import machine
from benchmarks.memory import memory
from benchmarks.start_up import start_up
from benchmarks.trickle import swap, trickle
from benchmarks.workloads import WORKLOADS
from deploy.local_kafka import LocalKafka


def main() -> None:
    parts: dict[str, Callable[[Bench], None]] = {
        "backlog": lambda bench: backlog(bench, chosen.workload, chosen.contender),
        "memory": memory,
        "trickle": trickle,
        "swap": swap,
        "start-up": start_up,
        "commands": commands,
        "training": training,
    }
    parser = options(__doc__)
    parser.add_argument("parts", nargs="*", metavar="PART", help=f"{', '.join(parts)}; by default, all")
    parser.add_argument("--workload", action="append", choices=WORKLOADS, default=[], help="for the backlog")
    parser.add_argument("--contender", action="append", choices=[*WORKERS, *LOOPS], default=[], help="beside Triagem")
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--work", type=Path, help="keeps the trained models for the next run")
    parser.add_argument("--quix-python", help="the Python of an environment with the dependency group quix")
    chosen = parser.parse_args()
    if unknown := set(chosen.parts) - set(parts):
        parser.error(f"there is no part {unknown.pop()}")
    print(machine())
    with tempfile.TemporaryDirectory() as scratch, LocalKafka(optimised=True) as kafka:
        (work := chosen.work or Path(scratch)).mkdir(parents=True, exist_ok=True)
        with Bench(kafka.brokers, chosen.corpora, work, chosen.rounds, chosen.quix_python).prepared() as bench:
            for part in chosen.parts or parts:
                parts[part](bench)


main()
