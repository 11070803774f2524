"""Learning from unlabelled documents: few labels, names alone, new subjects, another language, and the cost.

python -m benchmarks.unlabelled [PART...] [--corpora DIR] [--without-teacher] [--classes DIR] [--development]
"""

import random
import resource
import subprocess
import sys
import tempfile
import time
from collections import Counter
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import partial
from itertools import count
from pathlib import Path
from statistics import mean
from typing import Any

import numpy as np
import orjson
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import accuracy_score, f1_score
from sklearn.preprocessing import normalize

from benchmarks.accuracy import CASES, Case
from benchmarks.corpora import DEFAULT_FOLDER, full_text, options, read_rows
from benchmarks.harness import Notes, cpu_seconds, machine, print_row, train_quietly
from benchmarks.teacher import TEACHER
from schemas.training import EvaluationSettings
from trainer.data.classes import read_classes
from trainer.evaluation.evaluate import Evaluation, evaluate
from trainer.features.teacher import document_vectors
from worker.bundles.live import LiveBundles

Rows = list[dict[str, Any]]

_FIVE = ["port10", "ag_news", "newsgroups_bydate", "sib200_pt", "b2w_10k"]
_CASES = CASES | {"sib200_en": Case("en")}
_FINE_LABELS: dict[str, Callable[[dict[str, Any]], str | None]] = {
    "reuters21578": lambda row: row["labels"][0] if len(row["labels"]) == 1 else None,
    "trec": lambda row: row["fine_label"],
}
_ROWS_A_CLASS = 8
_MISCELLANY = "ASSUNTOS VARIADOS"
# More than the transformer's 128 tokens.
_PEER_CHARACTERS = 1200
_TASKS = count()


@dataclass(frozen=True)
class Trial:
    """In `development`, every fourth training row stands in for the test set, which is never read."""

    corpora: Path
    classes: Path
    scratch: Path
    teacher: str | None
    names: list[str]
    draws: int
    development: bool

    def rows(self, name: str, split: str) -> Rows:
        if not self.development:
            return read_rows(self.corpora, name, split)
        return [
            row for at, row in enumerate(read_rows(self.corpora, name, "train")) if (at % 4 == 3) == (split == "test")
        ]

    def file(self, name: str, rows: Iterable[dict[str, Any]]) -> Path:
        (path := self.scratch / f"{name}.jsonl").write_bytes(b"\n".join(map(orjson.dumps, rows)))
        return path

    def stream(self, rows: Rows) -> list[Path]:
        return [self.file("unlabelled", ({"text": full_text(row)} for row in rows))]

    def trained(self, name: str, labelled: Rows, unlabelled: Rows | None = None, **settings: Any) -> str:
        """Returns the task. A handful of rows may be refused as no better than guessing, and is measured anyway."""
        task, files = f"task-{next(_TASKS)}", [self.file("labelled", labelled)] if labelled else []
        settings |= {"unlabelled": self.stream(unlabelled)} if unlabelled else {}
        train_quietly(files, bundles=self.scratch, task=task, language=_CASES[name].language, force=True, **settings)
        return task

    def tested(self, task: str, name: str, rows: Rows | None = None) -> Evaluation:
        settings = EvaluationSettings(bundles=self.scratch, task=task, language=_CASES[name].language)
        return evaluate(self.file("test", rows or self.rows(name, "test")), settings, lambda _: None)

    def figure(self, name: str, labelled: Rows, unlabelled: Rows | None = None, **settings: Any) -> float:
        found = self.tested(self.trained(name, labelled, unlabelled, **settings), name)
        return 100 * float(getattr(found, _CASES[name].measure))

    def vectors(self, texts: Iterable[str]) -> Any:
        return normalize(document_vectors(TEACHER, [text[:_PEER_CHARACTERS] for text in texts], Notes()))

    def peer(self, name: str, guess: Callable[[Any], Any]) -> float:
        test = self.rows(name, "test")
        measure = partial(f1_score, average="macro") if _CASES[name].measure == "macro_f1" else accuracy_score
        return 100 * float(measure([row["label"] for row in test], guess(self.vectors(map(full_text, test)))))


def draw(rows: Rows, seed: int) -> tuple[Rows, Rows]:
    """A few rows of each class, and the others."""
    labelled: Rows = []
    others: Rows = []
    taken: dict[str, int] = {}
    for row in random.Random(seed).sample(rows, len(rows)):
        taken[row["label"]] = taken.get(row["label"], 0) + 1
        (labelled if taken[row["label"]] <= _ROWS_A_CLASS else others).append(row)
    return labelled, others


def _table(headings: list[str], names: list[str], figures_of: Callable[[str], Iterable[float]]) -> None:
    print_row(*headings, heading=True)
    figures = {}
    for name in names:
        figures[name] = list(figures_of(name))
        print_row(name, *(f"{figure:.1f}" for figure in figures[name]))
    if set(_FIVE) <= set(figures):
        print_row(
            "Mean of the first five",
            *(f"{mean(column):.1f}" for column in zip(*map(figures.__getitem__, _FIVE), strict=True)),
        )


def few_labels(trial: Trial) -> None:
    def one_draw(name: str, seed: int) -> list[float]:
        labelled, others = draw(trial.rows(name, "train"), seed)
        teachers = dict.fromkeys([None, trial.teacher])
        figures = [
            trial.figure(name, labelled, stream, teacher=teacher) for teacher in teachers for stream in (None, others)
        ]
        if trial.teacher:
            head = LogisticRegression(C=10).fit(
                trial.vectors(map(full_text, labelled)), [row["label"] for row in labelled]
            )
            figures.append(trial.peer(name, head.predict))
        return figures

    headings = [
        "Eight rows a class",
        "Alone",
        "With the stream",
        *["Teacher", "Teacher and stream", "Whole transformer"] * bool(trial.teacher),
    ]
    _table(
        headings,
        trial.names or [*_FIVE, "mr"],
        lambda name: np.mean([one_draw(name, seed) for seed in range(trial.draws)], axis=0),
    )


def names_only(trial: Trial) -> None:
    def figures_of(name: str) -> list[float]:
        file, stream = trial.classes / f"{name}.toml", trial.rows(name, "train")
        figures = [
            trial.figure(name, [], stream, classes=file, teacher=teacher)
            for teacher in dict.fromkeys([None, trial.teacher])
        ]
        if trial.teacher:
            classes = read_classes(file)
            places = trial.vectors(description or label for label, description in classes.items())
            figures.append(
                trial.peer(name, lambda vectors: np.array(list(classes))[(vectors @ places.T).argmax(axis=1)])
            )
        return figures

    _table(
        ["Names only", "Plain", *["Teacher", "Whole transformer"] * bool(trial.teacher)],
        trial.names or _FIVE,
        figures_of,
    )


def unequal(trial: Trial) -> None:
    """Reuters' and TREC's classes are unequal as they are. The others' sizes are made to fall to a twentieth, and 0."""

    def parts_of(name: str, seed: int) -> tuple[Rows, Rows, Rows]:
        training, test = (trial.rows(name, split) for split in ("train", "test"))
        if name in _FINE_LABELS:
            training, test = ([row | {"label": _FINE_LABELS[name](row)} for row in rows] for rows in (training, test))
            sizes = Counter(row["label"] for row in training if row["label"])
            training, test = (
                [{"text": full_text(row), "label": row["label"]} for row in rows if sizes[row["label"]] > _ROWS_A_CLASS]
                for rows in (training, test)
            )
            return *draw(training, seed), test
        labelled, others = draw(training, seed)
        labels, chance = sorted({row["label"] for row in labelled}), random.Random(seed)
        falling = [*np.geomspace(1, 0.05, len(labels) - 1), 0]
        shares = dict(zip(chance.sample(labels, len(labels)), falling, strict=True))
        stream, test = ([row for row in rows if chance.random() < shares[row["label"]]] for rows in (others, test))
        return labelled, stream, test

    def one_draw(name: str, seed: int) -> list[float]:
        labelled, stream, test = parts_of(name, seed)
        tasks = [trial.trained(name, labelled), trial.trained(name, labelled, stream)]
        return [100 * trial.tested(task, name, test).accuracy for task in tasks]

    _table(
        ["Very unequal classes", "Eight rows a class", "With the stream"],
        trial.names or [*_FIVE[:3], *_FINE_LABELS],
        lambda name: np.mean([one_draw(name, seed) for seed in range(trial.draws)], axis=0),
    )


def new_subjects(trial: Trial) -> None:
    def coverage(task: str, name: str, rows: Rows | None = None) -> float:
        return 100 * trial.tested(task, name, rows).coverage

    def halves(name: str) -> tuple[Rows, Rows, Rows]:
        training, test = (
            [row for row in trial.rows(name, split) if row["label"] != _MISCELLANY] for split in ("train", "test")
        )
        return training[::2], training[1::2], test

    def withheld(name: str) -> list[float]:
        (labelled, stream, test), figures = halves(name), []
        for label in sorted({row["label"] for row in labelled}):
            task = trial.trained(name, [row for row in labelled if row["label"] != label], stream)
            figures.append(
                [
                    coverage(task, name, [row for row in test if (row["label"] == label) == is_new])
                    for is_new in (True, False)
                ]
            )
        return list(np.mean(figures, axis=0))

    def nothing_withheld(name: str) -> list[float]:
        labelled, stream, test = halves(name)
        if name == "port10_by_author":
            labelled, stream, test = trial.rows(name, "train"), trial.rows(name, "test"), trial.rows(name, "test")
        return [coverage(trial.trained(name, labelled, documents), name, test) for documents in (None, stream)]

    _table(["A class withheld", "Its documents labelled", "The known classes'"], ["port10", "ag_news"], withheld)
    _table(
        ["Nothing withheld", "Coverage without the stream", "With it"],
        ["port10", "ag_news", "port10_by_author"],
        nothing_withheld,
    )
    print_row("A sib200_pt model", "Labels of b2w_10k", "Of its own test set", heading=True)
    for title, stream in (("No stream", None), ("b2w_10k as the stream", trial.rows("b2w_10k", "train"))):
        task = trial.trained("sib200_pt", trial.rows("sib200_pt", "train"), stream)
        print_row(title, *(f"{coverage(task, name):.1f}" for name in ("b2w_10k", "sib200_pt")))


def cross_lingual(trial: Trial) -> None:
    if trial.teacher:
        print_row("English labels", "sib200_pt", heading=True)
        for title, stream in (("Alone", None), ("With unlabelled Portuguese", trial.rows("sib200_pt", "train"))):
            task = trial.trained("sib200_en", trial.rows("sib200_en", "train"), stream, teacher=trial.teacher)
            print_row(title, f"{100 * trial.tested(task, 'sib200_pt').accuracy:.1f}")


def serving(trial: Trial) -> None:
    print_row(
        "CPU µs from text to label",
        "All rows labelled",
        "Eight a class",
        "With the stream",
        "Half, a class withheld",
        heading=True,
    )
    for name in trial.names or _FIVE[:3]:
        rows, texts = trial.rows(name, "train"), list(map(full_text, trial.rows(name, "test")))
        labelled, others = draw(rows, 0)
        known = [row for row in rows[::2] if row["label"] != rows[0]["label"]]
        tasks = [trial.trained(name, *data) for data in ([rows], [labelled], [labelled, others], [known, rows[1::2]])]
        seconds = cpu_seconds(
            {task: partial(LiveBundles(trial.scratch, [task]).classifier.classify, texts) for task in tasks}, 15
        )
        print_row(name, *(f"{1e6 * spent / len(texts):.2f}" for spent in seconds.values()))


def training_cost(trial: Trial) -> None:
    """Each article is a quarter of each of four of a class, so that they differ."""
    rows, chance = trial.rows("port10", "train"), random.Random(0)
    by_class = [
        [row["text"].split() for row in rows if row["label"] == label]
        for label in sorted({row["label"] for row in rows})
    ]

    def article() -> dict[str, str]:
        sources = chance.sample(chance.choice(by_class), 4)
        return {
            "text": " ".join(
                word
                for at, words in enumerate(sources)
                for word in words[at * len(words) // 4 : (at + 1) * len(words) // 4]
            )
        }

    print_row("Unlabelled articles", "Seconds", "Peak MB", heading=True)
    for size in (25_000, 100_000):
        files = [
            trial.file("labelled", draw(rows, 0)[0]),
            "--unlabelled",
            trial.file("unlabelled", (article() for _ in range(size))),
        ]
        command = [
            sys.executable,
            "-m",
            "triagem",
            "train",
            *files,
            "--bundles",
            trial.scratch,
            "--task",
            f"cost-{size}",
        ]
        started = time.monotonic()
        subprocess.run(list(map(str, command)), check=True, capture_output=True)
        print_row(
            f"{size:,}",
            f"{time.monotonic() - started:.0f}",
            f"{resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss / 1000:,.0f}",
        )


def main() -> None:
    every = (training_cost, few_labels, names_only, unequal, new_subjects, cross_lingual, serving)
    parts = {part.__name__.replace("_", "-"): part for part in every}
    parser = options(__doc__)
    parser.add_argument("parts", nargs="*", metavar="PART", help=f"{', '.join(parts)}; by default, all")
    parser.add_argument("--classes", type=Path, default=DEFAULT_FOLDER.with_name("classes"), help="has CORPUS.toml")
    parser.add_argument("--without-teacher", action="store_true")
    parser.add_argument("--corpus", action="append", default=[], help="only this one, where a part has several")
    parser.add_argument("--draws", type=int, default=3)
    parser.add_argument("--development", action="store_true", help="tests on training rows, for choosing constants")
    chosen = parser.parse_args()
    if unknown := set(chosen.parts) - set(parts):
        parser.error(f"there is no part {unknown.pop()}")
    print(machine())
    with tempfile.TemporaryDirectory() as scratch:
        teacher = None if chosen.without_teacher else TEACHER
        trial = Trial(
            chosen.corpora, chosen.classes, Path(scratch), teacher, chosen.corpus, chosen.draws, chosen.development
        )
        for part in chosen.parts or parts:
            parts[part](trial)


if __name__ == "__main__":
    main()
