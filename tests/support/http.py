"""Asks a server that a test has started on loopback."""

from http.client import HTTPConnection, HTTPSConnection
from typing import NamedTuple

import orjson

from deploy.local_kafka import HOST


class Reply(NamedTuple):
    status: int | None
    text: str = ""
    warnings: str | None = None

    def json(self):
        assert self.status in (200, 201), self.text
        return orjson.loads(self.text)


def fetch(port, path, body=None, headers=None, tls=None):
    """A POST if there is a body. The status is None while nothing listens."""
    connection = HTTPSConnection(HOST, port, timeout=30, context=tls) if tls else HTTPConnection(HOST, port, timeout=30)
    method, content = ("GET", None) if body is None else ("POST", orjson.dumps(body))
    try:
        connection.request(method, path, content, {"Content-Type": "application/json", **(headers or {})})
        response = connection.getresponse()
        return Reply(response.status, response.read().decode(), response.getheader("Warning"))
    except ConnectionError:
        return Reply(None)
    finally:
        connection.close()
