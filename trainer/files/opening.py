"""A file or standard input as bytes, and as text."""

import gzip
import io
import os
import sys
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any, BinaryIO

import chardet

from schemas.errors import TriagemError
from worker.records.codec import MAX_RECORD_BYTES

STANDARD_INPUT = Path("-")
HEAD_BYTES = 1 << 20

# Real text shrinks to a third or a tenth.
_MOST_EXPANSION, _HARMLESS_BYTES = 100, 64 << 20
_GZIP_MAGIC = b"\x1f\x8b"
_ENCODINGS = ["ascii", "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "cp1252"]
# Read as Windows-1252, these are pairs that nobody writes.
_UTF8_LETTERS = [letter.encode() for letter in "ãçéõáíóú"]


@contextmanager
def open_bytes(path: Path) -> Iterator[io.BufferedReader]:
    """Unzipped if need be. `peek` shows the head of a file, or what a pipe has so far."""
    with ExitStack() as stack:
        source = sys.stdin.fileno() if path == STANDARD_INPUT else path
        stream: Any = stack.enter_context(open(source, "rb", HEAD_BYTES, closefd=path != STANDARD_INPUT))
        if stream.peek().startswith(_GZIP_MAGIC):
            stream = stack.enter_context(io.BufferedReader(gzip.GzipFile(fileobj=stream), HEAD_BYTES))
        yield stream


def expansion_limit(packed_bytes: int, harmless_bytes: int = _HARMLESS_BYTES) -> int:
    """For what has to be unpacked whole."""
    return max(_MOST_EXPANSION * packed_bytes, harmless_bytes)


def read_whole_file(stream: io.BufferedReader) -> bytes:
    """For the formats that cannot be read as a stream."""
    if not isinstance(stream.raw, gzip.GzipFile):
        return stream.read()
    limit, content = expansion_limit(os.fstat(stream.fileno()).st_size), io.BytesIO()
    while content.write(stream.read(HEAD_BYTES)):
        if content.tell() > limit:
            raise TriagemError(f"it expands to over {limit:,} bytes, and this format is held in memory; unzip it first")
    return content.getvalue()


def take_sample[Item](items: Iterator[Item], count: int, size: Callable[[Item], int]) -> list[Item]:
    """The first `count`, or fewer if they are large."""
    taken, total = [], 0
    for item in items:
        taken.append(item)
        total += size(item)
        if len(taken) == count or total > MAX_RECORD_BYTES:
            break
    return taken


def encoding_of(head: bytes) -> str:
    found = chardet.detect(head, include_encodings=_ENCODINGS, max_bytes=len(head) or 1)["encoding"] or "ascii"
    # One stray byte must not garble a whole UTF-8 file: read as UTF-8, the byte is reported where it is.
    is_damaged_utf8 = found == "Windows-1252" and any(letter in head for letter in _UTF8_LETTERS)
    return "utf-8" if found == "ascii" or is_damaged_utf8 else found.lower()


def as_text(stream: BinaryIO, encoding: str) -> io.TextIOWrapper:
    return io.TextIOWrapper(stream, "utf-8-sig" if encoding == "utf-8" else encoding, newline="")


def bounded_lines(text: io.TextIOWrapper) -> Iterator[str]:
    """A line past the limit of a record is cut just after it, so that it is refused without being held."""
    while line := text.readline(MAX_RECORD_BYTES + 1):
        yield line
        while len(line) > MAX_RECORD_BYTES and line[-1] not in "\r\n":
            line = text.readline(MAX_RECORD_BYTES + 1)
