from collections.abc import Iterator
from pathlib import Path
from typing import Annotated

import typer

from schemas.errors import TriagemError
from schemas.manifest import ModelManifest
from schemas.training import TrainingSettings
from trainer.release.packaging import REPORT_FILE
from trainer.training import Trained, train
from triagem.display import plain, print_table, terminal_progress
from triagem.options import with_settings
from worker.stream.client import connect
from worker.stream.ranges import read_latest


@with_settings
def command(
    settings: TrainingSettings,
    data: Annotated[
        list[Path] | None,
        typer.Argument(
            metavar="FILE",
            help="Labelled documents in CSV, xlsx, JSON, Parquet, fastText's format or a folder for each label. "
            "A row of a later file replaces an earlier row with the same id or text. With --classes and unlabelled "
            "documents, none is needed.",
        ),
    ] = None,
    show_search: Annotated[
        bool, typer.Option("--show-search", help="Prints every model that was tried, and not only the chosen one.")
    ] = False,
) -> None:
    topics = settings.unlabelled_topic
    records = read_latest(connect(settings), topics, settings.unlabelled_limit) if topics else None
    with terminal_progress() as progress:
        results = train(data or [], settings, progress, records)
    if rows := [row for result in results for row in _rows(result, show_search)]:
        print_table(["Language", "Model", "Held out", "Accuracy", "Macro F1", ""], rows)
    manifests = [result.manifest for result in results]
    refusals = [f"{manifest.language}: {manifest.refusal}" for manifest in manifests if manifest.refusal]
    for result in results:
        print(f"{'Live' if settings.promote and not refusals else 'Stored, not live'}: {result.bundle}")
        print(f"Report: {result.bundle}/{REPORT_FILE}")
        for sentence in _about_the_stream(result.manifest):
            print(plain(sentence))
        if result.manifest.not_validated:
            print(f"Not validated ({result.manifest.language}): {result.manifest.not_validated}. Label more rows.")
    if refusals:
        raise TriagemError(f"not made live ({'; '.join(refusals)}). --force would make it live all the same")


def _rows(result: Trained, show_search: bool) -> Iterator[list[str]]:
    lines = [(*attempt, "") for attempt in result.attempts[:-1] if show_search]
    lines += [(*attempt, "chosen") for attempt in result.attempts[-1:]]
    if result.manifest.holdout:
        lines.append(("", result.manifest.holdout, "holdout"))
    for name, scores, remark in lines:
        figures = f"{scores.documents:,}", f"{scores.accuracy:.1%}", f"{scores.macro_f1:.1%}"
        yield [result.manifest.language, name, *figures, remark]


def _about_the_stream(manifest: ModelManifest) -> Iterator[str]:
    if not (facts := manifest.unlabelled) or not manifest.usual:
        return
    yield (
        f"Unlabelled ({manifest.language}): {facts.documents:,} documents, which have a weight of {facts.weight:.0%}. "
        f"The model leaves {manifest.usual.uncertain_share:.0%} of them without a label."
    )
    if facts.background_share:
        about = ", ".join(facts.background_words)
        yield f"Other subjects ({manifest.language}): about {facts.background_share:.0%} of the documents, on {about}."
