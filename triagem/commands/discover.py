from pathlib import Path
from typing import Annotated

import typer

from schemas.errors import TriagemError
from schemas.training import DiscoverySettings
from trainer.files.records import RecordReader
from trainer.review.discovery import discover
from trainer.review.workbook import require_new_workbook, write_workbook
from triagem.display import print_table, terminal_progress
from triagem.options import with_settings
from worker.stream.client import connect
from worker.stream.ranges import read_latest


@with_settings
def command(
    settings: DiscoverySettings,
    file: Annotated[
        Path | None, typer.Argument(metavar="FILE", help="A file or folder of documents, unless --brokers is given.")
    ] = None,
) -> None:
    if not file and not settings.brokers:
        raise TriagemError("name a file of documents, or a topic with --brokers and --topic")
    require_new_workbook(settings.output)
    batches = RecordReader(file, settings) if file else read_latest(connect(settings), [settings.topic], settings.count)
    with terminal_progress() as progress:
        clusters = discover(batches, settings, progress)
    if not clusters:
        print("Every document has a class, so nothing was written.")
        return
    write_workbook(settings.output, clusters)
    rows = (
        [str(at), cluster.language, f"{len(cluster.documents):,}", ", ".join(cluster.words)]
        for at, cluster in enumerate(clusters, 1)
    )
    print_table(["Cluster", "Language", "Documents", "Words"], rows)
    print(f"Wrote {settings.output}. Fill in its label column, and pass it to `triagem train` after the older files.")
