"""Scrapling's Spider with its HTTP session, and with the XPath and the seen set of the tuned Scrapy.

usage: scrapling_spider.py URL OUTPUT CONNECTIONS
"""

import logging
import os
import sys
from urllib.parse import urljoin

from scrapling.fetchers import FetcherSession
from scrapling.spiders import Request, Spider

start, output, connections = sys.argv[1:]
root = "/".join(start.split("/")[:3]) + "/"
seen = {start}


class Site(Spider):
    name = "site"
    start_urls = (start,)
    concurrent_requests = int(connections)
    logging_level = logging.ERROR

    def configure_sessions(self, manager):
        manager.add(
            "default", FetcherSession(verify=os.environ.get("SSL_CERT_FILE", True), stealthy_headers=False)
        )

    async def parse(self, response):
        if response.status != 200 or "html" not in response.headers.get("content-type", ""):
            return
        yield {"url": response.url, "title": response.xpath("head/title/text()").get()}
        for href in {href.strip().partition("#")[0] for href in response.xpath("//a/@href").getall()}:
            url = urljoin(response.url, href)
            if url not in seen and url.startswith(root):
                seen.add(url)
                yield Request(url)


Site().start().items.to_jsonl(output)
