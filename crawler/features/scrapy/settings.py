"""What becomes of a spider's settings: the options that they map to, and those that are not supported."""

from collections.abc import Iterator, Mapping
from typing import Any

import scrapy
from scrapy.settings import SETTINGS_PRIORITIES, BaseSettings, default_settings

from crawler.options import DECLARED, MB, Options, flag
from crawler.spiders.spider import Finding

# Our one setting. It says that the spider has no state, so that every worker may run a copy.
SPREAD = "CRAWLERY_SPREAD"

# Scrapy's middlewares decide which responses reach the spider.
_FIXED_OPTIONS = {"parse_status": tuple(range(300, 1000))}
_FIXED_SETTINGS = {
    "TWISTED_REACTOR_ENABLED": True,
    "TWISTED_REACTOR": default_settings.TWISTED_REACTOR,
    "ASYNCIO_EVENT_LOOP": None,
    # These would open ports on every worker.
    "TELNETCONSOLE_ENABLED": False,
    "REMOTE_CONTROL_ENABLED": False,
}
_PLAYWRIGHT_HANDLER = "scrapy_playwright.handler.ScrapyPlaywrightDownloadHandler"
_OUR_BROWSER = "pages are rendered by Crawlery's own Chromium"
_UNSUPPORTED = {
    "SCHEDULER": "Crawlery's frontier schedules the requests",
    "DOWNLOADER": "Crawlery's own downloader fetches every page",
    "DOWNLOAD_BIND_ADDRESS": "requests leave from the worker's default address",
    "DOWNLOADER_CLIENTCONTEXTFACTORY": "Crawlery's own downloader makes the TLS connections",
}
_UNSUPPORTED_FOR_PLAYWRIGHT = (
    *("PLAYWRIGHT_CDP_URL", "PLAYWRIGHT_CONNECT_URL", "PLAYWRIGHT_BROWSER_PROVIDER", "PLAYWRIGHT_CONTEXTS"),
)
UNSUPPORTED_META = {"bindaddress": "requests leave from the worker's default address"}
UNSUPPORTED_PLAYWRIGHT_META = dict.fromkeys(
    (
        *("playwright_include_page", "playwright_page", "playwright_context_kwargs"),
        *("playwright_page_init_callback", "playwright_page_event_handlers"),
    ),
    "only playwright_page_methods can work on the page",
)
_NOTES = {
    "LOG_LEVEL": "give --log-level instead",
    "LOG_FILE": "the log goes to standard error",
    "JOBDIR": "an interrupted run resumes from its queue, with no replay",
    SPREAD: "every worker runs a copy of the spider and of its pipelines",
}
_COMPONENTS = ("ADDONS", "DOWNLOADER_MIDDLEWARES", "SPIDER_MIDDLEWARES", "ITEM_PIPELINES", "EXTENSIONS")
# These flags add requests or sessions to a crawl, which only Crawlery's own pipeline can do.
_UNSUPPORTED_OPTIONS = ("assets", "audit", "sitemaps", "sessions")


def adapt(settings: BaseSettings, forced: Mapping[str, Any]) -> None:
    """Put in our own settings, and keep Scrapy from building its handlers for http and https."""
    handlers = settings.getdict("DOWNLOAD_HANDLERS") | {"http": None, "https": None}
    for name, value in {**_FIXED_SETTINGS, "DOWNLOAD_HANDLERS": handlers, **forced}.items():
        # `set` alone would merge a dict into the one that is there.
        settings.pop(name, None)
        settings.set(name, BaseSettings(value) if isinstance(value, dict) else value, priority="cmdline")


def resumes(settings: BaseSettings) -> bool:
    return settings.getbool(SPREAD) or bool(settings["JOBDIR"])


def overrides_for(given_options: Mapping[str, Any], options: Options) -> dict[str, Any]:
    """The settings that stand for the flags which a command was given."""
    by_flag: dict[str, dict[str, Any]] = {
        "ignore_robots": {"ROBOTSTXT_OBEY": not options.ignore_robots},
        "ignore_cookies": {"COOKIES_ENABLED": not options.ignore_cookies},
        "retries": {"RETRY_TIMES": options.retries},
        "timeout": {"DOWNLOAD_TIMEOUT": options.timeout},
        "user_agent": {"USER_AGENT": options.agent},
        "contact": {"USER_AGENT": options.agent},
        "referer": {"REFERER_ENABLED": options.referer},
        "rate": {"AUTOTHROTTLE_ENABLED": False},
        "max_body_mb": {"DOWNLOAD_MAXSIZE": int(options.max_body_mb * MB)},
        "max_redirects": {"REDIRECT_MAX_TIMES": options.max_redirects},
        "max_url_length": {"URLLENGTH_LIMIT": options.max_url_length},
        "parse_status": {"HTTPERROR_ALLOWED_CODES": list(given_options.get("parse_status", ()))},
    }
    return {name: value for given in given_options for name, value in by_flag.get(given, {}).items()}


def _class_path(component: Any) -> str:
    return component if isinstance(component, str) else f"{component.__module__}.{component.__name__}"


def is_given(settings: BaseSettings, name: str) -> bool:
    return (settings.getpriority(name) or 0) > SETTINGS_PRIORITIES["default"]


def _is_changed(settings: BaseSettings, name: str) -> bool:
    value, default = settings[name], getattr(default_settings, name, None)
    return bool(value) and (_class_path(value) if isinstance(value, type) else value) != default


def _mapped_options(settings: BaseSettings) -> Iterator[tuple[str, str, Any]]:
    """Each setting, with the option that it maps to and that option's value."""
    yield "ROBOTSTXT_OBEY", "ignore_robots", not settings.getbool("ROBOTSTXT_OBEY")
    longest = DECLARED["timeout"].most
    yield "DOWNLOAD_TIMEOUT", "timeout", min(settings.getfloat("DOWNLOAD_TIMEOUT") or longest, longest)
    names = ("CONCURRENT_REQUESTS", "CONCURRENT_REQUESTS_PER_DOMAIN", "CONCURRENT_REQUESTS_PER_IP")
    at_once = min(filter(None, map(settings.getint, names)), default=1)
    yield "CONCURRENT_REQUESTS_PER_DOMAIN", "host_concurrency", at_once
    if agent := settings["USER_AGENT"]:
        yield "USER_AGENT", "user_agent", agent
    if is_given(settings, "DOWNLOAD_DELAY"):
        delay = settings.getfloat("DOWNLOAD_DELAY")
        yield "DOWNLOAD_DELAY", "rate", 1 / delay if delay else 0


def options_for(settings: BaseSettings) -> dict[str, Any]:
    return _FIXED_OPTIONS | {option: value for _, option, value in _mapped_options(settings)}


def has_playwright(settings: BaseSettings) -> bool:
    handlers = settings.getdict("DOWNLOAD_HANDLERS").values()
    return any(one and _class_path(one) == _PLAYWRIGHT_HANDLER for one in handlers)


def wants_browser(request: scrapy.Request, settings: BaseSettings) -> bool:
    """Without scrapy-playwright's handler for its scheme, Scrapy too fetches such a request plainly."""
    if not request.meta.get("playwright"):
        return False
    handler = settings.getdict("DOWNLOAD_HANDLERS").get(request.url.partition(":")[0])
    return bool(handler) and _class_path(handler) == _PLAYWRIGHT_HANDLER


def unsupported_in(request: scrapy.Request, settings: BaseSettings) -> str | None:
    """Why a request cannot be made as Scrapy would make it."""
    meta, unsupported = request.meta, UNSUPPORTED_META
    if wants_browser(request, settings):
        unsupported = unsupported | UNSUPPORTED_PLAYWRIGHT_META
        if meta.get("proxy") and not meta.get("_scheme_proxy"):
            return 'meta["proxy"] is not supported in a browser: give --proxy'
    found = (f'meta["{key}"] is not supported: {text}' for key, text in unsupported.items() if meta.get(key))
    return next(found, None)


def unsupported_options(options: Options) -> Iterator[Finding]:
    for name in _UNSUPPORTED_OPTIONS:
        if getattr(options, name):
            yield Finding("unsupported", flag(name), "a Scrapy spider makes all of its own requests")


def unsupported_settings(settings: BaseSettings) -> Iterator[Finding]:
    """Each of these could change the items, so it stops the crawl."""
    problems = {name: text for name, text in _UNSUPPORTED.items() if _is_changed(settings, name)}
    for scheme, handler in settings.getdict("DOWNLOAD_HANDLERS").items():
        path = _class_path(handler) if handler else "scrapy."
        if scheme in ("http", "https") and not path.startswith(("scrapy.", _PLAYWRIGHT_HANDLER)):
            problems["DOWNLOAD_HANDLERS"] = f"Crawlery's own downloader would take the place of {path}"
    if has_playwright(settings):
        problems |= {name: _OUR_BROWSER for name in _UNSUPPORTED_FOR_PLAYWRIGHT if settings[name]}
        if "proxy" in settings.getdict("PLAYWRIGHT_LAUNCH_OPTIONS"):
            problems["The proxy in PLAYWRIGHT_LAUNCH_OPTIONS"] = "give --proxy"
    if resumes(settings) and not _class_path(settings["DUPEFILTER_CLASS"]).startswith("scrapy."):
        problems["DUPEFILTER_CLASS"] = (
            f"it would not agree with the run's queue; do without JOBDIR and {SPREAD}"
        )
    if settings.getbool(SPREAD):
        shared = (name for name in ("FEEDS", "FEED_URI", "JOBDIR") if settings[name])
        problems |= dict.fromkeys(shared, f"with {SPREAD}, the workers would write over each other's files")
    return (Finding("unsupported", name, text) for name, text in problems.items())


def findings(settings: BaseSettings) -> Iterator[Finding]:
    for name, option, value in _mapped_options(settings):
        is_switch = isinstance(value, bool)
        shown = flag(option if value else f"no_{option}") if is_switch else f"{flag(option)} {value!r}"
        yield Finding("mapped", name, shown)
    if not is_given(settings, "DOWNLOAD_DELAY"):
        yield Finding(
            "mapped", "DOWNLOAD_DELAY", "it is not set, so the default --rate applies; 0 lifts that"
        )
    yield from (Finding("mapped", name, text) for name, text in _NOTES.items() if _is_changed(settings, name))
    if has_playwright(settings) and settings.get("PLAYWRIGHT_BROWSER_TYPE", "chromium") != "chromium":
        yield Finding("mapped", "PLAYWRIGHT_BROWSER_TYPE", _OUR_BROWSER)
    yield from unsupported_settings(settings)
    for name in _COMPONENTS:
        for component, place in settings.getdict(name).items():
            if place is not None:
                yield Finding("honoured", _class_path(component), "Scrapy's own engine runs it")
