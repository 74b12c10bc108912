"""Crawlee's ParselCrawler as its guide writes it, with its state in memory, which is its faster choice.

usage: crawlee_parsel.py URL OUTPUT CONNECTIONS
"""

import asyncio
import json
import sys

from crawlee import ConcurrencySettings
from crawlee.crawlers import ParselCrawler
from crawlee.storage_clients import MemoryStorageClient

start, output, connections = sys.argv[1:]


async def main(file):
    at_once = int(connections)
    crawler = ParselCrawler(
        storage_client=MemoryStorageClient(),
        concurrency_settings=ConcurrencySettings(at_once, at_once, desired_concurrency=at_once),
        configure_logging=False,
        max_request_retries=0,
    )

    @crawler.router.default_handler
    async def handle(context):
        if "html" in context.http_response.headers.get("content-type", ""):
            title = context.selector.css("title::text").get()
            file.write(json.dumps({"url": context.request.url.partition("#")[0], "title": title}) + "\n")
            await context.enqueue_links(strategy="same-origin")

    await crawler.run([start])


with open(output, "w") as items:
    asyncio.run(main(items))
