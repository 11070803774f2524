"""The default model on each corpus's test set, beside scikit-learn and fastText.

python -m benchmarks.accuracy [--corpora DIR] [--without-fasttext]
"""

import tempfile
from pathlib import Path
from statistics import mean
from typing import Any, NamedTuple

import orjson
from scipy.sparse import csr_matrix
from sklearn.multiclass import OneVsRestClassifier

from benchmarks.corpora import file_of, full_text, options, read_rows
from benchmarks.harness import Notes, machine, print_row, train_quietly
from benchmarks.peers import UNTUNED_SVM, fasttext_labels, linear_baselines
from schemas.training import DiscoverySettings, EvaluationSettings
from trainer.data.corpus import memberships_of
from trainer.data.examples import Labels
from trainer.evaluation.evaluate import Evaluation, evaluate
from trainer.files.records import RecordReader
from trainer.release.packaging import ensure_detector
from trainer.review.discovery import discover
from trainer.selection.scores import score
from worker.bundles.volume import open_volume


class Case(NamedTuple):
    language: str
    measure: str = "accuracy"
    group_by: str | None = None


CASES = {
    "port10": Case("pt"),
    "port10_by_author": Case("pt", group_by="author"),
    "newsgroups_bydate": Case("en"),
    "ag_news": Case("en"),
    "mr": Case("en"),
    "trec": Case("en"),
    "sib200_pt": Case("pt"),
    "b2w_10k": Case("pt", "macro_f1"),
    "reuters21578": Case("en", "micro_f1"),
}
_HEADLINE_WORDS = 12


def labels_of(row: dict[str, Any]) -> Labels:
    return tuple(row.get("labels") or [row["label"]])


def tested(corpora: Path, name: str, volume: Path, task: str, language: str | None) -> Evaluation:
    settings = EvaluationSettings(bundles=volume, task=task, language=language)
    return evaluate(file_of(corpora, name, "test"), settings, lambda _: None)


def peers(corpora: Path, name: str, with_fasttext: bool, scratch: Path) -> list[float]:
    """The untuned SVM, the best linear baseline, and fastText's best. The best is picked on the test set itself."""
    training, test = (read_rows(corpora, name, split) for split in ("train", "test"))
    classes, multi_label = sorted({label for row in training for label in labels_of(row)}), "labels" in training[0]
    labels = list(map(labels_of, training))
    texts, unseen = ([full_text(row) for row in rows] for rows in (training, test))
    truth = memberships_of(list(map(labels_of, test)), classes)

    def figure(guesses: csr_matrix) -> float:
        return float(100 * getattr(score(truth, guesses, multi_label), CASES[name].measure))

    def guesses_of(features: Any, estimator: Any) -> csr_matrix:
        known, others = features.fit_transform(texts), features.transform(unseen)
        if multi_label:
            each_label = OneVsRestClassifier(estimator).fit(known, memberships_of(labels, classes).toarray())
            return csr_matrix(each_label.predict(others) > 0)
        return memberships_of(list(zip(estimator.fit(known, [row[0] for row in labels]).predict(others))), classes)

    linear = {baseline: figure(guesses_of(*parts)) for baseline, parts in linear_baselines().items()}
    figures = [linear[UNTUNED_SVM], max(linear.values())]
    if with_fasttext:
        runs = fasttext_labels(texts, labels, unseen, multi_label, scratch)
        figures.append(max(figure(memberships_of(found, classes)) for found in runs))
    return figures


def defaults(corpora: Path, volume: Path, with_fasttext: bool) -> None:
    headings = ["Triagem", "Untuned SVM", "Best linear", *["Best fastText"] * with_fasttext, "Validation", "Coverage"]
    print_row("Corpus", *headings, "Calibration error", heading=True)
    figures = []
    for name, case in CASES.items():
        settings = {"language": case.language, "group_by": case.group_by}
        (trained,), _ = train_quietly([file_of(corpora, name, "train")], bundles=volume, task=name, **settings)
        found = tested(corpora, name, volume, name, case.language)
        others = peers(corpora, name, with_fasttext, volume)
        figures.append([100 * getattr(found, case.measure), *others])
        shown = [*figures[-1], 100 * getattr(trained.manifest.validation, case.measure), 100 * found.coverage]
        print_row(name, *(f"{figure:.1f}" for figure in shown), f"{found.calibration_error:.3f}")
    print_row("Mean", *(f"{mean(column):.1f}" for column in zip(*figures, strict=True)), "", "", "")


def abstention(corpora: Path, volume: Path) -> None:
    print_row("Model", "Stream", "Labelled", heading=True)
    for task, stream in (
        ("port10", "b2w_10k"),
        ("b2w_10k", "port10"),
        ("sib200_pt", "b2w_10k"),
        ("ag_news", "mr"),
        ("newsgroups_bydate", "mr"),
    ):
        print_row(task, stream, f"{tested(corpora, stream, volume, task, None).coverage:.1%}")
    print_row("Text of a kind that training lacked", "Accuracy", "Coverage", "Precision", heading=True)
    headlines = [
        row | {"text": " ".join(row["text"].split()[:_HEADLINE_WORDS])} for row in read_rows(corpora, "port10", "test")
    ]
    sports = [row for row in read_rows(corpora, "port10_by_author", "test") if row["label"] == "ESPORTES"]
    for title, task, rows in (("Openings", "port10", headlines), ("Sports by new authors", "port10_by_author", sports)):
        (file := volume / "rows.jsonl").write_bytes(b"\n".join(map(orjson.dumps, rows)))
        found = evaluate(file, EvaluationSettings(bundles=volume, task=task, language="pt"), lambda _: None)
        print_row(title, *(f"{figure:.1%}" for figure in (found.accuracy, found.coverage, found.precision)))
    print_row("--target-precision 0.95", "Precision", "Coverage", heading=True)
    for name in ("port10", "newsgroups_bydate", "ag_news"):
        settings: dict[str, Any] = {"language": CASES[name].language, "target_precision": 0.95, "force": True}
        train_quietly([file_of(corpora, name, "train")], bundles=volume, task=name, **settings)
        found = tested(corpora, name, volume, name, CASES[name].language)
        print_row(name, f"{found.precision:.3f}", f"{found.coverage:.1%}")


def discovered(corpora: Path, theme: str, volume: Path, **settings: Any) -> tuple[int, int]:
    """Trains on Port10 less a theme. In the test set, the named cluster with most of that theme: its count and size."""
    kept = [row for row in read_rows(corpora, "port10", "train") if row["label"] != theme]
    (file := volume / "rows.jsonl").write_bytes(b"\n".join(map(orjson.dumps, kept)))
    train_quietly([file], bundles=volume, task="fewer", force=True, **settings)
    wanted = {row["id"] for row in read_rows(corpora, "port10", "test") if row["label"] == theme}
    search = DiscoverySettings(bundles=volume, task="fewer")
    clusters = discover(RecordReader(file_of(corpora, "port10", "test"), search), search, Notes())
    return max(
        (sum(document.id in wanted for document in one.documents), len(one.documents)) for one in clusters if one.words
    )


def discovery(corpora: Path, volume: Path) -> None:
    print_row("Theme kept out", "Its documents in the cluster", "Purity", heading=True)
    for theme in sorted({row["label"] for row in read_rows(corpora, "port10", "test")}):
        count, size = discovered(corpora, theme, volume)
        print_row(theme, count, f"{count / size:.0%}")


def main() -> None:
    parser = options(__doc__)
    parser.add_argument("--without-fasttext", action="store_true")
    chosen = parser.parse_args()
    print(machine())
    with tempfile.TemporaryDirectory() as scratch:
        ensure_detector(open_volume(Path(scratch)))
        defaults(chosen.corpora, Path(scratch), not chosen.without_fasttext)
        abstention(chosen.corpora, Path(scratch))
        discovery(chosen.corpora, Path(scratch))


if __name__ == "__main__":
    main()
