"""CPU time from text to label: the default model, which also detects the language, beside scikit-learn and fastText.

python -m benchmarks.text_pass [--corpora DIR]
"""

import tempfile
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path

import numpy as np

from benchmarks.corpora import file_of, full_text, options, read_rows
from benchmarks.harness import best_labels, cpu_seconds, machine, train_quietly
from benchmarks.peers import as_tag, clean, fit_fasttext, fit_scikit_learn
from worker.bundles.live import LiveBundles

CORPORA = {"port10": "pt", "newsgroups_bydate": "en"}
BATCH = 2000
ROUNDS = 7

Labeller = Callable[[list[str]], Sequence[str | None]]


def triagem_labeller(volume: Path) -> Labeller:
    classifier = LiveBundles(volume).classifier
    return lambda texts: best_labels(classifier.classify(texts).answers["topic"])


def scikit_learn_labeller(texts: list[str], labels: list[str], language: str, ngrams: int) -> Labeller:
    model = fit_scikit_learn(texts, labels, language, ngrams)
    return lambda batch: list(model.predict(batch))


def fasttext_labeller(texts: list[str], labels: list[str], ngrams: int, scratch: Path) -> Labeller:
    model = fit_fasttext(list(map(clean, texts)), labels, scratch, ngrams)
    by_tag = {f"__label__{as_tag(label)}": label for label in labels}
    return lambda batch: [by_tag[tags[0]] for tags in model.predict(batch)[0]]


def in_batches(labeller: Labeller, texts: list[str]) -> list[str | None]:
    return [label for start in range(0, len(texts), BATCH) for label in labeller(texts[start : start + BATCH])]


def compare(folder: Path, corpus: str, scratch: Path) -> None:
    training, test = read_rows(folder, corpus, "train"), read_rows(folder, corpus, "test")
    texts, labels = [full_text(row) for row in training], [row["label"] for row in training]
    unseen = [full_text(row) for row in test]
    (trained,), _ = train_quietly(
        [file_of(folder, corpus, "train")], bundles=scratch / corpus, language=CORPORA[corpus]
    )
    ours, ngrams = triagem_labeller(scratch / corpus), trained.manifest.text.ngrams
    contenders = {
        "Triagem": partial(in_batches, ours, unseen),
        "scikit-learn": partial(in_batches, scikit_learn_labeller(texts, labels, CORPORA[corpus], ngrams), unseen),
        "fastText": partial(in_batches, fasttext_labeller(texts, labels, ngrams, scratch), list(map(clean, unseen))),
    }
    seconds = cpu_seconds(contenders, ROUNDS)
    cells = []
    for name, contender in contenders.items():
        accuracy = np.mean([guess == row["label"] for guess, row in zip(contender(), test, strict=True)])
        ratio = "" if name == "Triagem" else f", **{seconds[name] / seconds['Triagem']:.1f}×**"
        cells.append(f"{seconds[name] / len(test) * 1e6:.1f} µs{ratio} ({accuracy:.1%})")
    print(f"| {corpus} | {'words' if ngrams == 1 else 'words and pairs'} | {' | '.join(cells)} |", flush=True)


def main() -> None:
    folder = options(__doc__).parse_args().corpora
    print(f"{machine()}\n\n| Corpus | Terms | Triagem | scikit-learn | fastText |\n|---|---|---|---|---|")
    with tempfile.TemporaryDirectory() as scratch:
        for corpus in CORPORA:
            compare(folder, corpus, Path(scratch))


if __name__ == "__main__":
    main()
