import sys
from pathlib import Path
from typing import Annotated

import typer

from schemas.errors import TriagemError
from schemas.settings import ClassifySettings
from trainer.files.opening import STANDARD_INPUT
from trainer.files.records import RecordReader
from triagem.options import with_settings
from worker.bundles.live import LiveBundles
from worker.pipeline import Pipeline


@with_settings
def command(
    settings: ClassifySettings,
    file: Annotated[
        Path, typer.Argument(metavar="FILE", help="A file or folder of documents. Without one, standard input is read.")
    ] = STANDARD_INPUT,
) -> None:
    if file == STANDARD_INPUT and sys.stdin.isatty():
        from triagem.console import run_console  # Rich takes a while to import.

        run_console(settings)
        return
    classifier = LiveBundles.of(settings).classifier
    pipeline = Pipeline(settings)
    refused, first = 0, ""
    for records in RecordReader(file, settings):
        batch = pipeline.label(records, classifier)
        for position, error in batch.documents.errors.items():
            record, refused = records[position], refused + 1
            first = first or f"line {record.offset}: {error}"
            print(f"{record.topic}, line {record.offset}: {error}", file=sys.stderr)
        sys.stdout.buffer.write(b"\n".join([*batch.events, b""]))
        sys.stdout.buffer.flush()
    if refused:
        raise TriagemError(f"labelled all but {refused:,} of the lines; the first of those is {first}")
