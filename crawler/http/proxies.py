"""Which proxy a request goes through, if any."""

import time
from base64 import b64encode
from dataclasses import dataclass, field
from functools import lru_cache
from itertools import count
from urllib.parse import unquote_to_bytes, urlsplit
from urllib.request import getproxies_environment

from requests.utils import should_bypass_proxies

from crawler.errors import CrawleryError
from crawler.options import Options

FIRST_REST = 30.0
LONGEST_REST = 600.0
# A time-out may be the site's fault or the proxy's. This many in a row are taken as the proxy's.
DOUBTS_BEFORE_REST = 3


@dataclass(eq=False)
class Proxy:
    host: str
    port: int
    tls: bool
    authorization: str | None = field(repr=False)
    rests_until: float = 0.0
    _next_rest: float = FIRST_REST
    _doubts: int = 0

    def __str__(self) -> str:
        return f"[{self.host}]:{self.port}" if ":" in self.host else f"{self.host}:{self.port}"

    def worked(self) -> None:
        self.rests_until, self._next_rest, self._doubts = 0.0, FIRST_REST, 0

    def doubt(self) -> None:
        self._doubts += 1
        if self._doubts >= DOUBTS_BEFORE_REST:
            self.rest()

    def rest(self) -> None:
        now = time.monotonic()
        # Requests that were under way together fail together, and count as one failure.
        if self.rests_until <= now:
            self.rests_until = now + min(self._next_rest, LONGEST_REST)
            self._next_rest = min(self._next_rest * 2, LONGEST_REST)


class Proxies:
    """The crawl's own proxies, in turn; without any, those of the usual environment variables."""

    def __init__(self, options: Options) -> None:
        self._own = [_parse(url, "--proxy") for url in options.proxy]
        self._turns = count()
        self._variables = {} if self._own else getproxies_environment()
        self._from_variable = lru_cache(maxsize=None)(self._read_variable)
        self._bypasses = lru_cache(maxsize=4096)(should_bypass_proxies)

    def choices(self, origin: str) -> list[Proxy | None]:
        """The ways to reach an origin, to be tried in order. None is a direct connection."""
        if self._own:
            now = time.monotonic()
            awake = [proxy for proxy in self._own if proxy.rests_until <= now]
            # Never directly: that would show the site an address that the user chose to hide.
            usable = awake or self._own
            turn = next(self._turns) % len(usable)
            return [*usable[turn:], *usable[:turn]]
        scheme = origin.partition(":")[0]
        name = scheme if scheme in self._variables else "all"
        direct = name not in self._variables or self._bypasses(origin, None)
        return [None if direct else self._from_variable(name)]

    def _read_variable(self, name: str) -> Proxy:
        return _parse(self._variables[name], f"{name.upper()}_PROXY")


def _parse(url: str, source: str) -> Proxy:
    try:
        parts = urlsplit(url if "://" in url else f"http://{url}")
        if parts.scheme not in ("http", "https") or not parts.hostname or parts.path.strip("/"):
            raise ValueError
        port = parts.port or (443 if parts.scheme == "https" else 80)
    except ValueError:
        # The value is not shown: it may hold a password.
        raise CrawleryError(
            f"{source} is not an http(s) proxy; write it as http://HOST:PORT or "
            "http://USER:PASSWORD@HOST:PORT, with any / ? # in the password percent-encoded"
        ) from None
    authorization = None
    if parts.username or parts.password:
        credentials = unquote_to_bytes(f"{parts.username}:{parts.password or ''}")
        authorization = "Basic " + b64encode(credentials).decode()
    return Proxy(parts.hostname, port, parts.scheme == "https", authorization)
