import sys
from itertools import islice

from schemas.settings import TailSettings
from triagem.options import with_settings
from worker.ops.signals import stop_on_signal
from worker.stream.client import REQUEST_SECONDS, connect
from worker.stream.console import as_json_line, follow


@with_settings
def command(settings: TailSettings) -> None:
    records = follow(connect(settings), settings.topic, settings.from_beginning, stop_on_signal(REQUEST_SECONDS))
    for record in islice(records, settings.count):
        sys.stdout.buffer.write(as_json_line(record) + b"\n")
        sys.stdout.buffer.flush()
