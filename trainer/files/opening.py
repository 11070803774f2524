"""A file or standard input as bytes, and as text."""

import gzip
import io
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

import chardet

STANDARD_INPUT = Path("-")
HEAD_BYTES = 1 << 20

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


def encoding_of(head: bytes) -> str:
    found = chardet.detect(head, include_encodings=_ENCODINGS, max_bytes=len(head) or 1)["encoding"] or "ascii"
    # One stray byte must not garble a whole UTF-8 file: read as UTF-8, the byte is reported where it is.
    is_damaged_utf8 = found == "Windows-1252" and any(letter in head for letter in _UTF8_LETTERS)
    return "utf-8" if found == "ascii" or is_damaged_utf8 else found.lower()


def as_text(stream: io.BufferedReader, encoding: str) -> io.TextIOWrapper:
    return io.TextIOWrapper(stream, "utf-8-sig" if encoding == "utf-8" else encoding, newline="")
