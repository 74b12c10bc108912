"""Scrapy as its tutorial teaches it: a LinkExtractor, and the default settings.

usage: scrapy_usual.py URL OUTPUT CONNECTIONS
"""

import sys

import scrapy
from scrapy.crawler import CrawlerProcess
from scrapy.linkextractors import LinkExtractor

start, output, connections = sys.argv[1:]
root = "/".join(start.split("/")[:3]) + "/"


class Site(scrapy.Spider):
    name = "usual"
    links = LinkExtractor()

    async def start(self):
        yield scrapy.Request(start)

    def parse(self, response):
        if not isinstance(response, scrapy.http.HtmlResponse):
            return
        yield {"url": response.url, "title": response.css("title::text").get()}
        for link in self.links.extract_links(response):
            if link.url.startswith(root):
                yield response.follow(link.url.partition("#")[0])


process = CrawlerProcess(
    {
        "FEEDS": {output: {"format": "jsonlines"}},
        "CONCURRENT_REQUESTS": int(connections),
        "CONCURRENT_REQUESTS_PER_DOMAIN": int(connections),
        "ROBOTSTXT_OBEY": True,
        "DOWNLOAD_VERIFY_CERTIFICATES": True,
        "LOG_LEVEL": "ERROR",
        "TELNETCONSOLE_ENABLED": False,
    }
)
process.crawl(Site)
process.start()
