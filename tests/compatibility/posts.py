"""The Scrapy spider of a stored run. Stored runs hold its hash, so never change it."""

import scrapy


class Shout:
    def process_item(self, item):
        return {"title": item["title"].upper()}


class Posts(scrapy.Spider):
    name = "posts"
    start_urls = ("http://blog.test/0",)
    custom_settings = {"ITEM_PIPELINES": {Shout: 1}, "DOWNLOAD_DELAY": 0}  # noqa: RUF012

    def parse(self, response):
        yield {"title": response.css("title::text").get()}
        yield from response.follow_all(css="a:not([href='/0'])")
