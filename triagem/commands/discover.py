from collections.abc import Iterator, Sequence
from contextlib import closing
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
from worker.records.record import Record
from worker.stream.client import EARLIEST, LATEST, connect
from worker.stream.ranges import read_between
from worker.stream.topics import partitions_to_read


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
    with terminal_progress() as progress:
        clusters = discover(RecordReader(file, settings) if file else _latest(settings), settings, progress)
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


def _latest(settings: DiscoverySettings) -> Iterator[Sequence[Record]]:
    client = connect(settings)
    partitions = partitions_to_read(client, [settings.topic])
    with closing(client.consumer()) as consumer:
        firsts, ends = (consumer.offsets_at(partitions, time) for time in (EARLIEST, LATEST))
        share = min(settings.count / max(sum(ends.values()) - sum(firsts.values()), 1), 1)
        starts = {
            partition: ends[partition] - round(share * (ends[partition] - firsts[partition]))
            for partition in partitions
        }
        yield from read_between(consumer, starts, ends)
