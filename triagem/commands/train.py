from collections.abc import Iterator
from pathlib import Path
from typing import Annotated

import typer

from schemas.errors import TriagemError
from schemas.training import TrainingSettings
from trainer.release.packaging import REPORT_FILE
from trainer.training import Trained, train
from triagem.display import print_table, terminal_progress
from triagem.options import with_settings


@with_settings
def command(
    data: Annotated[
        list[Path],
        typer.Argument(
            metavar="FILE",
            help="Labelled documents in CSV, xlsx, JSON, Parquet, fastText's format or a folder for each label. "
            "A row of a later file replaces an earlier row with the same id or text.",
        ),
    ],
    settings: TrainingSettings,
    show_search: Annotated[
        bool, typer.Option("--show-search", help="Prints every model that was tried, and not only the chosen one.")
    ] = False,
) -> None:
    with terminal_progress() as progress:
        results = train(data, settings, progress)
    print_table(
        ["Language", "Model", "Held out", "Accuracy", "Macro F1", ""],
        (row for result in results for row in _rows(result, show_search)),
    )
    manifests = [result.manifest for result in results]
    refusals = [f"{manifest.language}: {manifest.refusal}" for manifest in manifests if manifest.refusal]
    for result in results:
        print(f"{'Live' if settings.promote and not refusals else 'Stored, not live'}: {result.bundle}")
        print(f"Report: {result.bundle}/{REPORT_FILE}")
        if result.manifest.not_validated:
            print(f"Not validated ({result.manifest.language}): {result.manifest.not_validated}. Label more rows.")
    if refusals:
        raise TriagemError(f"not made live ({'; '.join(refusals)}). --force would make it live all the same")


def _rows(result: Trained, show_search: bool) -> Iterator[list[str]]:
    *others, chosen = result.attempts
    lines = [*((*attempt, "") for attempt in others if show_search), (*chosen, "chosen")]
    if result.manifest.holdout:
        lines.append(("", result.manifest.holdout, "holdout"))
    for name, scores, remark in lines:
        figures = f"{scores.documents:,}", f"{scores.accuracy:.1%}", f"{scores.macro_f1:.1%}"
        yield [result.manifest.language, name, *figures, remark]
