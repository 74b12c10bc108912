"""What becomes of a spider's settings: the options that they map to, and those that are not supported."""

from collections.abc import Iterator
from typing import Any

from scrapy.settings import SETTINGS_PRIORITIES, BaseSettings, default_settings

from crawler.options import DECLARED, MB, flag
from crawler.scrapy_support import middlewares
from crawler.scrapy_support.stats import PageStats
from crawler.spiders.spider import Finding

_DOWNLOADER = "scrapy.downloadermiddlewares"
_RETRY, _COOKIES = f"{_DOWNLOADER}.retry.RetryMiddleware", f"{_DOWNLOADER}.cookies.CookiesMiddleware"
_ROBOTS = f"{_DOWNLOADER}.robotstxt.RobotsTxtMiddleware"
# Crawlery's own downloader and frontier do the work of these.
_LEFT_OUT = (
    _ROBOTS,
    f"{_DOWNLOADER}.httpcompression.HttpCompressionMiddleware",
    f"{_DOWNLOADER}.httpproxy.HttpProxyMiddleware",
    f"{_DOWNLOADER}.httpcache.HttpCacheMiddleware",
)
# These make Crawlery's own rules give way to Scrapy's middlewares.
_FIXED_OPTIONS = {
    "any_host": True,
    "max_pages_per_domain": int(DECLARED["max_pages_per_domain"].most),
    "referer": False,
    "parse_status": tuple(range(300, 600)),
}
_UNSUPPORTED = {
    "FEEDS": "give -o FILE instead",
    "FEED_URI": "give -o FILE instead",
    "DOWNLOAD_HANDLERS": "Crawlery's own downloader fetches every page",
    "DOWNLOAD_SLOTS": "use `crawlery tune --host` instead",
    "DOWNLOAD_BIND_ADDRESS": "requests leave from the worker's default address",
    "DUPEFILTER_CLASS": "the default rules apply, with any REQUEST_FINGERPRINTER_CLASS",
    "SCHEDULER": "Crawlery's frontier schedules the requests",
    "HTTPCACHE_ENABLED": "use --archive and `crawlery reparse` instead",
    "CLOSESPIDER_ERRORCOUNT": "use --max-failed, which checks the run at its end",
    "CLOSESPIDER_PAGECOUNT_NO_ITEM": "the crawl goes on",
    "CLOSESPIDER_TIMEOUT_NO_ITEM": "the crawl goes on",
    "STATS_CLASS": "the stats are kept in memory",
    "LOG_FILE": "the log goes to standard error",
}
_REPLACED = {
    "AUTOTHROTTLE_ENABLED": "Crawlery slows down by itself when a host struggles",
    "JOBDIR": "every crawl can be resumed",
    "LOG_LEVEL": "give --log-level instead",
}
_HONOURED = (
    "DEFAULT_REQUEST_HEADERS",
    "DEPTH_LIMIT",
    "DEPTH_PRIORITY",
    "FEED_EXPORT_FIELDS",
    "HTTPERROR_ALLOWED_CODES",
    "REDIRECT_ENABLED",
    "REFERRER_POLICY",
    "RETRY_HTTP_CODES",
    "URLLENGTH_LIMIT",
)


def adapt(settings: BaseSettings) -> None:
    """Change the settings so that Scrapy builds no part that needs its own engine or downloader."""
    chosen = dict(settings.get_component_priority_dict_with_base("DOWNLOADER_MIDDLEWARES"))
    places = {_class_path(component): place for component, place in chosen.items()}
    kept: dict[Any, Any] = {
        one: place for one, place in chosen.items() if _class_path(one) not in (*_LEFT_OUT, _RETRY, _COOKIES)
    }
    if places.get(_RETRY) is not None and settings.getbool("RETRY_ENABLED"):
        kept[middlewares.Retries] = places[_RETRY]
    if places.get(_COOKIES) is not None and settings.getbool("COOKIES_ENABLED"):
        kept[middlewares.Cookies] = places[_COOKIES]
    # `set` would merge a dict into the one that is there.
    for name in ("DOWNLOADER_MIDDLEWARES", "DOWNLOADER_MIDDLEWARES_BASE", "EXTENSIONS_BASE"):
        del settings[name]
    ours = {
        "DOWNLOADER_MIDDLEWARES_BASE": BaseSettings(kept),
        "DOWNLOADER_MIDDLEWARES": BaseSettings(),
        "EXTENSIONS_BASE": BaseSettings({"scrapy.extensions.corestats.CoreStats": 0}),
        "STATS_CLASS": PageStats,
        "TWISTED_REACTOR_ENABLED": True,
        "TWISTED_REACTOR": default_settings.TWISTED_REACTOR,
        "ASYNCIO_EVENT_LOOP": None,
    }
    settings.setdict(ours, priority=1000)


def _class_path(component: Any) -> str:
    return component if isinstance(component, str) else f"{component.__module__}.{component.__name__}"


def _is_given(settings: BaseSettings, name: str) -> bool:
    return (settings.getpriority(name) or 0) > SETTINGS_PRIORITIES["default"]


def mapped_options(settings: BaseSettings) -> Iterator[tuple[str, str, Any]]:
    """Each setting, with the option that it maps to and that option's value."""
    used = settings["DOWNLOADER_MIDDLEWARES_BASE"]
    yield "ROBOTSTXT_OBEY", "ignore_robots", not settings.getbool("ROBOTSTXT_OBEY")
    yield "COOKIES_ENABLED", "ignore_cookies", middlewares.Cookies not in used
    yield "RETRY_TIMES", "retries", settings.getint("RETRY_TIMES") if middlewares.Retries in used else 0
    yield "DOWNLOAD_TIMEOUT", "timeout", settings.getfloat("DOWNLOAD_TIMEOUT")
    at_once = [settings.getint(name) for name in ("CONCURRENT_REQUESTS", "CONCURRENT_REQUESTS_PER_DOMAIN")]
    yield "CONCURRENT_REQUESTS_PER_DOMAIN", "host_concurrency", min(filter(None, at_once), default=1)
    if agent := settings["USER_AGENT"]:
        yield "USER_AGENT", "user_agent", agent
    if _is_given(settings, "DOWNLOAD_DELAY"):
        delay = settings.getfloat("DOWNLOAD_DELAY")
        yield "DOWNLOAD_DELAY", "rate", 1 / delay if delay else 0
    if _is_given(settings, "DOWNLOAD_MAXSIZE"):
        most = DECLARED["max_body_mb"].most
        yield "DOWNLOAD_MAXSIZE", "max_body_mb", min(settings.getint("DOWNLOAD_MAXSIZE") / MB or most, most)
    if pages := settings.getint("CLOSESPIDER_PAGECOUNT"):
        yield "CLOSESPIDER_PAGECOUNT", "max_pages", pages
    if seconds := settings.getfloat("CLOSESPIDER_TIMEOUT"):
        yield "CLOSESPIDER_TIMEOUT", "max_time", seconds


def options_for(settings: BaseSettings) -> dict[str, Any]:
    return _FIXED_OPTIONS | {option: value for _, option, value in mapped_options(settings)}


def findings(given: BaseSettings, adapted: BaseSettings) -> Iterator[Finding]:
    """`given` are the settings before `adapt` changed them."""
    for name, option, value in mapped_options(adapted):
        shown = (
            flag(option if value else f"no_{option}")
            if isinstance(value, bool)
            else f"{flag(option)} {value!r}"
        )
        yield Finding("mapped", name, shown)
    if not _is_given(adapted, "DOWNLOAD_DELAY"):
        yield Finding(
            "mapped", "DOWNLOAD_DELAY", "it is not set, so the default --rate applies; 0 lifts that"
        )

    def is_changed(name: str) -> bool:
        return (
            _is_given(given, name)
            and bool(given[name])
            and given[name] != getattr(default_settings, name, None)
        )

    yield from (Finding("unsupported", name, text) for name, text in _UNSUPPORTED.items() if is_changed(name))
    yield from (Finding("mapped", name, text) for name, text in _REPLACED.items() if is_changed(name))
    yield from (
        Finding("honoured", name, "Scrapy's own code reads it")
        for name in _HONOURED
        if _is_given(given, name)
    )
    places = {
        "DOWNLOADER_MIDDLEWARES": "it runs on the workers, around each download",
        "SPIDER_MIDDLEWARES": "it runs on the workers, around each callback",
        "ITEM_PIPELINES": "it runs in one process, over all the items, once the crawl has finished",
        "EXTENSIONS": "it runs in each process, and gets that process's signals",
    }
    for name, text in places.items():
        for component, place in given.getdict(name).items():
            if place is not None and not _class_path(component).startswith(
                (_DOWNLOADER, "scrapy.extensions")
            ):
                yield Finding("honoured", _class_path(component), text)
