"""What a teacher adds to the default model, and costs in serving. It needs `pip install '.[teacher]'`.

python -m benchmarks.teacher [--teacher NAME] [--corpora DIR]
"""

import tempfile
from functools import partial
from pathlib import Path

from benchmarks.accuracy import CASES, Case, tested
from benchmarks.corpora import file_of, full_text, options, read_rows
from benchmarks.harness import cpu_seconds, machine, print_row, train_quietly
from worker.bundles.live import LiveBundles

TEACHER = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"
_ROUNDS = 9


def main() -> None:
    parser = options(__doc__)
    parser.add_argument("--teacher", default=TEACHER)
    chosen = parser.parse_args()
    print(machine())
    print_row("Corpus", "Plain", "With the teacher", "Serving cost", heading=True)
    with tempfile.TemporaryDirectory() as scratch:
        volume = Path(scratch)
        for name, case in ({"sib200_en": Case("en")} | CASES).items():
            texts, figures, contenders = list(map(full_text, read_rows(chosen.corpora, name, "test"))), [], {}
            for task, teacher in ((name, None), (f"{name}-taught", chosen.teacher)):
                settings = {"task": task, "language": case.language, "group_by": case.group_by, "teacher": teacher}
                train_quietly([file_of(chosen.corpora, name, "train")], bundles=volume, **settings)
                figures.append(getattr(tested(chosen.corpora, name, volume, task, case.language), case.measure))
                contenders[task] = partial(LiveBundles(volume, [task]).classifier.classify, texts)
            plain, taught = cpu_seconds(contenders, _ROUNDS).values()
            print_row(name, *(f"{100 * figure:.1f}" for figure in figures), f"{taught / plain:.2f}×")
            if name == "sib200_en":
                borrowed = tested(chosen.corpora, "sib200_pt", volume, f"{name}-taught", "pt").accuracy
                print_row("sib200_pt, trained on sib200_en", "", f"{100 * borrowed:.1f}", "")


if __name__ == "__main__":
    main()
