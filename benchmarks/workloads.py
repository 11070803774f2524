"""What the worker and its peers are given: default models, and as many distinct documents as are asked for."""

import pickle
import random
import shutil
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

import orjson

from benchmarks.corpora import file_of, full_text, read_rows
from benchmarks.harness import train_quietly
from benchmarks.loops import clean
from benchmarks.pages import as_page
from benchmarks.peers import as_tag, fit_fasttext, fit_scikit_learn


@dataclass(frozen=True)
class Half:
    corpus: str
    language: str
    label_field: str = "label"

    def label(self, row: dict[str, Any]) -> str:
        value = row[self.label_field]
        return as_tag(value[0] if isinstance(value, list) else value)


@dataclass(frozen=True)
class Workload:
    halves: tuple[Half, Half]
    count: int
    tasks: int = 1
    html: bool = False


_LONG = Half("port10", "pt"), Half("newsgroups_bydate", "en")
_SHORT = Half("b2w_10k", "pt"), Half("ag_news", "en")
WORKLOADS = {
    "Long": Workload(_LONG, 200_000),
    "Short": Workload(_SHORT, 700_000),
    "Long, three tasks": Workload(_LONG, 200_000, tasks=3),
    "Short, three tasks": Workload(_SHORT, 700_000, tasks=3),
    "HTML": Workload(_LONG, 100_000, html=True),
    "90 and 100 labels": Workload((Half("port10", "pt", "author"), Half("reuters21578", "en", "labels")), 150_000),
}


def models(workload: Workload, corpora: Path, work: Path) -> Path:
    """A folder with `bundles` and the peers' models. What `work` already has is not trained again."""
    folder = work / "-".join(half.corpus for half in workload.halves)
    if not folder.exists():
        (aside := folder.with_suffix(".partial")).mkdir(parents=True, exist_ok=True)
        for half in workload.halves:
            data = [file_of(corpora, half.corpus, "train")]
            train_quietly(data, bundles=aside / "bundles", language=half.language, label_field=half.label_field)
            rows = read_rows(corpora, half.corpus, "train")
            texts, labels = list(map(full_text, rows)), list(map(half.label, rows))
            (aside / f"{half.language}.scikit-learn").write_bytes(
                pickle.dumps(fit_scikit_learn(texts, labels, half.language))
            )
            fit_fasttext(list(map(clean, texts)), labels, aside).save_model(str(aside / f"{half.language}.fasttext"))
        # Copies have tables of their own, so they cost what other tasks of that size would.
        for copy in ("topic2", "topic3"):
            shutil.copytree(aside / "bundles" / "topic", aside / "bundles" / copy)
        aside.rename(folder)
    return folder


def task_options(workload: Workload) -> list[str]:
    return [f"--task={task}" for task in ("topic", "topic2", "topic3")[: workload.tasks]]


@cache
def _by_label(corpora: Path, half: Half, split: str) -> list[tuple[str, str, list[str]]]:
    rows, texts = read_rows(corpora, half.corpus, split), defaultdict(list)
    for row in rows:
        texts[half.label(row)].append(full_text(row))
    return [(half.label(row), full_text(row), texts[half.label(row)]) for row in rows]


def documents(halves: tuple[Half, ...], corpora: Path, count: int, split: str = "test") -> Iterator[tuple[str, str]]:
    """Each text and its label. It is the start of one document and the end of another of its class, cut at random."""
    chance, pools = random.Random(0), [_by_label(corpora, half, split) for half in halves]
    for number in range(count):
        label, first, others = chance.choice(pools[number % len(pools)])
        second, share = chance.choice(others), chance.uniform(0.2, 0.8)
        start, end = first[: round(len(first) * share)], second[round(len(second) * share) :]
        yield f"{start.rpartition(' ')[0]} {end.partition(' ')[2]}".strip() or first, label


def values(workload: Workload, corpora: Path, count: int) -> Iterator[bytes]:
    """Each id is the document's number and its label."""
    for number, (text, label) in enumerate(documents(workload.halves, corpora, count)):
        yield orjson.dumps({"id": f"{number}:{label}", "text": as_page(text) if workload.html else text})
