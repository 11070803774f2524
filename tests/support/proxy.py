"""A loopback proxy in front of a test's own brokers, which can delay, drop and cut requests and replies."""

import socket
import struct
import threading
from contextlib import suppress
from typing import NamedTuple

from deploy.local_kafka import HOST

PRODUCE, FETCH, OFFSET_COMMIT, GROUP_HEARTBEAT = 0, 1, 8, 68
NEW_EPOCH, ADD_OFFSETS, END_TRANSACTION, TRANSACTION_OFFSETS = 22, 25, 26, 28


class Frame(NamedTuple):
    """A request or a reply, with the request's API key."""

    api: int
    content: bytes


def _frames(source):
    with suppress(OSError), source.makefile("rb") as stream:
        while len(head := stream.read(4)) == 4:
            yield head + stream.read(int.from_bytes(head))


def _address(port):
    return HOST.encode() + struct.pack(">i", port)


class Link:
    """One connection. As with TCP, nothing passes after a frame that was lost."""

    def __init__(self, client, broker):
        self.client, self.broker = client, broker
        for side in (client, broker):
            side.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self.passes_requests = self.passes_replies = True
        self.holding = False
        self.apis = {}

    def cut(self):
        """The client sees its connection end."""
        self.passes_requests = self.passes_replies = False
        with suppress(OSError):
            self.client.shutdown(socket.SHUT_RDWR)

    def hold(self, request):
        """Returns a function that lets the request reach the broker after all."""
        self.holding, self.passes_requests = True, False

        def release():
            with suppress(OSError):
                self.broker.sendall(request.content)
            threading.Timer(1, self.end).start()

        return release

    def end(self):
        for side in (self.client, self.broker):
            with suppress(OSError):
                side.shutdown(socket.SHUT_RDWR)
            side.close()


class Proxy:
    """`on_request` and `on_reply` get each link and frame before it passes. They may sleep, or change the link."""

    def __init__(self, ports):
        self._servers = {port: socket.create_server((HOST, 0)) for port in ports}
        self._ports = {port: server.getsockname()[1] for port, server in self._servers.items()}
        self.brokers = ",".join(f"{HOST}:{port}" for port in self._ports.values())
        self.links = set()
        self.mend()

    def mend(self):
        self.on_request = self.on_reply = lambda link, frame: None

    def cut_all(self):
        for link in self.links.copy():
            link.cut()

    def __enter__(self):
        for port in self._servers:
            threading.Thread(target=self._accept, args=[port], daemon=True).start()
        return self

    def __exit__(self, *_):
        for server in self._servers.values():
            server.shutdown(socket.SHUT_RDWR)
            server.close()
        for link in self.links.copy():
            link.end()

    def _accept(self, port):
        with suppress(OSError):
            while True:
                client, _ = self._servers[port].accept()
                try:
                    link = Link(client, socket.create_connection((HOST, port)))
                except OSError:
                    client.close()
                    continue
                self.links.add(link)
                for carry in (self._carry_requests, self._carry_replies):
                    threading.Thread(target=carry, args=[link], daemon=True).start()

    def _carry_requests(self, link):
        with suppress(OSError, struct.error):
            for content in _frames(link.client):
                api, _, correlation = struct.unpack_from(">hhi", content, 4)
                link.apis[correlation] = api
                if link.passes_requests:
                    self.on_request(link, Frame(api, content))
                if link.passes_requests:
                    link.broker.sendall(content)
        self.links.discard(link)
        if not link.holding:
            link.end()

    def _carry_replies(self, link):
        with suppress(OSError, struct.error):
            for content in _frames(link.broker):
                # Brokers tell clients where to connect.
                for real, ours in self._ports.items():
                    content = content.replace(_address(real), _address(ours))
                if link.passes_replies:
                    self.on_reply(link, Frame(link.apis.pop(struct.unpack_from(">i", content, 4)[0]), content))
                if link.passes_replies:
                    link.client.sendall(content)
        link.cut()
