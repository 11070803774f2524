"""Faults between the workers and the brokers. Each lasts a few seconds, and then the network is mended."""

import threading
import time

from tests.support import proxy

NETWORK_FAULTS = ["delay_requests", "delay_replies", "drop_requests", "drop_replies", "cut_connections", "late_request"]
_COMMITS = [proxy.OFFSET_COMMIT, proxy.END_TRANSACTION]
_WRITES = [proxy.PRODUCE, proxy.ADD_OFFSETS, proxy.TRANSACTION_OFFSETS, *_COMMITS]
# Some outlast the worker's own time limit for a request, which is ten seconds.
_SILENCE_SECONDS = [1, 3, 12]


class Network:
    def __init__(self, between, chance):
        self.proxy, self.chance = between, chance

    def _hit(self, direction, act):
        """One write in five. Once one has been hit, one frame in ten of any kind too, for a second."""
        hit = threading.Event()

        def hook(link, frame):
            if self.chance.random() < (0.2 if frame.api in _WRITES else 0.1 * hit.is_set()):
                hit.set()
                act(link)

        setattr(self.proxy, direction, hook)
        assert hit.wait(120), "no write came to be hit"
        time.sleep(1)
        self.proxy.mend()

    def _delay(self, direction):
        self._hit(direction, lambda _: time.sleep(self.chance.choice([0.05, 0.5, 2, 6])))

    def _drop(self, direction, switch):
        silent = []
        self._hit(direction, lambda link: setattr(link, switch, False) or silent.append(link))
        time.sleep(self.chance.choice(_SILENCE_SECONDS))
        for link in silent:
            link.cut()

    def delay_requests(self):
        self._delay("on_request")

    def delay_replies(self):
        self._delay("on_reply")

    def drop_requests(self):
        self._drop("on_request", "passes_requests")

    def drop_replies(self):
        self._drop("on_reply", "passes_replies")

    def cut_connections(self):
        self._hit(self.chance.choice(["on_request", "on_reply"]), proxy.Link.cut)

    def late_request(self):
        """A write is held while its connection is cut. It arrives in the middle of a later batch, which then stalls."""
        held, silent, turn = [], [], threading.Lock()
        wanted, committed_since, released = self.chance.choice([_COMMITS, _COMMITS, _WRITES]), [], threading.Event()

        def hook(link, request):
            with turn:
                if not held and request.api in wanted:
                    held.append(link.hold(request))
                    link.cut()
                elif held and not released.is_set():
                    if committed_since and request.api in (proxy.ADD_OFFSETS, proxy.OFFSET_COMMIT):
                        held[0]()
                        link.passes_requests = False
                        silent.append(link)
                        released.set()
                    elif request.api in _COMMITS:
                        committed_since.append(True)

        self.proxy.on_request = hook
        assert released.wait(120), "no later batch came"
        self.proxy.mend()
        time.sleep(self.chance.choice(_SILENCE_SECONDS[1:]))
        silent[0].cut()
