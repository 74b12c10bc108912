"""A crawl's options, each declared once. Flags, spiders, specs and the reference page all come from here."""

import math
import re
from collections.abc import Mapping
from dataclasses import dataclass, field, fields
from os import PathLike, fspath
from typing import Any

from crawler.errors import UsageError, suggestion
from crawler.version import VERSION

MB = 1_000_000


@dataclass(frozen=True)
class Declaration:
    """What an option takes. `kind` is the type of one value, and a tuple as default lets it repeat."""

    kind: type
    unit: str
    help: str
    group: str
    least: float = 0
    most: float = 1e12
    choices: tuple[str, ...] = ()


def _option(default: Any, kind: type, unit: str, group: str, help: str, **bounds: Any) -> Any:
    return field(default=default, metadata={"declared": Declaration(kind, unit, help, group, **bounds)})


# fmt: off
@dataclass(frozen=True)
class Options:
    rate: float = _option(5.0, float, "PER_SECOND", "Politeness",
        "Requests a second to each host, over the whole cluster; 0 lifts the limit.")
    host_concurrency: int = _option(4, int, "N", "Politeness",
        "Most connections to each host at once, over the whole cluster.", least=1)
    user_agent: str = _option(f"crawlery/{VERSION}", str, "TEXT", "Politeness",
        "The User-Agent header. Its first word picks the rules in robots.txt.")
    contact: str | None = _option(None, str, "URL_OR_EMAIL", "Politeness",
        "Where site owners can reach you; added to the user agent.")
    ignore_robots: bool = _option(False, bool, "", "Politeness",
        "Ignore robots.txt, and the nofollow and noindex rules of pages.")

    allow_domain: tuple[str, ...] = _option((), str, "DOMAIN", "Scope",
        "Also crawl this domain and its subdomains, beside the seeds' hosts.")
    include: tuple[str, ...] = _option((), str, "REGEX", "Scope",
        "Follow only URLs in which one of these is found. Seeds are exempt.")
    exclude: tuple[str, ...] = _option((), str, "REGEX", "Scope",
        "Never follow URLs in which this is found. Seeds are exempt.")
    sitemaps: bool = _option(False, bool, "", "Scope",
        "Also crawl the pages listed in each seed's sitemaps.")
    allow_private: bool = _option(False, bool, "", "Scope",
        "Let any host lead to a private, loopback or link-local address.")

    max_pages: int | None = _option(None, int, "N", "Budgets",
        "Finish after this many pages. The rest stays queued for a higher budget.", least=1)
    max_time: float | None = _option(None, float, "SECONDS", "Budgets",
        "Finish after crawling this long. The rest stays queued for a higher budget.", least=0.001)
    max_depth: int | None = _option(None, int, "N", "Budgets",
        "Follow at most this many links from a seed.", most=100_000)
    max_pages_per_host: int | None = _option(None, int, "N", "Budgets",
        "Accept at most this many pages for each host.", least=1)
    max_queued: int | None = _option(None, int, "N", "Budgets",
        "Drop new links while this many requests wait. Seeds are exempt.", least=1)

    timeout: float = _option(30.0, float, "SECONDS", "Requests",
        "Time for a whole request, from looking up the host to the last byte.", least=0.001, most=86_400)
    retries: int = _option(3, int, "N", "Requests",
        "Further tries after a network error, a 408, a 429 or a 5xx.", most=1000)
    retry_delay: float = _option(2.0, float, "SECONDS", "Requests",
        "Wait before the first retry; it doubles each time, up to an hour.", most=3600)
    header: tuple[str, ...] = _option((), str, "'NAME: VALUE'", "Requests",
        "Send this header. One that could hold a secret goes to the seeds' origins only.")
    auth: str | None = _option(None, str, "USER:PASSWORD", "Requests",
        "HTTP basic authentication, sent to the seeds' origins only.")
    cookies: str | None = _option(None, str, "FILE", "Requests",
        "Start with the cookies in this cookies.txt file.")
    proxy: tuple[str, ...] = _option((), str, "URL", "Requests",
        "Fetch through this proxy. Several take turns, and one that fails is rested.")
    ca_bundle: str | None = _option(None, str, "FILE", "Requests",
        "Also trust the certificate authorities in this PEM file.")
    render: bool = _option(False, bool, "", "Requests",
        "Load each page in Chromium, so that its JavaScript runs.")

    content: str | None = _option(None, str, "FORM", "Results",
        "Add each page's content to the built-in spider's items.", choices=("text", "markdown", "html"))
    parse_status: tuple[int, ...] = _option((), int, "STATUS", "Results",
        "Give responses with this status to the parser instead of failing them.", least=300, most=599)
    archive: bool = _option(False, bool, "", "Results",
        "Keep every response, for `crawlery reparse`, a WARC export and cheaper recrawls.")

    max_body_mb: float = _option(64.0, float, "MB", "Limits",
        "Fail a page whose body is larger than this once decompressed.", least=0.001, most=450)
    max_item_mb: float = _option(16.0, float, "MB", "Limits",
        "Fail a page that gives an item larger than this as JSON.", least=0.001, most=450)
    max_links: int = _option(100_000, int, "N", "Limits",
        "Fail a page that gives more requests than this.", least=1)
    max_nesting: int = _option(5000, int, "N", "Limits",
        "Fail a page whose markup nests deeper than this.", least=1)
    max_url_length: int = _option(8000, int, "N", "Limits",
        "Drop links longer than this many characters.", least=1)
    max_redirects: int = _option(10, int, "N", "Limits",
        "Fail a request that is redirected more often than this in a row.", most=100)
    parse_timeout: float = _option(30.0, float, "SECONDS", "Limits",
        "Replace a worker whose parser spends longer than this on a page.", least=0.1, most=86_400)

    scheduler: str = _option("queued", str, "KIND", "Frontier",
        "queued releases a request when its host is due; simple sends each to the broker at once.",
        choices=("queued", "simple"))
    dedup: str = _option("set", str, "KIND", "Frontier",
        "How seen URLs are remembered: set is exact, bloom is smaller and passes over a few.",
        choices=("set", "bloom"))
    bloom_error_rate: float = _option(0.0001, float, "SHARE", "Frontier",
        "The largest share of new URLs that --dedup bloom may pass over.", least=1e-9, most=0.1)
    # fmt: on

    @property
    def agent(self) -> str:
        """The User-Agent header, with the contact."""
        return f"{self.user_agent} (+{self.contact})" if self.contact else self.user_agent

    def backoff(self, failures_before: int) -> float:
        """Seconds before the next try, without jitter."""
        return min(self.retry_delay * 2.0**failures_before, 3600)

    @property
    def headers(self) -> dict[str, str]:
        return {name.strip(): value.strip() for name, _, value in (h.partition(":") for h in self.header)}


DECLARED: dict[str, Declaration] = {f.name: f.metadata["declared"] for f in fields(Options)}
DEFAULTS = Options()

_ONE_LINE = r"[^\x00-\x1f\x7f]"
# For some text options: the pattern that a value must match, and what to say if it does not.
_FORMS = {
    "header": (rf"[\w!#$%&'*+.^`|~-]+ *:{_ONE_LINE}*", 'must be one line like "Name: value"'),
    "auth": (rf"{_ONE_LINE}*:{_ONE_LINE}*", "must look like USER:PASSWORD"),
    "proxy": (r"(https?://)?[^\s/]+/?", "must look like http://HOST:PORT or http://USER:PASSWORD@HOST:PORT"),
    "user_agent": (rf"{_ONE_LINE}+", "must be one line of text"),
    "contact": (rf"{_ONE_LINE}+", "must be one line of text"),
    "allow_domain": (r"(\*?\.)?[^\s/:*@?#,]+|\[[0-9a-fA-F:.]+\]", "must be a bare domain like example.com"),
}
# These options may hold passwords, so their values are never shown or archived.
SECRET = frozenset({"header", "auth", "proxy"})


def validate_options(given: Mapping[str, object], source: str = "") -> dict[str, Any]:
    """Validate options by name. `source` says where they were written, unless they are flags."""
    valid = {}
    for written, value in given.items():
        name = str(written).replace("-", "_")
        if name not in DECLARED:
            raise UsageError(f'{source}: unknown option "{written}"{suggestion(name, DECLARED)}')
        valid[name] = _checked_option(name, value, f'{source}: option "{written}"' if source else flag(name))
    return valid


def flag(name: str) -> str:
    return "--" + name.replace("_", "-")


def _checked_option(name: str, value: object, label: str) -> object:
    def checked_one(one: object) -> object:
        try:
            return _checked_value(name, one)
        except ValueError as error:
            shown = "" if name in SECRET else f" is {one!r}, but"
            raise UsageError(f"{label}{shown} {error}") from None

    default = getattr(DEFAULTS, name)
    if not isinstance(default, tuple):
        return None if value is None and default is None else checked_one(value)
    if name == "header" and isinstance(value, Mapping):
        value = [f"{header}: {text}" for header, text in value.items()]
    values = value if isinstance(value, list | tuple | set | frozenset) else [value]
    return tuple(map(checked_one, values))


def _checked_value(name: str, value: object) -> object:
    declared = DECLARED[name]
    if declared.kind is bool:
        if not isinstance(value, bool):
            raise ValueError("must be true or false")
        return value
    if declared.kind is str:
        return _checked_text(name, fspath(value) if isinstance(value, PathLike) else value)
    if isinstance(value, bool) or not isinstance(value, int | float) or not math.isfinite(value):
        raise ValueError("must be a number")
    if declared.kind is int and value != int(value):
        raise ValueError("must be a whole number")
    if value < declared.least:
        raise ValueError(f"must be at least {declared.least:g}")
    if value > declared.most:
        raise ValueError(f"must be at most {declared.most:g}")
    return declared.kind(value)


def _checked_text(name: str, value: object) -> str:
    if not isinstance(value, str):
        raise ValueError("must be text")
    if (choices := DECLARED[name].choices) and value not in choices:
        raise ValueError(f"must be one of: {', '.join(choices)}")
    if name in _FORMS and not re.fullmatch(_FORMS[name][0], value):
        raise ValueError(_FORMS[name][1])
    if DECLARED[name].unit == "REGEX":
        try:
            re.compile(value)
        except re.error as error:
            raise ValueError(f"must be a regular expression ({error})") from None
    return value
