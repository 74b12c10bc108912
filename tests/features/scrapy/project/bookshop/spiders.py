import asyncio
import json
from datetime import date
from decimal import Decimal
from pathlib import Path
from typing import ClassVar

import scrapy
from scrapy import signals
from scrapy.downloadermiddlewares.retry import get_retry_request
from scrapy.exceptions import CloseSpider
from scrapy.http import FormRequest, JsonRequest
from scrapy.linkextractors import LinkExtractor
from scrapy.loader import ItemLoader
from scrapy.spiders import CrawlSpider, CSVFeedSpider, Rule, SitemapSpider, XMLFeedSpider

from bookshop.parts import Book, Shelf


class Tour(scrapy.Spider):
    """It uses much of Scrapy, and keeps no state."""

    name = "tour"
    allowed_domains = ("127.0.0.1",)
    handle_httpstatus_list = (410,)
    custom_settings: ClassVar = {
        "BOT_NAME": "tour",
        "DOWNLOADER_MIDDLEWARES": {"bookshop.parts.Signer": 543},
        "SPIDER_MIDDLEWARES": {"bookshop.parts.Labeller": 543},
        "ITEM_PIPELINES": {
            "bookshop.parts.OneOfEachTitle": 1,
            "scrapy.pipelines.files.FilesPipeline": 2,
            "bookshop.parts.Counter": 3,
        },
        "FILES_STORE": "downloads",
    }

    @classmethod
    def from_crawler(cls, crawler, **arguments):
        spider = super().from_crawler(crawler, **arguments)
        crawler.signals.connect(spider.write_stats, signals.spider_closed)
        return spider

    def write_stats(self, reason):
        stats = self.crawler.stats
        counts = [stats.get_value(name) for name in ("books", "item_scraped_count", "item_dropped_count")]
        Path("stats.json").write_text(json.dumps([reason, *counts]))

    async def start(self):
        yield {"from": "start"}
        yield scrapy.Request(f"{self.site}/list/0")
        yield scrapy.Request(f"{self.site}/login", self.log_in)
        for path in (
            "/gone",
            "/missing",
            "/flaky",
            "/down",
            "/teapot",
            "/ignored",
            "/made-up",
            "/moved",
            "/refresh",
        ):
            yield scrapy.Request(self.site + path, self.report, errback=self.failed)
        for _ in range(2):
            yield JsonRequest(f"{self.site}/echo", data={"a": 1}, callback=self.report, dont_filter=True)
        for jar in ("a", "b"):
            yield scrapy.Request(
                f"{self.site}/set?{jar}", self.in_jar, meta={"cookiejar": jar}, cookies={"own": jar}
            )
        yield scrapy.Request(f"{self.site}/echo?busy", self.ask_again)
        yield scrapy.Request(f"{self.site}/echo?broken", self.break_halfway)
        yield scrapy.Request("data:,hello", self.report)

    def parse(self, response):
        values = (date(2031, 3, 1), Decimal("1.50"), {1, 2}, b"\xff", {(1, 2): Shelf("top", (1,))})
        for link in response.xpath("//a[@class='book']"):
            book = Book(price=Decimal("4.10"))
            yield response.follow(link, self.parse_book, meta={"book": book}, cb_kwargs={"values": values})
        yield from response.follow_all(css="a.other")

    async def parse_book(self, response, values):
        await asyncio.sleep(0.001)
        self.crawler.stats.inc_value("books")
        loader = ItemLoader(Book(), response=response)
        loader.add_css("title", "h1::text")
        book = response.meta["book"]
        book["title"], book["file_urls"] = loader.load_item()["title"], [response.urljoin("/cover.txt")]
        yield book
        yield {"url": response.url, "values": repr(values), "when": values[0], "shelf": values[4][1, 2]}

    def log_in(self, response):
        yield FormRequest.from_response(response, formdata={"user": "ann"}, callback=self.report)

    def in_jar(self, response):
        yield response.follow(
            "/echo", self.report, meta={"cookiejar": response.meta["cookiejar"]}, dont_filter=True
        )

    def ask_again(self, response):
        yield get_retry_request(response.request, spider=self) or {"tries": response.meta["retry_times"]}

    def break_halfway(self, response):
        yield {"before": "the error"}
        raise KeyError("halfway")

    def report(self, response):
        meta = {name: response.meta.get(name) for name in ("signed", "redirect_urls", "depth")}
        yield {"url": response.url, "status": response.status, "text": response.text, **meta}

    def failed(self, failure):
        status = getattr(getattr(failure.value, "response", None), "status", None)
        yield {"failed": failure.request.url, "error": failure.type.__name__, "status": status}


class Rules(CrawlSpider):
    name = "rules"
    allowed_domains = ("127.0.0.1",)
    rules = (Rule(LinkExtractor("/list/")), Rule(LinkExtractor("/book/"), "parse_book"))

    def __init__(self, site):
        super().__init__(start_urls=[f"{site}/list/0"])

    def parse_book(self, response):
        return {"title": response.css("h1::text").get(), "url": response.url}


class Sitemap(SitemapSpider):
    name = "sitemap"

    def __init__(self, site):
        super().__init__(sitemap_urls=[f"{site}/robots.txt"])

    def parse(self, response):
        return [Shelf(response.css("h1::text").get(), ())]


class Xml(XMLFeedSpider):
    name = "xml"

    def __init__(self, site):
        super().__init__(start_urls=[f"{site}/feed.xml"])

    def parse_node(self, response, node):
        return {"title": node.xpath("title/text()").get()}


class Csv(CSVFeedSpider):
    name = "csv"

    def __init__(self, site):
        super().__init__(start_urls=[f"{site}/feed.csv"])

    def parse_row(self, response, row):
        return row


class Stateful(scrapy.Spider):
    name = "stateful"

    async def start(self):
        self.titles = set()
        yield scrapy.Request(f"{self.site}/list/0")

    def parse(self, response):
        yield from response.follow_all(
            css="a.book", callback=lambda page: self.parse_book(page, "by a lambda")
        )
        yield from response.follow_all(css="a.other[href^='/']")

    def parse_book(self, response, how):
        if (title := response.css("h1::text").get()) not in self.titles:
            self.titles.add(title)
            yield {"title": title, "how": how}

    def closed(self, reason):
        Path("stats.json").write_text(json.dumps([reason, len(self.titles)]))


class Closing(scrapy.Spider):
    name = "closing"

    async def start(self):
        yield scrapy.Request(f"{self.site}/list/0")

    def parse(self, response):
        yield {"url": response.url}
        if response.url.endswith("/1"):
            yield response.follow("/never", callback=self.ignore)
            raise CloseSpider("enough")
        yield response.follow("/list/1")

    def ignore(self, response):
        pass

    def closed(self, reason):
        Path("stats.json").write_text(json.dumps(reason))
