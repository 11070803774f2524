"""What markup costs, and how time and memory grow with the size of a document and of a corpus.

python -m benchmarks.inputs [--corpora DIR]
"""

import tempfile
import tracemalloc
from functools import partial
from pathlib import Path

import numpy as np

from benchmarks.corpora import full_text, options, read_rows
from benchmarks.harness import best_labels, cpu_seconds, machine, train_quietly
from benchmarks.pages import as_page
from worker.bundles.live import LiveBundles
from worker.models.classifier import Classifier


def markup(classifier: Classifier, texts: list[str]) -> None:
    forms = {"Plain": texts, "HTML": list(map(as_page, texts)), "HTML with entities": [as_page(t, True) for t in texts]}
    seconds = cpu_seconds({name: partial(classifier.classify, form) for name, form in forms.items()}, 15)
    labels = {name: best_labels(classifier.classify(form).answers["topic"]) for name, form in forms.items()}
    print("| Port10's test set | Bytes a document | CPU ns a byte | Labels changed |\n|---|---|---|---|")
    for name, form in forms.items():
        size, changed = len("".join(form).encode()), np.not_equal(labels[name], labels["Plain"]).mean()
        print(f"| {name} | {size / len(form):,.0f} | {seconds[name] / size * 1e9:.2f} | {changed:.2%} |")


def documents(classifier: Classifier, texts: list[str]) -> None:
    sizes = [3_000, 30_000, 300_000, 3_000_000]
    kinds = {"Prose": " ".join(texts), "One word": "a", "`<<<`": "<", "`<a <a`": "<a ", "`<script>`": "<script>"}
    print(f"\n| CPU ns and bytes a character | {' | '.join(f'{size:,}' for size in sizes)} |\n|---|{'---|' * 4}")
    for name, unit in kinds.items():
        cells = []
        for size in sizes:
            text = (unit * (size // len(unit) + 1))[:size]
            seconds = cpu_seconds({"": partial(classifier.classify, [text] * (sizes[-1] // size))}, 5)[""]
            tracemalloc.start()
            classifier.classify([text])
            cells.append(f"{seconds / sizes[-1] * 1e9:.1f}, {tracemalloc.get_traced_memory()[1] / size:.0f}")
            tracemalloc.stop()
        print(f"| {name} | {' | '.join(cells)} |")


def main() -> None:
    parser = options(__doc__)
    folder = parser.parse_args().corpora
    print(machine(), end="\n\n")
    with tempfile.TemporaryDirectory() as scratch:
        train_quietly([folder / "port10" / "train.jsonl.gz"], bundles=scratch)
        classifier = LiveBundles(Path(scratch)).classifier
        texts = [full_text(row) for row in read_rows(folder, "port10", "test")]
        markup(classifier, texts)
        documents(classifier, texts)


if __name__ == "__main__":
    main()
