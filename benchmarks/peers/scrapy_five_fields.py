"""The spider of five_fields.py in Scrapy, with the settings of the tuned one.

usage: scrapy_five_fields.py URL OUTPUT CONNECTIONS
"""

import sys

import scrapy
from scrapy_settings import crawl

start, output, connections = sys.argv[1:]


class Site(scrapy.Spider):
    name = "five_fields"

    async def start(self):
        yield scrapy.Request(start)

    def parse(self, response):
        yield {
            "url": response.url,
            "title": response.css("title::text").get(),
            "heading": response.css(".row h3::text").get(),
            "summary": response.css(".row p::text").get(),
            "first_link": response.css(".row a::attr(href)").get(),
        }
        yield from response.follow_all(css=".row a")


crawl(Site, output, int(connections))
