"""JSON Lines, plain or gzip, from a file or standard input."""

import gzip
import sys
import zlib
from collections.abc import Iterator
from contextlib import nullcontext
from io import BufferedIOBase
from pathlib import Path
from typing import cast

from schemas.errors import TriagemError
from worker.decoding import MAX_RECORD_BYTES
from worker.records import Record

STANDARD_INPUT = Path("-")
_BLOCK_BYTES = 1 << 20


def read_records(path: Path) -> Iterator[list[Record]]:
    """Batches of records whose topic is the file's name and whose offset is the line's number, less blank lines."""
    name = "stdin" if path == STANDARD_INPUT else path.name
    try:
        with nullcontext(sys.stdin.buffer) if path == STANDARD_INPUT else _open(path) as stream:
            number = 1
            for lines in _lines(cast(BufferedIOBase, stream)):
                yield [Record(name, 0, at, line) for at, line in enumerate(lines, number) if line.strip()]
                number += len(lines)
    except (OSError, EOFError, zlib.error) as error:
        raise TriagemError(f"cannot read {path}: {getattr(error, 'strerror', None) or error}") from None


def _open(path: Path) -> BufferedIOBase:
    return gzip.open(path) if path.suffix.lower() == ".gz" else path.open("rb")


def _lines(stream: BufferedIOBase) -> Iterator[list[bytes]]:
    # read1 hands over what a pipe has so far, so a slow writer's lines are not held back.
    read = stream.read if isinstance(stream, gzip.GzipFile) else stream.read1
    unfinished = bytearray()
    while block := read(_BLOCK_BYTES):
        *lines, rest = block.split(b"\n")
        if lines:
            lines[0] = bytes(unfinished) + lines[0]
            unfinished.clear()
            yield lines
        # Past the limit the line will be refused, so the rest of it need not be kept.
        if len(unfinished) <= MAX_RECORD_BYTES:
            unfinished += rest
    yield [bytes(unfinished)]
