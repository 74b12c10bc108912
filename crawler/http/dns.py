"""Host names to addresses: cached, and with the time limit that getaddrinfo lacks."""

import math
import os
import socket
import threading
import time
from collections import OrderedDict

from crawler.errors import PageError
from crawler.http.addresses import is_address
from crawler.reasons import Reason

# getaddrinfo does not tell a record's own lifetime. This is the one that browsers assume.
KEEP_SECONDS = 60.0
KEEP_FAILURE_SECONDS = 1.0
MAX_HOSTS = 10_000


def system_lookup(host: str) -> list[str]:
    # As bytes, since the host is ASCII already and Python's IDNA codec refuses some that browsers take.
    found = socket.getaddrinfo(host.encode(), None, type=socket.SOCK_STREAM)
    return list(dict.fromkeys(str(entry[4][0]) for entry in found))


class _Lookup:
    """One question to the system's resolver, whose answer all who ask meanwhile share."""

    def __init__(self) -> None:
        self.done = threading.Event()
        self.addresses: list[str] = []
        self.problem = "no address"
        self.expires = math.inf

    def run(self, host: str) -> None:
        try:
            self.addresses = system_lookup(host)
        except OSError as error:
            self.problem = error.strerror or str(error)
        finally:
            self.expires = time.monotonic() + (KEEP_SECONDS if self.addresses else KEEP_FAILURE_SECONDS)
            self.done.set()


class Resolver:
    def __init__(self) -> None:
        self.clear()

    def clear(self) -> None:
        self._lock = threading.Lock()
        self._lookups: OrderedDict[str, _Lookup] = OrderedDict()

    def addresses(self, host: str, seconds: float) -> list[str]:
        """At least one address, best first. Raises PageError when there is none within `seconds`."""
        if is_address(host):
            return [host]
        with self._lock:
            lookup = self._lookups.get(host)
            if is_new := lookup is None or lookup.expires <= time.monotonic():
                self._lookups[host] = _Lookup()
                self._lookups.move_to_end(host)
            lookup = self._lookups[host]
            if len(self._lookups) > MAX_HOSTS:
                self._lookups.popitem(last=False)
        if is_new:
            threading.Thread(target=lookup.run, args=(host,), name="crawlery-dns", daemon=True).start()
        if not lookup.done.wait(seconds):
            raise PageError(Reason.DNS, f'looking up "{host}" took too long', retryable=True)
        if not lookup.addresses:
            raise PageError(Reason.DNS, f'cannot find "{host}": {lookup.problem}', retryable=True)
        return lookup.addresses

    def demote(self, host: str, address: str) -> None:
        """Try this address last from now on, as it did not answer."""
        if lookup := self._lookups.get(host):
            lookup.addresses = sorted(lookup.addresses, key=lambda other: other == address)


RESOLVER = Resolver()
os.register_at_fork(after_in_child=RESOLVER.clear)
