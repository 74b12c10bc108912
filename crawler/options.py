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
BROAD_CRAWL_PAGES_PER_DOMAIN = 10_000

_ONE_LINE = r"[^\x00-\x1f\x7f]"
# For some text options: the pattern that a value must match, and the words after "must" in the error.
_FORMS = {
    "header": (rf"[\w!#$%&'*+.^`|~-]+ *:{_ONE_LINE}*", 'be one line like "Name: value"'),
    "auth": (rf"{_ONE_LINE}*:{_ONE_LINE}*", "look like USER:PASSWORD"),
    "login": (rf"{_ONE_LINE}*:{_ONE_LINE}+", "look like USER:PASSWORD"),
    "login_url": (r"(?i)https?://[^\s/@]+([/?#]\S*)?", "be a URL like https://example.com/login"),
    "proxy": (
        r"((https?|socks5h?)://)?[^\s/]+/?",
        "look like http://HOST:PORT, socks5://HOST:PORT or http://USER:PASSWORD@HOST:PORT",
    ),
    "user_agent": (rf"{_ONE_LINE}+", "be one line of text"),
    "contact": (rf"{_ONE_LINE}+", "be one line of text"),
    "click": (r"(?s).*\S.*", "be a CSS selector"),
    "content_css": (r"(?s).*\S.*", "be a CSS selector"),
    "ignore_param": (r"[^=&?#\s]+", "be the name of one parameter, like sort"),
    "item_key": (r"(?s).+", "name a field"),
    "require": (r"(?s).+", "name a field"),
    "no_verify": (r"[^\s/:*@?#,]+|\[[0-9a-fA-F:.]+\]", "be a bare host like example.com, without a port"),
    "allow_domain": (r"(\*?\.)?[^\s/:*@?#,]+|\[[0-9a-fA-F:.]+\]", "be a bare domain like example.com"),
}
# These options may hold passwords, so their values are never shown or archived.
SECRET = frozenset({"header", "auth", "login", "proxy"})


@dataclass(frozen=True)
class Declaration:
    """What an option takes. `kind` is the type of one value, and a default of () lets the option repeat."""

    name: str
    default: Any
    kind: type
    # The value's placeholder in --help, such as SECONDS, and the heading that the flag is listed under.
    unit: str
    group: str
    help: str
    least: float = 0
    most: float = 1e12
    # The only values of a text, or the words that a switch takes beside true and false.
    choices: tuple[str, ...] = ()

    def validate(self, value: object, label: str) -> object:
        """Return the value in the option's own type. An error calls the option `label`."""
        if self.default != ():
            return None if value is None and self.default is None else self._validate_one(value, label)
        if self.name == "header" and isinstance(value, Mapping):
            value = [f"{header}: {text}" for header, text in value.items()]
        values = value if isinstance(value, list | tuple | set | frozenset) else [value]
        return tuple(self._validate_one(one, label) for one in values)

    def _validate_one(self, value: object, label: str) -> object:
        if isinstance(value, PathLike):
            value = fspath(value)
        if requirement := self._unmet_requirement(value):
            shown = "" if self.name in SECRET else f" is {value!r}, but"
            raise UsageError(f"{label}{shown} must {requirement}")
        return value if isinstance(value, str) else self.kind(value)

    def _unmet_requirement(self, value: object) -> str | None:
        if self.kind is bool:
            if isinstance(value, bool) or value in self.choices:
                return None
            return " or ".join(["be true", "false", *(f'"{word}"' for word in self.choices)])
        if self.kind is str:
            return self._unmet_text_requirement(value) if isinstance(value, str) else "be text"
        if isinstance(value, bool) or not isinstance(value, int | float) or not math.isfinite(value):
            return "be a number"
        if self.kind is int and value != int(value):
            return "be a whole number"
        if value < self.least:
            return f"be at least {self.least:g}"
        if value > self.most:
            return f"be at most {self.most:g}"
        return None

    def _unmet_text_requirement(self, value: str) -> str | None:
        if self.choices and value not in self.choices:
            return f"be one of: {', '.join(self.choices)}"
        if self.name in _FORMS and not re.fullmatch(_FORMS[self.name][0], value):
            return _FORMS[self.name][1]
        if self.unit == "REGEX":
            try:
                re.compile(value)
            except (re.error, OverflowError, RecursionError) as error:
                return f"be a regular expression ({error})"
        return None


def option(default: Any, kind: type, unit: str, group: str, help: str, **bounds: Any) -> Any:
    """Declare a dataclass field as an option. The arguments are those of `Declaration`."""
    return field(default=default, metadata=dict(kind=kind, unit=unit, group=group, help=help, **bounds))


def declarations(options: type) -> dict[str, Declaration]:
    return {each.name: Declaration(each.name, each.default, **each.metadata) for each in fields(options)}


# fmt: off
@dataclass(frozen=True)
class Options:
    """To add an option, add a field here. Its flag, help and validation follow from that."""

    rate: float = option(5.0, float, "PER_SECOND", "Politeness",
        "Requests a second to each host, over the whole cluster; 0 lifts the limit.")
    host_concurrency: int = option(4, int, "N", "Politeness",
        "Most connections to each host at once, over the whole cluster.", least=1)
    user_agent: str = option(f"crawlery/{VERSION}", str, "TEXT", "Politeness",
        "The User-Agent header. Its first word picks the rules in robots.txt.")
    contact: str | None = option(None, str, "URL_OR_EMAIL", "Politeness",
        "Where site owners can reach you; added to the user agent.")
    ignore_robots: bool = option(False, bool, "", "Politeness",
        "Ignore robots.txt, and the nofollow and noindex rules of pages.")
    ignore_meta_robots: bool = option(False, bool, "", "Politeness",
        "Ignore the nofollow and noindex rules of pages, but still obey robots.txt.")

    allow_domain: tuple[str, ...] = option((), str, "DOMAIN", "Scope",
        "Also crawl this domain and its subdomains, beside the seeds' hosts.")
    any_host: bool = option(False, bool, "", "Scope",
        "Follow links to any public host.")
    include: tuple[str, ...] = option((), str, "REGEX", "Scope",
        "Follow only URLs in which one of these is found. Seeds are exempt.")
    exclude: tuple[str, ...] = option((), str, "REGEX", "Scope",
        "Never follow URLs in which this is found. Seeds are exempt.")
    ignore_param: tuple[str, ...] = option((), str, "NAME", "Scope",
        "URLs that differ only in this query parameter are one page. * stands for all of them.")
    sort_params: bool = option(False, bool, "", "Scope",
        "URLs that differ only in the order of their query parameters are one page.")
    not_trap: tuple[str, ...] = option((), str, "REGEX", "Scope",
        "Never take a URL in which this is found for part of a crawler trap.")
    follow_action_links: bool = option(False, bool, "", "Scope",
        "In a crawl with a login, also follow the links that log out or change something.")
    sitemaps: bool = option(False, bool, "", "Scope",
        "Also crawl the pages listed in each seed's sitemaps.")
    allow_private: bool = option(False, bool, "", "Scope",
        "Let any host lead to a private, loopback or link-local address.")
    untrusted: bool = option(False, bool, "", "Scope",
        "Guard the crawl as the server does a caller's: no seed may be private, and selectors and regular "
        "expressions get little time.")

    max_pages: int | None = option(None, int, "N", "Budgets",
        "Finish after this many pages. The rest stays queued for a higher budget.", least=1)
    max_time: float | None = option(None, float, "SECONDS", "Budgets",
        "Finish after crawling this long. The rest stays queued for a higher budget.", least=0.001)
    max_depth: int | None = option(None, int, "N", "Budgets",
        "Follow at most this many links from a seed.", most=100_000)
    max_pages_per_host: int | None = option(None, int, "N", "Budgets",
        "Accept at most this many pages for each host.", least=1)
    max_pages_per_domain: int | None = option(None, int, "N", "Budgets",
        f"Follow no more links to a domain, with its subdomains, once it has this many pages. "
        f"Default: {BROAD_CRAWL_PAGES_PER_DOMAIN} with --any-host", least=1)
    max_queued: int | None = option(None, int, "N", "Budgets",
        "Drop new links while this many requests wait. Seeds are exempt.", least=1)

    timeout: float = option(30.0, float, "SECONDS", "Requests",
        "Time for a whole request, from looking up the host to the last byte.", least=0.001, most=86_400)
    retries: int = option(3, int, "N", "Requests",
        "Further tries after a network error, a 408, a 429 or a 5xx.", most=1000)
    retry_delay: float = option(2.0, float, "SECONDS", "Requests",
        "Wait before the first retry; it doubles each time, up to an hour.", most=3600)
    header: tuple[str, ...] = option((), str, "'NAME: VALUE'", "Requests",
        "Send this header. One that could hold a secret goes to the seeds' origins only.")
    referer: bool = option(True, bool, "", "Requests",
        "Name the page that led to a request in a Referer header, as browsers do. Default: on")
    auth: str | None = option(None, str, "USER:PASSWORD", "Requests",
        "HTTP Basic or Digest authentication, sent to the seeds' origins only.")
    login: str | None = option(None, str, "USER:PASSWORD", "Requests",
        "Log in through the form at --login-url, and again whenever the site ends the login.")
    login_url: str | None = option(None, str, "URL", "Requests",
        "The page that has the site's login form.")
    cookies: str | None = option(None, str, "FILE", "Requests",
        "Start with the cookies in this cookies.txt file, or in a state file that Playwright saved.")
    ignore_cookies: bool = option(False, bool, "", "Requests",
        "Keep none of the cookies that sites set.")
    sessions: int | None = option(None, int, "N", "Requests",
        "Spread the requests over this many sessions, each with its own cookies, login and proxy.",
        least=1, most=1000)
    proxy: tuple[str, ...] = option((), str, "URL", "Requests",
        "Fetch through this HTTP or SOCKS5 proxy. Several take turns, and one that fails is rested.")
    ca_bundle: str | None = option(None, str, "FILE", "Requests",
        "Also trust the certificate authorities in this PEM file.")
    no_verify: tuple[str, ...] = option((), str, "HOST", "Requests",
        "Accept any certificate from this one host, which lets others on the network pose as it.")
    http2: bool = option(False, bool, "", "Requests",
        "Use HTTP/2 with the https sites that offer it.")

    render: bool | str = option(False, bool, "", "Browser",
        "Load each page in Chromium, so that its scripts run. --scroll, --click and --screenshot imply it. "
        "With `--render auto`, only the pages that need it are.", choices=("auto",))
    scroll: bool = option(False, bool, "", "Browser",
        "Scroll each page, or its scrolling list, until nothing new comes.")
    click: str | None = option(None, str, "CSS", "Browser",
        "Click this element for as long as it is there and brings something new.")
    screenshot: bool = option(False, bool, "", "Browser",
        "Save a picture of each whole page.")
    action_timeout: float = option(60.0, float, "SECONDS", "Browser",
        "Time for all that is done on a page once it has loaded.", least=0.001, most=86_400)
    max_steps: int = option(100, int, "N", "Browser",
        "Stop once this many clicks and scrolls have made a page load more.", least=1)

    content: str | None = option(None, str, "FORM", "Results",
        "Add each page's content to the built-in spider's items.", choices=("text", "markdown", "html"))
    content_css: str | None = option(None, str, "CSS", "Results",
        "Where the content is, on the pages that have a match. Default: it is found on each page")
    documents: bool = option(False, bool, "", "Results",
        "With --content, also give an item for each linked PDF, Word, Excel and PowerPoint file.")
    chunks: int | None = option(None, int, "CHARACTERS", "Results",
        "Split each page's Markdown by its headings, and give an item for each piece of at most this size.",
        least=100)
    extract: str | None = option(None, str, "KIND", "Results",
        "Give an item for each product or each article, and none for other pages.",
        choices=("product", "article"))
    item_key: tuple[str, ...] = option((), str, "FIELD", "Results",
        "Keep one item for each value of this field, or of these fields together, and count the rest.")
    parse_status: tuple[int, ...] = option((), int, "STATUS", "Results",
        "Give responses with this status to the parser instead of failing them.", least=300, most=999)
    require: tuple[str, ...] = option((), str, "FIELD", "Results",
        "Fail a page that gives an item in which this field is missing or empty. "
        "TYPE.FIELD applies to one type of item.")
    archive: bool = option(False, bool, "", "Results",
        "Keep every response, for `crawlery reparse`, a WARC export and cheaper recrawls.")
    assets: bool = option(False, bool, "", "Results",
        "Also keep what pages need to show, and linked documents, for a mirror. It implies --archive.")
    audit: bool = option(False, bool, "", "Results",
        "Also check images, scripts, style sheets, anchors and links to other sites. It implies --sitemaps.")

    max_body_mb: float = option(64.0, float, "MB", "Limits",
        "Fail a page whose body is larger than this once decompressed.", least=0.001, most=450)
    max_item_mb: float = option(16.0, float, "MB", "Limits",
        "Fail a page that gives an item larger than this as JSON.", least=0.001, most=450)
    max_links: int = option(100_000, int, "N", "Limits",
        "Fail a page that gives more requests than this.", least=1)
    max_nesting: int = option(5000, int, "N", "Limits",
        "Fail a page whose markup nests deeper than this.", least=1)
    max_url_length: int = option(8000, int, "N", "Limits",
        "Drop links and seeds longer than this many characters.", least=1)
    max_redirects: int = option(10, int, "N", "Limits",
        "Fail a request that is redirected more often than this in a row.", most=100)
    parse_timeout: float = option(30.0, float, "SECONDS", "Limits",
        "Replace a worker whose parser spends longer than this on a page.", least=0.1, most=86_400)

    scheduler: str = option("queued", str, "KIND", "Frontier",
        "queued releases a request when its host is due; simple sends each to the broker at once.",
        choices=("queued", "simple"))
    dedup: str = option("set", str, "KIND", "Frontier",
        "How seen URLs are remembered: set is exact, bloom is smaller and passes over a few.",
        choices=("set", "bloom"))
    bloom_error_rate: float = option(0.0001, float, "SHARE", "Frontier",
        "The largest share of new URLs that --dedup bloom may pass over.", least=1e-9, most=0.1)
    queue_memory_mb: float | None = option(None, float, "MB", "Frontier",
        "Above this, queued requests wait in the result store instead of in Redis. "
        "Default: a quarter of Redis's maxmemory, or 512", least=0.001, most=1e6)
    # fmt: on

    def __post_init__(self) -> None:
        object.__setattr__(self, "archive", self.archive or self.assets)
        object.__setattr__(self, "sitemaps", self.sitemaps or self.audit)
        if not self.content and (self.chunks or self.extract == "article"):
            object.__setattr__(self, "content", "markdown")

    @property
    def renders(self) -> bool:
        """Whether every page is rendered."""
        return self.render is True or self.scroll or self.screenshot or self.click is not None

    @property
    def renders_when_needed(self) -> bool:
        return self.render == "auto" and not self.renders

    @property
    def may_leave_out_items(self) -> bool:
        """Whether an item may be left out because it has another's key, or is a copy under another URL."""
        return bool(self.item_key or self.content or self.extract)

    @property
    def domain_budget(self) -> int | None:
        return self.max_pages_per_domain or (BROAD_CRAWL_PAGES_PER_DOMAIN if self.any_host else None)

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


DECLARED = declarations(Options)
DEFAULTS = Options()
# The changes that make `Options.renders` false.
WITHOUT_BROWSER: dict[str, Any] = {"render": False, "scroll": False, "click": None, "screenshot": False}


def validate_options(given: Mapping[str, object], source: str = "") -> dict[str, Any]:
    """Validate options by name. `source` says where they were written, unless they are flags."""
    valid = {}
    for written, value in given.items():
        name = str(written).replace("-", "_")
        if name not in DECLARED:
            where = f"{source}: " if source else ""
            raise UsageError(f'{where}unknown option "{written}"{suggestion(name, DECLARED)}')
        label = f'{source}: option "{written}"' if source else flag(name)
        valid[name] = DECLARED[name].validate(value, label)
    return valid


def flag(name: str) -> str:
    return "--" + name.replace("_", "-")
