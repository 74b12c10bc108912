"""Which proxy a request goes through, if any."""

import time
from base64 import b64encode
from collections import Counter
from dataclasses import dataclass, field, replace
from functools import lru_cache
from itertools import count
from urllib.parse import unquote_to_bytes, urlsplit
from urllib.request import getproxies_environment

from requests.utils import should_bypass_proxies

from crawler.errors import CrawleryError
from crawler.model.session import SessionInfo
from crawler.options import Options
from crawler.wording import format_address

# A proxy that fails is skipped for a while, with exponential backoff.
FIRST_BACKOFF_SECONDS = 30.0
MAX_BACKOFF_SECONDS = 600.0
# A timeout may be the site's fault or the proxy's. After this many in a row, the proxy counts as failed.
MAX_UNCLEAR_FAILURES = 3
# The longest user name, password or host name that SOCKS5 can carry.
MAX_SOCKS_FIELD_BYTES = 255

# With socks5, we look up the site's name. With socks5h, the proxy does.
_DEFAULT_PORTS = {"http": 80, "https": 443, "socks5": 1080, "socks5h": 1080}


@dataclass(eq=False)
class Proxy:
    host: str
    port: int
    scheme: str
    # The user name and the password.
    login: tuple[bytes, bytes] | None = field(repr=False)
    # Its host and port. Logins at one address may be different proxies, so the second gets "#2", and so on.
    name: str = ""
    skipped_until: float = 0.0
    _backoff: float = FIRST_BACKOFF_SECONDS
    _unclear_failures: int = 0

    def __str__(self) -> str:
        return format_address(self.host, self.port)

    @property
    def url(self) -> str:
        return f"{self.scheme}://{self}"

    @property
    def tls(self) -> bool:
        return self.scheme == "https"

    @property
    def is_socks(self) -> bool:
        return self.scheme.startswith("socks")

    @property
    def hides_names(self) -> bool:
        """Whether the names of the sites behind it must be kept from this machine's resolver."""
        return self.scheme == "socks5h"

    @property
    def authorization(self) -> str | None:
        """The Proxy-Authorization header for an HTTP proxy."""
        return "Basic " + b64encode(b":".join(self.login)).decode() if self.login else None

    def record_success(self) -> None:
        self.skipped_until, self._backoff, self._unclear_failures = 0.0, FIRST_BACKOFF_SECONDS, 0

    def record_unclear_failure(self) -> None:
        self._unclear_failures += 1
        if self._unclear_failures >= MAX_UNCLEAR_FAILURES:
            self.record_failure()

    def record_failure(self) -> None:
        now = time.monotonic()
        # Concurrent requests fail together, and count as one failure.
        if self.skipped_until <= now:
            self.skipped_until = now + min(self._backoff, MAX_BACKOFF_SECONDS)
            self._backoff = min(self._backoff * 2, MAX_BACKOFF_SECONDS)


class Proxies:
    """Rotates through the crawl's proxies. If it has none, HTTP_PROXY and similar variables apply."""

    def __init__(self, options: Options) -> None:
        self._proxies = _parse_all(options.proxy)
        self._turns = count()
        self._variables = {} if self._proxies else getproxies_environment()
        self._from_variable = lru_cache(maxsize=None)(self._read_variable)
        self._is_bypassed = lru_cache(maxsize=4096)(should_bypass_proxies)

    def choices(self, origin: str, session: SessionInfo | None = None) -> list[Proxy | None]:
        """Return the proxies to try for an origin, in order. None stands for a direct connection."""
        if session and session.proxy:
            return [next(proxy for proxy in self._proxies if proxy.name == session.proxy)]
        if self._proxies:
            now = time.monotonic()
            healthy = [proxy for proxy in self._proxies if proxy.skipped_until <= now]
            # If all have failed, try them anyway. A direct connection would reveal the user's address.
            usable = healthy or self._proxies
            turn = next(self._turns) % len(usable)
            return [*usable[turn:], *usable[:turn]]
        scheme = origin.partition(":")[0]
        name = scheme if scheme in self._variables else "all"
        direct = name not in self._variables or self._is_bypassed(origin, None)
        return [None if direct else self._from_variable(name)]

    def _read_variable(self, name: str) -> Proxy:
        proxy = _parse(self._variables[name], f"{name.upper()}_PROXY")
        return replace(proxy, name=str(proxy))


@lru_cache(maxsize=16)
def proxy_names(urls: tuple[str, ...]) -> tuple[str, ...]:
    """The names by which sessions, records and the status know the proxies. They hold no password."""
    return tuple(proxy.name for proxy in _parse_all(urls))


@lru_cache(maxsize=1024)
def own_proxy(url: str) -> Proxy:
    """The proxy that a request names for itself. It is cached, since it is the key of its connections."""
    proxy = _parse(url, "the request's proxy")
    return replace(proxy, name=str(proxy))


def _parse_all(urls: tuple[str, ...]) -> list[Proxy]:
    proxies, counts = [_parse(url, "--proxy") for url in urls], Counter[str]()
    for proxy in proxies:
        counts[address := str(proxy)] += 1
        proxy.name = address if counts[address] == 1 else f"{address}#{counts[address]}"
    return proxies


def _parse(url: str, source: str) -> Proxy:
    try:
        parts = urlsplit(url if "://" in url else f"http://{url}")
        if parts.scheme not in _DEFAULT_PORTS or not parts.hostname or parts.path.strip("/"):
            raise ValueError
        port = parts.port or _DEFAULT_PORTS[parts.scheme]
    except ValueError:
        # The message leaves out the value, which may hold a password.
        raise CrawleryError(
            f"{source} is not an http(s) or SOCKS5 proxy; write it as http://HOST:PORT, socks5://HOST:PORT "
            "or http://USER:PASSWORD@HOST:PORT, with any / ? # in the password percent-encoded"
        ) from None
    login = unquote_to_bytes(parts.username or ""), unquote_to_bytes(parts.password or "")
    proxy = Proxy(parts.hostname, port, parts.scheme, login if any(login) else None)
    if proxy.is_socks and max(map(len, login)) > MAX_SOCKS_FIELD_BYTES:
        raise CrawleryError(
            f"{source} has a user name or a password longer than SOCKS5's {MAX_SOCKS_FIELD_BYTES} bytes"
        )
    return proxy
