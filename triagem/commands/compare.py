from pathlib import Path
from typing import Annotated

import typer
from pydantic import TypeAdapter

from schemas.training import ComparisonSettings
from trainer.evaluation.compare import Result, Spread, compare
from triagem.display import print_table, terminal_progress
from triagem.options import with_settings


@with_settings
def command(
    data: Annotated[
        list[Path], typer.Argument(metavar="FILE", help="Labelled documents, in any format that train reads.")
    ],
    settings: ComparisonSettings,
    json: Annotated[bool, typer.Option("--json", help="Prints the results as JSON, with each class's scores.")] = False,
) -> None:
    with terminal_progress() as progress:
        results = compare(data, settings, progress)
    if json:
        print(TypeAdapter(list[Result]).dump_json(results).decode())
        return
    print_table(
        ["Language", "Recipe", "Accuracy", "Macro F1", "p", "Training", "Serving", "Bundle"],
        (
            [
                result.language,
                result.recipe,
                _shown(result.accuracy),
                _shown(result.macro_f1),
                "" if result.p_value is None else f"{result.p_value:.3f}",
                f"{result.training_seconds:,.1f} s",
                f"{result.serving_microseconds:,.1f} µs",
                "" if result.bundle_bytes is None else f"{result.bundle_bytes / 1e6:.1f} MB",
            ]
            for result in results
        ),
    )
    print(
        "Mean ± standard deviation over the folds, best first. A p under 0.05 means worse than the best, beyond chance."
    )


def _shown(spread: Spread) -> str:
    return f"{spread.mean:.1%} ± {100 * spread.deviation:.1f}"
