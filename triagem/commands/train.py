from pathlib import Path
from typing import Annotated

import typer

from schemas.errors import TriagemError
from schemas.manifest import Scores
from schemas.training import TrainingSettings
from trainer.training import Trained, train
from triagem.display import print_table, terminal_progress
from triagem.options import with_settings


@with_settings
def command(
    data: Annotated[
        list[Path], typer.Argument(help="Labelled documents: JSON, CSV, xlsx, Parquet, fastText lines or a folder.")
    ],
    settings: TrainingSettings,
) -> None:
    with terminal_progress() as progress:
        results = train(data, settings, progress)
    print_table(
        ["Language", "Model", "Held out", "Accuracy", "Macro F1", ""],
        (
            [
                result.manifest.language,
                name,
                f"{scores.documents:,}",
                f"{scores.accuracy:.1%}",
                f"{scores.macro_f1:.1%}",
                remark,
            ]
            for result in results
            for name, scores, remark in _lines(result)
        ),
    )
    refusals = [
        f"{result.manifest.language}: {result.manifest.refusal}" for result in results if result.manifest.refusal
    ]
    for result in results:
        print(f"{'Live' if settings.promote and not refusals else 'Stored, not live'}: {result.bundle}")
        if result.manifest.not_validated:
            print(f"Not validated ({result.manifest.language}): {result.manifest.not_validated}. Label more rows.")
    if refusals:
        raise TriagemError(f"not made live ({'; '.join(refusals)}). --force would make it live all the same")


def _lines(result: Trained) -> list[tuple[str, Scores, str]]:
    *others, chosen = result.attempts
    lines = [*((*attempt, "") for attempt in others), (*chosen, "chosen")]
    return [*lines, ("", result.manifest.holdout, "holdout")] if result.manifest.holdout else lines
