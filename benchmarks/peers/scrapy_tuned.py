"""Scrapy tuned in good faith: XPath on the raw tree, its own seen set, and scrapy_settings.py.

Given a Redis URL, it is one process of a scrapy-redis crawl, whose shared filter checks each new URL.

usage: scrapy_tuned.py URL OUTPUT CONNECTIONS [REDIS_URL PROCESS_NUMBER]
"""

import asyncio
import sys
from urllib.parse import urljoin

import redis
import scrapy
from lxml import etree
from scrapy_settings import crawl

start, output, connections, *redis_url = sys.argv[1:]
root = "/".join(start.split("/")[:3]) + "/"
HREFS = etree.XPath("//a/@href", smart_strings=False)
seen = {start}


async def work_to_share():
    """A process that finds the shared queue empty leaves at once, so wait for the first to fill it."""
    client = redis.Redis.from_url(redis_url[0])
    for _ in range(1000):
        if client.zcard("tuned:requests") >= 2 * int(connections):
            return
        await asyncio.sleep(0.02)


class Site(scrapy.Spider):
    name = "tuned"

    async def start(self):
        if redis_url and redis_url[1] != "0":
            await work_to_share()
        else:
            yield scrapy.Request(start, dont_filter=not redis_url)

    def parse(self, response):
        if not isinstance(response, scrapy.http.HtmlResponse):
            return
        tree = response.selector.root
        yield {"url": response.url, "title": tree.findtext("head/title")}
        for href in {href.strip().partition("#")[0] for href in HREFS(tree)}:
            url = urljoin(response.url, href)
            if url not in seen and url.startswith(root):
                seen.add(url)
                yield scrapy.Request(url, dont_filter=not redis_url)


shared = {
    "SCHEDULER": "scrapy_redis.scheduler.Scheduler",
    "DUPEFILTER_CLASS": "scrapy_redis.dupefilter.RFPDupeFilter",
    "SCHEDULER_PERSIST": True,
}
crawl(Site, output, int(connections), **(shared | {"REDIS_URL": redis_url[0]} if redis_url else {}))
