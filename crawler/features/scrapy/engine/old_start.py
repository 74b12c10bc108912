"""Spiders from before Scrapy 2.13, whose seeds come from `start_requests`, which it no longer calls."""

from collections.abc import AsyncIterator, Iterator
from functools import partial
from typing import Any

import scrapy

from crawler.features.scrapy.inspection import own_classes


def uses_start_requests(kind: type) -> bool:
    names = {name for one in own_classes(kind) for name in vars(one)}
    return "start_requests" in names and "start" not in names


def support_start_requests(spider: Any) -> None:
    async def start() -> AsyncIterator[Any]:
        for request in spider.start_requests() or ():
            yield request

    if uses_start_requests(type(spider)):
        spider.start = start
        # It may call `super().start_requests()`.
        scrapy.Spider.start_requests = _default_start_requests  # type: ignore[attr-defined]


def _default_start_requests(spider: Any) -> Iterator[scrapy.Request]:
    if hasattr(spider, "sitemap_urls"):
        return (scrapy.Request(url, spider._parse_sitemap) for url in spider.sitemap_urls)
    return map(partial(scrapy.Request, dont_filter=True), spider.start_urls)
