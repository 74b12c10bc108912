"""Crawlery's public API. Most names load on first use, so that commands start quickly."""

from importlib import import_module
from typing import TYPE_CHECKING

from crawler.errors import CrawleryError, PageError, Retry
from crawler.version import VERSION as __version__

if TYPE_CHECKING:
    from crawler.api import Crawl, crawl
    from crawler.model.request import Request
    from crawler.parsing.page import Element, Link, Page
    from crawler.parsing.uploads import Upload

__all__ = [
    "Crawl",
    "CrawleryError",
    "Element",
    "Link",
    "Page",
    "PageError",
    "Request",
    "Retry",
    "Upload",
    "__version__",
    "crawl",
]

_NAMES_BY_MODULE = {
    "crawler.api": ("Crawl", "crawl"),
    "crawler.parsing.page": ("Element", "Link", "Page"),
    "crawler.parsing.uploads": ("Upload",),
    "crawler.model.request": ("Request",),
}


def __getattr__(name: str) -> object:
    for module, names in _NAMES_BY_MODULE.items():
        if name in names:
            return getattr(import_module(module), name)
    raise AttributeError(f"module 'crawler' has no attribute {name!r}")
