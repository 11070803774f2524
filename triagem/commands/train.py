from pathlib import Path
from typing import Annotated

import typer

from schemas.training import TrainingSettings
from trainer.training import train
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
        ["Language", "Model", "N-grams", "Held out", "Accuracy", "Macro F1", ""],
        (
            [
                result.manifest.language,
                trial.recipe.name,
                str(trial.recipe.ngrams),
                f"{trial.scores.documents:,}",
                f"{trial.scores.accuracy:.1%}",
                f"{trial.scores.macro_f1:.1%}",
                "chosen" if trial is result.chosen else "",
            ]
            for result in results
            for trial in result.trials
        ),
    )
    for result in results:
        state = "Live" if settings.promote else "Stored, not live"
        print(f"{state}: {settings.bundles / settings.task / result.manifest.language / result.manifest.version}")
