"""Crawlery's public API. Names load on first use, so that commands start quickly."""

from importlib import import_module
from typing import TYPE_CHECKING

from crawler.version import VERSION as __version__

if TYPE_CHECKING:
    from crawler.cluster.api import Crawl, crawl
    from crawler.errors import CrawleryError, PageError, Retry
    from crawler.spider.page import Element, Link, Page
    from crawler.spider.request import Request

__all__ = [
    "Crawl",
    "CrawleryError",
    "Element",
    "Link",
    "Page",
    "PageError",
    "Request",
    "Retry",
    "__version__",
    "crawl",
]

_HOMES = {
    "crawler.cluster.api": ("Crawl", "crawl"),
    "crawler.errors": ("CrawleryError", "PageError", "Retry"),
    "crawler.spider.page": ("Element", "Link", "Page"),
    "crawler.spider.request": ("Request",),
}


def __getattr__(name: str) -> object:
    for module, names in _HOMES.items():
        if name in names:
            return getattr(import_module(module), name)
    raise AttributeError(f"module 'crawler' has no attribute {name!r}")
