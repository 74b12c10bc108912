"""The ceiling for one process: aiohttp and Lexbor, with no retries, no politeness and nothing kept.

usage: bare_asyncio.py URL OUTPUT CONNECTIONS
"""

import asyncio
import json
import sys
from contextlib import suppress

import aiohttp
from ada_url import join_url
from selectolax.lexbor import LexborHTMLParser

start, output, connections = sys.argv[1:]
root = "/".join(start.split("/")[:3]) + "/"
seen = {start}


async def work(session, queue, file):
    while True:
        url = await queue.get()
        async with session.get(url) as response:
            body = await response.read()
        if response.status == 200 and response.content_type == "text/html":
            tree = LexborHTMLParser(body)
            file.write(json.dumps({"url": url, "title": tree.css_first("title").text()}) + "\n")
            for href in {(a.attrs["href"] or "").partition("#")[0] for a in tree.css("a[href]")}:
                with suppress(ValueError):
                    if (link := join_url(url, href)) not in seen and link.startswith(root):
                        seen.add(link)
                        queue.put_nowait(link)
        queue.task_done()


async def main(file):
    queue = asyncio.Queue()
    queue.put_nowait(start)
    async with aiohttp.ClientSession() as session, asyncio.TaskGroup() as group:
        workers = [group.create_task(work(session, queue, file)) for _ in range(int(connections))]
        await queue.join()
        for worker in workers:
            worker.cancel()


with open(output, "w") as items:
    asyncio.run(main(items))
