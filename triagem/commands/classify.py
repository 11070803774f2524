import sys
from pathlib import Path
from typing import Annotated

import typer

from schemas.errors import TriagemError
from schemas.settings import ClassifySettings
from trainer.files.opening import STANDARD_INPUT
from trainer.files.reading import read_records
from triagem.options import with_settings
from worker.bundles.live import LiveBundles
from worker.jit.memory import keep_scratch
from worker.pipeline import Pipeline


@with_settings
def command(
    settings: ClassifySettings,
    file: Annotated[Path, typer.Argument(help="A file or folder of documents; - is standard input.")] = STANDARD_INPUT,
) -> None:
    if file == STANDARD_INPUT and sys.stdin.isatty():
        from triagem.console import run_console  # Rich takes a while to import.

        run_console(settings)
        return
    classifier = LiveBundles.of(settings).classifier
    keep_scratch()
    pipeline = Pipeline(settings)
    refused, first = 0, ""
    for records in read_records(file, settings):
        outcomes = pipeline.label(records, classifier)
        events = [outcome[1] for outcome in outcomes if isinstance(outcome, tuple)]
        for record, outcome in zip(records, outcomes, strict=True) if len(events) < len(outcomes) else ():
            if not isinstance(outcome, tuple):
                refused += 1
                first = first or f"line {record.offset}: {outcome}"
                print(f"{record.topic}, line {record.offset}: {outcome}", file=sys.stderr)
        sys.stdout.buffer.write(b"\n".join([*events, b""]))
        sys.stdout.buffer.flush()
    if refused:
        raise TriagemError(f"labelled all but {refused:,} of the lines; the first of those is {first}")
