"""A Scrapy spider with five fields. Both `scrapy runspider` and `crawlery run` take this file as it is."""

import scrapy


class Site(scrapy.Spider):
    name = "five_fields"
    custom_settings = {  # noqa: RUF012
        "CONCURRENT_REQUESTS_PER_DOMAIN": 16,
        "DOWNLOAD_DELAY": 0,
        "LOG_LEVEL": "ERROR",
        "TELNETCONSOLE_ENABLED": False,
    }

    async def start(self):
        yield scrapy.Request(self.url)

    def parse(self, response):
        yield {
            "url": response.url,
            "title": response.css("title::text").get(),
            "heading": response.css(".row h3::text").get(),
            "summary": response.css(".row p::text").get(),
            "first_link": response.css(".row a::attr(href)").get(),
        }
        yield from response.follow_all(css=".row a")
