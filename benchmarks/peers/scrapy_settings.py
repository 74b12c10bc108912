"""The settings of a tuned Scrapy: no cookies, and few middlewares. It verifies certificates."""

from scrapy.crawler import CrawlerProcess


def crawl(spider, output, connections, **more_settings):
    settings = {
        "FEEDS": {output: {"format": "jsonlines"}},
        "CONCURRENT_REQUESTS": connections,
        "CONCURRENT_REQUESTS_PER_DOMAIN": connections,
        "COOKIES_ENABLED": False,
        "REFERER_ENABLED": False,
        "METAREFRESH_ENABLED": False,
        "ROBOTSTXT_OBEY": False,
        "DOWNLOAD_VERIFY_CERTIFICATES": True,
        "LOG_LEVEL": "ERROR",
        "TELNETCONSOLE_ENABLED": False,
    }
    process = CrawlerProcess(settings | more_settings)
    process.crawl(spider)
    process.start()
