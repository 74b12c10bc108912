"""Waiting for conditions, and finding free ports."""

import os
import socket
import time
from contextlib import suppress
from itertools import cycle

# Each of pytest's processes has a range of its own. Two suites at once begin at different places in it.
_FIRST_PORT = 10_000 + int(os.environ.get("PYTEST_XDIST_WORKER", "gw0")[2:]) % 20 * 1000
_PORTS = cycle(_FIRST_PORT + (os.getpid() * 37 + step) % 1000 for step in range(1000))


def eventually(condition, what="the condition", seconds=60, every=0.05):
    """The first true value that `condition` gives."""
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, f"gave up waiting for {what} after {seconds} s"
        time.sleep(every)
    return value


def free_port(address="127.0.0.1"):
    """A port below those that the system hands out, so that nothing takes it while its server restarts."""
    while True:
        port = next(_PORTS)
        with socket.socket() as probe, suppress(OSError):
            probe.bind((address, port))
            return port
