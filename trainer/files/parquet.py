"""Parquet files, a few rows at a time."""

import datetime
import io
import math
from typing import Any

import pyarrow
import pyarrow.parquet

from schemas.errors import TriagemError
from trainer.files.opening import HEAD_BYTES, expansion_limit, read_whole_file
from trainer.files.tables import Rows

# A value that is stored once may be in every row, so the file's size says nothing of a batch's.
_MOST_ROWS, _BATCH_BYTES = 32, 8 << 20
# A page is unpacked at once, and may be its whole column chunk.
_HARMLESS_CHUNK_BYTES = 256 << 20


def read_parquet(stream: io.BufferedReader) -> Rows:
    try:
        source = stream if stream.seekable() else io.BytesIO(read_whole_file(stream))
        file = pyarrow.parquet.ParquetFile(source, buffer_size=HEAD_BYTES, pre_buffer=False)
        _require_bounded(file.metadata)
        names, number = file.schema_arrow.names, 1
        for batch in file.iter_batches(1, use_threads=False):
            file.reader.set_batch_size(min(_BATCH_BYTES * len(batch) // (batch.nbytes + 1) + 1, _MOST_ROWS))
            for values in zip(*map(_values, batch.columns), strict=True):
                yield number, dict(zip(names, values, strict=True))
                number += 1
    except (pyarrow.ArrowException, ValueError) as error:
        raise TriagemError(f"it is not a Parquet file that can be opened ({error})") from None


def _require_bounded(metadata: Any) -> None:
    for group in map(metadata.row_group, range(metadata.num_row_groups)):
        for chunk in map(group.column, range(group.num_columns)):
            if chunk.total_uncompressed_size > expansion_limit(chunk.total_compressed_size, _HARMLESS_CHUNK_BYTES):
                sizes = f"from {chunk.total_compressed_size:,} bytes to {chunk.total_uncompressed_size:,}"
                raise TriagemError(f"the column {chunk.path_in_schema!r} expands {sizes}; write smaller row groups")


def _values(column: Any) -> list[Any]:
    try:
        values: list[Any] = column.to_pylist()
    except ValueError, OverflowError, KeyError:  # Python has no nanoseconds, year 10000 or unknown time zone.
        values = column.cast(_with_times_as_text(column.type)).to_pylist()
    return values if pyarrow.types.is_string(column.type) else list(map(_plain, values))


def _plain(value: Any) -> Any:
    """As JSON would have it. NaN is how pandas leaves a cell empty."""
    if value is None or isinstance(value, str | int):
        return value
    if isinstance(value, float):
        return value if math.isfinite(value) else None
    if isinstance(value, list | tuple):
        return list(map(_plain, value))
    if isinstance(value, dict):
        return {name: _plain(item) for name, item in value.items()}
    if isinstance(value, datetime.date | datetime.time):
        return value.isoformat()
    return value.decode(errors="replace") if isinstance(value, bytes) else str(value)


def _with_times_as_text(kind: Any) -> Any:
    if pyarrow.types.is_temporal(kind):
        return pyarrow.string()
    if pyarrow.types.is_struct(kind):
        return pyarrow.struct([field.with_type(_with_times_as_text(field.type)) for field in kind])
    if pyarrow.types.is_map(kind):
        return pyarrow.map_(_with_times_as_text(kind.key_type), _with_times_as_text(kind.item_type))
    return pyarrow.large_list(_with_times_as_text(kind.value_type)) if pyarrow.types.is_nested(kind) else kind
