"""The worker's HTTP port: `/metrics`, `/healthz` and `/readyz`."""

import errno
import logging
import socket
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from http import HTTPStatus
from socketserver import ThreadingTCPServer
from typing import Any

from prometheus_client import CollectorRegistry, MetricsHandler

from schemas.errors import TriagemError
from schemas.settings import WorkerSettings
from worker.ops.health import Health

log = logging.getLogger(__name__)


class _Handler(MetricsHandler):
    server: _Server
    # A client that connects and says nothing must not keep its thread.
    timeout = 10

    def do_GET(self) -> None:  # noqa: N802
        path, health = self.path.partition("?")[0], self.server.health
        probes = {"/healthz": health.is_live, "/readyz": health.is_ready}
        if path == "/metrics":
            self.registry = self.server.registry
            super().do_GET()
        elif path in probes:
            self._answer(HTTPStatus.OK if probes[path]() else HTTPStatus.SERVICE_UNAVAILABLE)
        else:
            self._answer(HTTPStatus.NOT_FOUND)

    def _answer(self, status: HTTPStatus) -> None:
        self.send_response(status)
        self.send_header("Content-Type", "text/plain")
        self.end_headers()
        self.wfile.write(f"{status.phrase}\n".encode())


class _Server(ThreadingTCPServer):
    """Not `HTTPServer`, which waits for a reverse look-up of its own address."""

    allow_reuse_address = daemon_threads = True

    def __init__(self, host: str, port: int, health: Health, registry: CollectorRegistry) -> None:
        self.address_family = socket.AF_INET6 if ":" in host else socket.AF_INET
        self.health, self.registry = health, registry
        super().__init__((host, port), _Handler)

    def handle_error(self, request: Any, client_address: Any) -> None:
        log.warning("An HTTP request went unanswered", exc_info=True)


def _listen(settings: WorkerSettings, port: int, health: Health, registry: CollectorRegistry) -> _Server:
    try:
        return _Server(settings.http_host, port, health, registry)
    except OSError as error:
        # Replicas may share a machine. Only a port that was asked for is worth stopping over.
        if error.errno == errno.EADDRINUSE and port and "http_port" not in settings.model_fields_set:
            log.warning("Port %d is taken, so this worker takes a free one; --http-port chooses it", port)
            return _listen(settings, 0, health, registry)
        place = f"port {port} of {settings.http_host}"
        raise TriagemError(f"cannot listen on {place}: {error.strerror}; see --http-port and --http-host") from None


@contextmanager
def serving(settings: WorkerSettings, health: Health, registry: CollectorRegistry) -> Iterator[None]:
    if not settings.http_port:
        yield
        return
    with _listen(settings, settings.http_port, health, registry) as server:
        threading.Thread(target=server.serve_forever, args=[0.2], name="http", daemon=True).start()
        log.info("Serving metrics and probes on %s, port %d", *server.server_address[:2])
        try:
            yield
        finally:
            server.shutdown()
