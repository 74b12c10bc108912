"""Crawlery's public API. Most names load on first use, so that commands start quickly."""

from importlib import import_module
from typing import TYPE_CHECKING

from crawler.errors import Blocked, CrawleryError, PageError, Retry, SessionExpired
from crawler.version import VERSION as __version__

if TYPE_CHECKING:
    from crawler.api import Crawl, crawl
    from crawler.model.request import Request
    from crawler.parsing.page import Element, Link, Page
    from crawler.parsing.uploads import Upload
    from crawler.sessions.login import Session

__all__ = [
    "Blocked",
    "Crawl",
    "CrawleryError",
    "Element",
    "Link",
    "Page",
    "PageError",
    "Request",
    "Retry",
    "Session",
    "SessionExpired",
    "Upload",
    "__version__",
    "crawl",
]

_NAMES_BY_MODULE = {
    "crawler.api": ("Crawl", "crawl"),
    "crawler.parsing.page": ("Element", "Link", "Page"),
    "crawler.parsing.uploads": ("Upload",),
    "crawler.model.request": ("Request",),
    "crawler.sessions.login": ("Session",),
}


def __getattr__(name: str) -> object:
    for module, names in _NAMES_BY_MODULE.items():
        if name in names:
            return getattr(import_module(module), name)
    raise AttributeError(f"module 'crawler' has no attribute {name!r}")
