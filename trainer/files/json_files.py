"""JSON Lines, and whole files of JSON."""

import io
import re
from collections.abc import Iterator
from typing import Any

from schemas.errors import TriagemError
from trainer.files.columns import Columns
from trainer.files.opening import HEAD_BYTES, as_text
from worker.records.codec import MAX_RECORD_BYTES
from worker.records.json_values import load_exactly

# A line's number, and its bytes.
Lines = list[tuple[int, bytes]]

# With a byte-order mark, and the end-of-file mark of DOS.
_BLANK = b" \t\r\x1a\xef\xbb\xbf"
_BLANKS = re.compile(r"[\s\x1a\ufeff]*")


def read_lines(stream: io.BufferedReader, encoding: str) -> Iterator[Lines]:
    """Batches of UTF-8 lines, without the blank ones. They are not parsed: a bad line concerns only itself."""
    if encoding.startswith("utf-8"):
        # read1 hands over what a pipe has so far, so a slow writer's lines are not held back.
        blocks = iter(lambda: stream.read1(HEAD_BYTES), b"")
    else:
        text = as_text(stream, encoding)
        blocks = iter(lambda: text.read(HEAD_BYTES).encode(), b"")
    number, unfinished = 1, bytearray()
    for block in blocks:
        if number == 1:
            ends_in_returns = b"}\r{" in block
        *lines, rest = block.split(b"\r") if ends_in_returns else _split_lines(block)
        if lines:
            lines[0] = bytes(unfinished) + lines[0]
            unfinished.clear()
            yield _filled(lines, number)
            number += len(lines)
        # Past the limit the line will be refused, so the rest of it need not be kept.
        if len(unfinished) <= MAX_RECORD_BYTES:
            unfinished += rest
    yield _filled([bytes(unfinished)], number)


def _split_lines(block: bytes) -> list[bytes]:
    """As `split` would, which tests a byte at a time and takes several times as long."""
    return [line[:-1] for line in io.BytesIO(block + b"\n")]


def _filled(lines: list[bytes], first_number: int) -> Lines:
    return [
        (at, line) for at, line in enumerate(lines, first_number) if line.strip(_BLANK) or len(line) > MAX_RECORD_BYTES
    ]


def read_whole(text: str, columns: Columns) -> Iterator[tuple[int, Any]]:
    """An array's items, also when an object wraps it; or objects one after another, however they are indented."""
    values, position = [], 0
    try:
        while (position := _BLANKS.match(text, position).end()) < len(text):  # type: ignore[union-attr]
            value, position = load_exactly(text, position)
            values.extend(value if isinstance(value, list) else [value])
    except (ValueError, RecursionError) as error:
        raise TriagemError(f"it is not JSON: {error}") from None
    if len(values) == 1 and isinstance(values[0], dict) and not columns.likeness(_text_keys(values[0])):
        arrays = [
            value for value in values[0].values() if isinstance(value, list) and value and isinstance(value[0], dict)
        ]
        values = arrays[0] if len(arrays) == 1 else values
    return enumerate(values, 1)


def _text_keys(fields: dict[str, Any]) -> list[str]:
    return [name for name, value in fields.items() if isinstance(value, str)]
