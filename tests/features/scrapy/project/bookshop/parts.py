"""Items, middlewares and pipelines."""

import json
from dataclasses import dataclass
from pathlib import Path

import scrapy
from itemloaders.processors import MapCompose, TakeFirst
from scrapy.exceptions import DropItem, IgnoreRequest
from scrapy.http import TextResponse


class Book(scrapy.Item):
    title = scrapy.Field(input_processor=MapCompose(str.upper), output_processor=TakeFirst())
    price = scrapy.Field(serializer=lambda price: f"{price} EUR")
    file_urls = scrapy.Field()
    files = scrapy.Field()


@dataclass
class Shelf:
    name: str
    rows: tuple


class Signer:
    def process_request(self, request):
        request.headers["X-Signature"] = request.url[-4:]
        request.meta["signed"] = True
        if request.url.endswith("/ignored"):
            raise IgnoreRequest
        if request.url.endswith("/made-up"):
            return TextResponse(request.url, body=b'{"made": "up"}')
        return None

    def process_response(self, request, response):
        if response.status == 418:
            return request.replace(url=response.urljoin("/echo?after=teapot"))
        return response.replace(body=response.body.replace(b"Tpyo", b"Typo"))


class Labeller:
    def __init__(self, label):
        self.label = label

    @classmethod
    def from_crawler(cls, crawler):
        return cls(crawler.settings["BOT_NAME"])

    async def process_spider_output(self, response, result):
        async for value in result:
            yield value | {"label": self.label} if isinstance(value, dict) else value

    def process_spider_exception(self, response, exception):
        return [{"recovered": str(exception)}] if isinstance(exception, KeyError) else None


class OneOfEachTitle:
    def __init__(self):
        self.titles = set()

    def process_item(self, item):
        if isinstance(item, Book):
            if item["title"] in self.titles:
                raise DropItem("seen")
            self.titles.add(item["title"])
            item["price"] *= 2
        return item


class Counter:
    def open_spider(self, spider):
        self.count = 0

    async def process_item(self, item, spider):
        self.count += 1
        return item

    def close_spider(self, spider):
        with Path("count.json").open("a") as file:
            json.dump(self.count, file)
