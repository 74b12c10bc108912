"""Crawlee's PlaywrightCrawler as its guide writes it, on the same Chromium and with its state in memory.

usage: crawlee_playwright.py URL OUTPUT PAGES_AT_ONCE
"""

import asyncio
import json
import shutil
import sys

from crawlee import ConcurrencySettings
from crawlee.crawlers import PlaywrightCrawler
from crawlee.storage_clients import MemoryStorageClient

start, output, at_once = sys.argv[1], sys.argv[2], int(sys.argv[3])
# These keep Chromium's own services from using the network.
FLAGS = ["--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1", "--disable-gpu"]


async def main(file):
    crawler = PlaywrightCrawler(
        storage_client=MemoryStorageClient(),
        concurrency_settings=ConcurrencySettings(at_once, at_once, desired_concurrency=at_once),
        configure_logging=False,
        max_request_retries=0,
        browser_launch_options={
            "executable_path": shutil.which("chromium"),
            "chromium_sandbox": False,
            "args": FLAGS,
        },
    )

    @crawler.router.default_handler
    async def handle(context):
        await context.page.wait_for_selector(".row")
        file.write(json.dumps({"url": context.request.url, "title": await context.page.title()}) + "\n")
        await context.enqueue_links(strategy="same-origin")

    await crawler.run([start])


with open(output, "w") as items:
    asyncio.run(main(items))
