"""Feeding and watching topics by hand."""

import threading
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing, suppress

import orjson

from schemas.events import ERROR_HEADER
from worker.records.codec import Decoder
from worker.records.record import BadRecordError, Message, Record, columns
from worker.stream.client import EARLIEST, LATEST, Client, StreamError
from worker.stream.delivery import write
from worker.stream.topics import partitions_to_read, require_writable


def send_records(client: Client, topic: str, batches: Iterable[Sequence[Record]], decoder: Decoder) -> int:
    """Write each record keyed by its id, so that a document's versions stay in order. Returns how many."""
    require_writable(client, [topic])
    sent, too_large = 0, []
    with closing(client.producer()) as producer:
        for records in batches:
            messages = [Message(topic, record.value, _key(record, decoder)) for record in records]
            too_large += write(producer, messages, columns(records, Record).offset)
            sent += len(records)
    if too_large:
        lines = ", ".join(map(str, too_large[:10]))
        raise StreamError(f"sent {sent - len(too_large):,} of {sent:,}; too large for {topic}: line {lines}")
    return sent


def _key(record: Record, decoder: Decoder) -> bytes | None:
    # What is no document is sent as it is: the worker will say why, in a dead letter.
    with suppress(BadRecordError):
        if stated := decoder.reader.id(decoder.fields(record.value)):
            return stated.encode()
    return None


def follow(client: Client, topic: str, from_beginning: bool, stop: threading.Event) -> Iterator[Record]:
    """A topic's records as they come. No group is joined and nothing is committed."""
    partitions = partitions_to_read(client, [topic])
    with closing(client.consumer()) as consumer:
        consumer.assign(consumer.offsets_at(partitions, EARLIEST if from_beginning else LATEST))
        while not stop.is_set():
            yield from consumer.poll(2000, 0.2)


def as_json_line(record: Record) -> bytes:
    """An event or a document as it is. Anything else (a tombstone, a dead letter) with its key and headers."""
    headers = {name: _text(value) for name, value in record.headers or []}
    if record.value and ERROR_HEADER not in headers:
        with suppress(orjson.JSONDecodeError):
            orjson.loads(record.value)
            # In valid JSON, a line break can only be white space.
            return record.value.replace(b"\n", b" ").replace(b"\r", b" ")
    return orjson.dumps({"key": _text(record.key), "value": _text(record.value), "headers": headers})


def _text(content: bytes | None) -> str | None:
    return None if content is None else content.decode(errors="backslashreplace")
