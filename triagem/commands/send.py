import sys
from pathlib import Path
from typing import Annotated

import typer

from schemas.settings import SendSettings
from trainer.files.records import RecordReader
from triagem.options import with_settings
from worker.ops.logs import start_logging
from worker.records.json_decoder import JsonDecoder
from worker.stream.client import connect
from worker.stream.console import send_records


@with_settings
def command(
    files: Annotated[
        list[Path], typer.Argument(metavar="FILE", help="Files or folders of documents, or - for standard input.")
    ],
    settings: SendSettings,
) -> None:
    start_logging()
    batches = (records for file in files for records in RecordReader(file, settings))
    sent = send_records(connect(settings), settings.topic, batches, JsonDecoder(settings))
    print(f"Sent {sent:,} records to {settings.topic}", file=sys.stderr)
