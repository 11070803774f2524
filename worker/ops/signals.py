"""Turns SIGTERM and Ctrl-C into a request to stop, with a deadline."""

import logging
import os
import signal
import socket
import threading
import time

log = logging.getLogger(__name__)


def stop_on_signal(deadline_seconds: float) -> threading.Event:
    """The event is set by a thread: Python's own handlers wait while a client blocks in C, for ever if Kafka hangs."""
    stop = threading.Event()
    alarm, wakeup = socket.socketpair()
    wakeup.setblocking(False)
    signal.set_wakeup_fd(wakeup.detach())
    for number in (signal.SIGTERM, signal.SIGINT):
        signal.signal(number, lambda *_: None)

    def enforce() -> None:
        alarm.recv(1)
        stop.set()
        time.sleep(deadline_seconds)
        log.error("Could not stop cleanly in %g s. What was not committed will be read again.", deadline_seconds)
        os._exit(1)

    threading.Thread(target=enforce, name="shutdown", daemon=True).start()
    return stop
