"""DNS lookups, with the cache and the timeout that getaddrinfo lacks."""

import math
import os
import socket
import threading
import time

from cachetools import LRUCache

from crawler.errors import LocalFault, PageError
from crawler.http.addresses import is_address
from crawler.http.failures import local_fault
from crawler.reasons import Reason

# getaddrinfo does not report a record's time to live, so use the one that browsers assume.
TTL_SECONDS = 60.0
FAILURE_TTL_SECONDS = 1.0
MAX_HOSTS = 10_000


def system_lookup(host: str) -> list[str]:
    # Passing bytes skips Python's IDNA codec, which refuses some names that browsers accept.
    found = socket.getaddrinfo(host.encode(), None, type=socket.SOCK_STREAM)
    return list(dict.fromkeys(str(entry[4][0]) for entry in found))


class _Lookup:
    """One call to the system's resolver. Requests that need the host meanwhile wait for the same call."""

    def __init__(self) -> None:
        self.done = threading.Event()
        self.addresses: list[str] = []
        self.problem = "no address"
        self.fault: PageError | None = None
        self.expires = math.inf

    def run(self, host: str) -> None:
        try:
            self.addresses = system_lookup(host)
        except OSError as error:
            self.problem, self.fault = error.strerror or str(error), local_fault(error)
        finally:
            self.expires = time.monotonic() + (TTL_SECONDS if self.addresses else FAILURE_TTL_SECONDS)
            self.done.set()


class Resolver:
    def __init__(self) -> None:
        self.clear()

    def clear(self) -> None:
        self._lock = threading.Lock()
        self._lookups: LRUCache[str, _Lookup] = LRUCache(MAX_HOSTS)

    def addresses(self, host: str, timeout: float) -> list[str]:
        """Return at least one address, best first, or raise PageError."""
        if is_address(host):
            return [host]
        with self._lock:
            lookup = self._lookups.get(host)
            if lookup is None or lookup.expires <= time.monotonic():
                lookup = self._lookups[host] = _Lookup()
                threading.Thread(target=lookup.run, args=(host,), name="crawlery-dns", daemon=True).start()
        if not lookup.done.wait(timeout):
            raise PageError(Reason.DNS, f'looking up "{host}" took too long', retryable=True)
        if lookup.fault:
            raise LocalFault(lookup.fault.detail)
        if not lookup.addresses:
            raise PageError(Reason.DNS, f'cannot find "{host}": {lookup.problem}', retryable=True)
        return lookup.addresses

    def demote(self, host: str, address: str) -> None:
        """Move an address that did not answer to the end of its host's list."""
        with self._lock:
            if lookup := self._lookups.get(host):
                lookup.addresses = sorted(lookup.addresses, key=lambda other: other == address)


RESOLVER = Resolver()
os.register_at_fork(after_in_child=RESOLVER.clear)
