"""The long form of the fault harness: python -m tests.faults [--records N] [--faults N] [--seed N] [SETUP...]"""

import argparse
import random
import sys
import tempfile
import time
from pathlib import Path

from deploy.local_kafka import LocalKafka
from tests.faults.harness import BROKER_FAULTS, TOPIC_SETTINGS, WORKER_FAULTS, Harness
from tests.faults.network import NETWORK_FAULTS
from tests.support.commands import Workers
from tests.support.kafka import SHORT_WAITS, Topics
from tests.support.proxy import Proxy
from tests.support.volumes import train_sample

SETUPS = {
    "confluent": [],
    "kafka-python": ["--client", "kafka-python"],
    "exactly-once": ["--delivery", "exactly-once"],
    "exactly-once-848": ["--delivery", "exactly-once", "--group-protocol", "consumer"],
}
# A dead broker is noticed in seconds.
QUICK_FAILOVER = SHORT_WAITS | {"broker.session.timeout.ms": "4000", "broker.heartbeat.interval.ms": "500"}

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("setups", nargs="*", help=", ".join(SETUPS))
parser.add_argument("--records", type=int, default=2_000_000)
parser.add_argument("--faults", type=int, default=200)
parser.add_argument("--seed", type=int, default=1)
arguments = parser.parse_args()

folder = Path(tempfile.mkdtemp(prefix="triagem-faults-"))
print(f"The workers' logs are in {folder}", flush=True)
for _ in range(2):
    train_sample(folder / "volume", "topic")
faults = ((WORKER_FAULTS + BROKER_FAULTS + NETWORK_FAULTS) * arguments.faults)[: arguments.faults]
random.Random(arguments.seed).shuffle(faults)
failed = False
for name in arguments.setups or SETUPS:
    (folder / name).mkdir()
    started = time.monotonic()
    with (
        LocalKafka(3, settings=QUICK_FAILOVER) as kafka,
        Proxy(kafka.ports) as proxy,
        Workers(folder / name) as workers,
    ):
        topics = Topics(kafka.brokers, name, 6).create(**TOPIC_SETTINGS)
        harness = Harness(kafka, topics, workers, folder / "volume", SETUPS[name], arguments.seed, proxy=proxy)
        result = harness.run(arguments.records, faults, rate=3000)
    failed |= bool(result.missing or result.out_of_order or result.wrong or (result.repeated and "once" in name))
    print(f"{name}: {result} after {dict(harness.done)} in {time.monotonic() - started:.0f} s", flush=True)
sys.exit(failed)
