"""One spider file under Scrapy and under Crawlery, on the same site, and what each run leaves behind."""

import json
import sqlite3
import sys
from contextlib import closing
from dataclasses import dataclass
from textwrap import dedent

from tests.support.commands import Shell
from tests.support.server import html, links

# Every spider file begins with this. `Base` gets the site's address as the argument `site`.
PRELUDE = """
import asyncio, json, os, sqlite3, time
from pathlib import Path

import scrapy
from scrapy import Request, signals
from scrapy.exceptions import CloseSpider, DontCloseSpider, DropItem, StopDownload

def report(name, value):
    Path(f"{name}.out").write_text(json.dumps(value, sort_keys=True))

class Database:
    def open_spider(self):
        self.connection = sqlite3.connect("items.db", timeout=self.timeout, isolation_level=None)
        self.connection.execute("create table if not exists items (n)")

    timeout = 5

    def process_item(self, item):
        self.connection.execute("insert into items values (?)", [item["n"]])
        return item

class Lines:
    mode = "w"

    def open_spider(self):
        self.file = open(f"{type(self).__name__}.out", self.mode)

    def process_item(self, item):
        print(item["n"], file=self.file, flush=True)
        return item

class AddedLines(Lines):
    mode = "a"

class Base(scrapy.Spider):
    uses = {}

    @classmethod
    def update_settings(cls, settings):
        quiet = {"TELNETCONSOLE_ENABLED": False, "REMOTE_CONTROL_ENABLED": False, "DOWNLOAD_DELAY": 0}
        settings.setdict(quiet | cls.uses, "spider")

    async def start(self):
        yield Request(f"{self.site}/1")

    def parse(self, response):
        yield from ({"n": int(text)} for text in response.css("li::text").getall())
        yield from response.follow_all(css="a")

    def stats(self, *prefixes):
        return {key: n for key, n in self.crawler.stats.get_stats().items() if key.startswith(prefixes)}
"""


def numbered_pages(count, items_each=3):
    """The pages /1 to /COUNT. Each lists some numbers, and links to the next."""

    def page(number):
        listed = "".join(f"<li>{number * 100 + n}</li>" for n in range(items_each))
        return html("list", listed + (links(f"/{number + 1}") if number < count else ""))

    return {f"/{number}": page(number) for number in range(1, count + 1)}


def indexed_pages(numbers):
    """The page /1, which links to a page for each of the numbers."""
    pages = {f"/p{position}": html("page", f"<li>{n}</li>") for position, n in enumerate(numbers)}
    return pages | {"/1": html("index", links(*pages))}


@dataclass
class Results:
    items: list
    # The sorted lines of each *.out file, the files that were downloaded, and the rows of items.db.
    files: dict

    @classmethod
    def of(cls, folder, items):
        files = {file.name: sorted(file.read_text().splitlines()) for file in folder.glob("*.out")}
        files |= {file.name: file.read_bytes() for file in folder.glob("downloads/*/*")}
        if (folder / "items.db").exists():
            with closing(sqlite3.connect(folder / "items.db")) as database:
                files["items.db"] = sorted(n for (n,) in database.execute("select n from items"))
        return cls(sorted(items, key=lambda item: json.dumps(item, sort_keys=True)), files)

    def reported(self, name):
        return json.loads(self.files[f"{name}.out"][0])


class Comparison:
    """`routes` is a function, since each run gets a site that has not been asked anything yet."""

    def __init__(self, shell, serve, source, routes):
        self.shell, self._routes, self.site = shell, routes, serve(routes())
        self._source = PRELUDE + dedent(source)
        self.arguments = [shell.write("spider.py", self._source), "--arg", f"site={self.site.origin}"]
        self.arguments += ["--name", "test", "--retry-delay", 0]

    def under_scrapy(self):
        with Shell(self.shell.folder.with_name("scrapy")) as shell:
            command = ["runspider", shell.write("spider.py", self._source), "-a", f"site={self.site.origin}"]
            # With -O, Scrapy would leave out the spider's own FEEDS.
            feed = [] if "FEEDS" in self._source else ["-O", "items.jsonl"]
            shell.start("-m", "scrapy", *command, *feed, program=sys.executable).finish()
            results = Results.of(shell.folder, shell.read_items("items.jsonl"))
        self.scrapys_hits, self.site.hits, self.site.routes = self.site.hits, [], self._routes()
        return results

    def under_crawlery(self, *flags, code=0):
        self.done = self.shell.run("run", *self.arguments, "-o", "exported.jsonl", *flags, code=code)
        assert "has stalled" not in self.done.stderr
        return Results.of(self.shell.folder, self.shell.read_items("exported.jsonl"))

    def stored(self):
        return Results.of(self.shell.folder, self.shell.items("test"))

    def failures(self):
        failed = [record for record in self.shell.records("test") if record["outcome"] == "failed"]
        return {record["url"].removeprefix(self.site.origin): record for record in failed}

    def equal_results(self, *flags, code=0):
        expected = self.under_scrapy()
        results = self.under_crawlery(*flags, code=code)
        assert results == expected, f"{results}\nis not\n{expected}\n{self.done.stderr}"
        return expected

    def assert_equal_hits(self):
        """The site must have got the same requests, header for header, in any order."""

        def shown(hits):
            return sorted((hit.method, hit.target, hit.body, sorted(hit.headers.items())) for hit in hits)

        ours, theirs = shown(self.site.hits), shown(self.scrapys_hits)
        assert ours == theirs, f"{ours}\nis not\n{theirs}"
