"""Keeps an OpenSearch or Elasticsearch index in step with Triagem's events. It needs only confluent-kafka."""

import argparse
import hashlib
import json
import sys
from collections.abc import Sequence
from contextlib import closing
from pathlib import Path
from typing import Any
from urllib.error import HTTPError, URLError
from urllib.parse import quote
from urllib.request import Request, urlopen

from confluent_kafka import Consumer, KafkaException

_LONGEST_ID = 512
_OUTDATED = 409


def call(method: str, url: str, body: bytes, kind: str) -> Any:
    with urlopen(Request(url, body, {"Content-Type": f"application/{kind}"}, method=method), timeout=60) as response:
        return json.load(response)


def create_index(index: str) -> None:
    try:
        call("PUT", index, Path(__file__).with_name("mapping.json").read_bytes(), "json")
    except HTTPError as error:
        if b"resource_already_exists_exception" not in error.read():
            raise


def document_id(key: bytes) -> str:
    """A key is any bytes, and an id is short text. Quoting leaves no colon, so the two forms cannot clash."""
    quoted = quote(key, safe="")
    return quoted if len(quoted) <= _LONGEST_ID else f"sha256:{hashlib.sha256(key).hexdigest()}"


def bulk_lines(message: Any) -> str:
    if message.value() is None:
        # A marker, since the index forgets a deleted document's version in a minute, and a late event would revive it.
        document, offset = {"deleted": True}, int(dict(message.headers())["triagem.source.offset"])
    else:
        document = json.loads(message.value())
        offset = document["source"]["offset"]
    # external_gte is the rule itself: the higher offset wins, and at equal offsets the later event.
    action = {"index": {"_id": document_id(message.key()), "version": offset, "version_type": "external_gte"}}
    return f"{json.dumps(action)}\n{json.dumps({'deleted': False} | document)}\n"


def write(index: str, messages: Sequence[Any]) -> None:
    for item in call("POST", f"{index}/_bulk", "".join(map(bulk_lines, messages)).encode(), "x-ndjson")["items"]:
        if "error" in item["index"] and item["index"]["status"] != _OUTDATED:
            sys.exit(f"indexer: {item['index']['_id']} was refused: {item['index']['error']}")


def follow(consumer: Consumer, index: str) -> None:
    while True:
        messages = consumer.consume(500, 0.5)
        if errors := [message.error() for message in messages if message.error()]:
            raise KafkaException(errors[0])
        if messages:
            write(index, messages)
            # Only now. If it fails, the batch comes again, which changes nothing.
            consumer.commit(asynchronous=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("index", help="the index's URL, such as http://localhost:9200/documents")
    parser.add_argument("--brokers", required=True)
    parser.add_argument("--topic", default="documents.labelled")
    parser.add_argument("--group", default="indexer")
    options = parser.parse_args()
    config = {"bootstrap.servers": options.brokers, "group.id": options.group, "isolation.level": "read_committed"}
    try:
        create_index(options.index)
        with closing(Consumer(config | {"enable.auto.commit": False, "auto.offset.reset": "earliest"})) as consumer:
            consumer.subscribe([options.topic])
            follow(consumer, options.index)
    except (URLError, KafkaException, ValueError) as error:
        sys.exit(f"indexer: {error}")
    except KeyboardInterrupt:
        pass


if __name__ == "__main__":
    main()
