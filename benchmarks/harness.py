"""What the benchmarks share: training without a terminal, fair timing, and the machine's description."""

import platform
import time
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

from schemas.training import TrainingSettings
from trainer.training import Trained, train


class Notes(list[str]):
    """A training run's progress that only keeps the notes."""

    def begin(self, stage: str, steps: int | None = None) -> None:
        pass

    def advance(self) -> None:
        pass

    def note(self, message: str) -> None:
        self.append(message)


def train_quietly(data: Sequence[Path], **settings: Any) -> tuple[list[Trained], Notes]:
    notes = Notes()
    return train(data, TrainingSettings(**{"task": "topic", **settings}), notes), notes


def cpu_seconds(contenders: Mapping[str, Callable[[], object]], rounds: int) -> dict[str, float]:
    """The median CPU time of each, all threads counted. They take turns, so that noise falls on all alike."""
    times: dict[str, list[float]] = {name: [] for name in contenders}
    for _ in range(rounds):
        for name, contender in contenders.items():
            started = time.process_time()
            contender()
            times[name].append(time.process_time() - started)
    return {name: sorted(own)[rounds // 2] for name, own in times.items()}


def machine() -> str:
    details = Path("/proc/cpuinfo")
    lines = details.read_text().splitlines() if details.exists() else []
    names = [line.partition(":")[2].strip() for line in lines if line.startswith("model name")]
    return f"{len(names)} cores of {names[0] if names else platform.processor()}, Python {platform.python_version()}"
