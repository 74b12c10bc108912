"""Scrapy tuned in good faith: XPath on the raw tree, its own seen set, no cookies, and few middlewares.

Given a Redis URL, it is one process of a scrapy-redis crawl, whose shared filter checks each new URL.

usage: scrapy_tuned.py URL OUTPUT CONNECTIONS [REDIS_URL]
"""

import sys
from urllib.parse import urljoin

import scrapy
from lxml import etree
from scrapy.crawler import CrawlerProcess

start, output, connections, *redis_url = sys.argv[1:]
root = "/".join(start.split("/")[:3]) + "/"
HREFS = etree.XPath("//a/@href", smart_strings=False)
seen = {start}


class Site(scrapy.Spider):
    name = "tuned"

    async def start(self):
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


settings = {
    "FEEDS": {output: {"format": "jsonlines"}},
    "CONCURRENT_REQUESTS": int(connections),
    "CONCURRENT_REQUESTS_PER_DOMAIN": int(connections),
    "COOKIES_ENABLED": False,
    "REFERER_ENABLED": False,
    "METAREFRESH_ENABLED": False,
    "ROBOTSTXT_OBEY": False,
    "LOG_LEVEL": "ERROR",
    "TELNETCONSOLE_ENABLED": False,
}
if redis_url:
    settings |= {
        "SCHEDULER": "scrapy_redis.scheduler.Scheduler",
        "DUPEFILTER_CLASS": "scrapy_redis.dupefilter.RFPDupeFilter",
        "SCHEDULER_PERSIST": True,
        # Or the process that does not get the seed finds the queue empty, and leaves.
        "SCHEDULER_IDLE_BEFORE_CLOSE": 0,
        "REDIS_URL": redis_url[0],
    }
process = CrawlerProcess(settings)
process.crawl(Site)
process.start()
