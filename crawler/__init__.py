"""Crawlery's public API. Most names load on first use, so that commands start quickly."""

from importlib import import_module
from typing import TYPE_CHECKING

from crawler.errors import (
    Blocked,
    CheckFailed,
    Conflict,
    CrawleryError,
    NotFound,
    PageError,
    Retry,
    SessionExpired,
    StillRunning,
    Unavailable,
    UsageError,
)
from crawler.version import VERSION as __version__

if TYPE_CHECKING:
    from crawler.api import Crawl, connect, crawl
    from crawler.features.sessions.login import Session
    from crawler.model.request import Request
    from crawler.parsing.forms.uploads import Upload
    from crawler.parsing.page import Element, Link, Page
    from crawler.parsing.subjects.records import Article, Product
    from crawler.parsing.values.prices import Price
    from crawler.service.client import Client

__all__ = [
    "Article",
    "Blocked",
    "CheckFailed",
    "Client",
    "Conflict",
    "Crawl",
    "CrawleryError",
    "Element",
    "Link",
    "NotFound",
    "Page",
    "PageError",
    "Price",
    "Product",
    "Request",
    "Retry",
    "Session",
    "SessionExpired",
    "StillRunning",
    "Unavailable",
    "Upload",
    "UsageError",
    "__version__",
    "connect",
    "crawl",
]

_NAMES_BY_MODULE = {
    "crawler.api": ("Crawl", "connect", "crawl"),
    "crawler.service.client": ("Client",),
    "crawler.parsing.page": ("Element", "Link", "Page"),
    "crawler.parsing.subjects.records": ("Article", "Product"),
    "crawler.parsing.values.prices": ("Price",),
    "crawler.parsing.forms.uploads": ("Upload",),
    "crawler.model.request": ("Request",),
    "crawler.features.sessions.login": ("Session",),
}


def __getattr__(name: str) -> object:
    for module, names in _NAMES_BY_MODULE.items():
        if name in names:
            return getattr(import_module(module), name)
    raise AttributeError(f"module 'crawler' has no attribute {name!r}")
