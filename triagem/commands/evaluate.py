from pathlib import Path
from typing import Annotated

import typer

from schemas.training import EvaluationSettings
from trainer.evaluation.evaluate import evaluate
from triagem.display import print_table, terminal_progress
from triagem.options import with_settings


@with_settings
def command(
    data: Annotated[Path, typer.Argument(metavar="FILE", help="Labelled documents, in any format that train reads.")],
    settings: EvaluationSettings,
    json: Annotated[bool, typer.Option("--json", help="Prints the scores as JSON.")] = False,
) -> None:
    with terminal_progress() as progress:
        result = evaluate(data, settings, progress.note)
    if json:
        print(result.model_dump_json())
        return
    print_table(
        ["Class", "Documents", "Precision", "Recall", "F1"],
        (
            [name, f"{scores.documents:,}", f"{scores.precision:.1%}", f"{scores.recall:.1%}", f"{scores.f1:.1%}"]
            for name, scores in result.classes.items()
        ),
    )
    print_table(
        ["Labels that score at least", "Coverage", "Precision"],
        (
            [f"{cut.least_score:.2f}", f"{cut.coverage:.1%}", f"{cut.precision:.1%}"]
            for cut in result.precision_by_coverage
            if cut.precision is not None
        ),
    )
    print(f"Accuracy {result.accuracy:.1%}, macro F1 {result.macro_f1:.1%}, micro F1 {result.micro_f1:.1%}")
    print(f"Coverage {result.coverage:.1%}, calibration error {result.calibration_error:.3f}")
    for heading, counts in (("Languages", result.languages), ("Statuses", result.statuses)):
        print(f"{heading}: {', '.join(f'{name} {count:,}' for name, count in counts.items())}")
