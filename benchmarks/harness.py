"""What the benchmarks share: training without a terminal, fair timing, and the machine's description."""

import platform
import tempfile
import time
from collections.abc import Callable, Mapping, Sequence
from functools import cache
from pathlib import Path
from typing import Any
from unittest.mock import patch

import numpy as np
import orjson

from schemas.training import LearningSettings, TrainingSettings
from trainer.data.corpus import Corpus
from trainer.data.preparing import prepare
from trainer.heads.head import FittedModel
from trainer.heads.networks import Network
from trainer.language.table import detector_or_new
from trainer.recipes.recipe import Recipe
from trainer.training import Trained, train
from worker.models.answers import Answers
from worker.models.language import LanguageDetector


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


def corpus_of(rows: Sequence[Mapping[str, Any]], language: str, **settings: Any) -> Corpus:
    """The rows, in order, as `train` would prepare them."""
    with tempfile.TemporaryDirectory() as scratch:
        (file := Path(scratch, "rows.jsonl")).write_bytes(b"\n".join(map(orjson.dumps, rows)))
        (corpus,) = prepare([file], LearningSettings(language=language, **settings), _detector, Notes())
    return corpus


@cache
def _detector() -> LanguageDetector:
    return detector_or_new(None)


def print_row(*cells: object, heading: bool = False) -> None:
    """Of a Markdown table."""
    print("\n" * heading + f"| {' | '.join(map(str, cells))} |" + f"\n{'|---' * len(cells)}|" * heading, flush=True)


def cpu_seconds(contenders: Mapping[str, Callable[[], object]], rounds: int) -> dict[str, float]:
    """The median CPU time of each, all threads counted. They take turns, so that noise falls on all alike."""
    times: dict[str, list[float]] = {name: [] for name in contenders}
    for _ in range(rounds):
        for name, contender in contenders.items():
            started = time.process_time()
            contender()
            times[name].append(time.process_time() - started)
    return {name: sorted(seconds)[rounds // 2] for name, seconds in times.items()}


def machine() -> str:
    details = Path("/proc/cpuinfo")
    lines = details.read_text().splitlines() if details.exists() else []
    names = [line.partition(":")[2].strip() for line in lines if line.startswith("model name")]
    return f"{len(names)} cores of {names[0] if names else platform.processor()}, Python {platform.python_version()}"


def best_labels(answers: Answers) -> list[Any]:
    """Each text's likeliest class, whether or not the model is sure of it."""
    names = np.array([*(name for _, name in answers.choices), None], object)
    return list(names[answers.best].tolist())


def fit_network(recipe: Recipe, corpus: Corpus) -> tuple[FittedModel, Any, Callable[[Corpus], Any]]:
    """The model, the Keras network that it was exported from, and what makes that network's inputs."""
    with patch.object(Network, "_train", autospec=True, side_effect=Network._train) as training:
        fitted = recipe.fit(corpus, 0)
    _, _, network, inputs, *_ = training.call_args.args
    return fitted, network, inputs
