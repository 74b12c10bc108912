"""Running Scrapy spiders unchanged. Crawlery takes the place of Scrapy's scheduler and download handlers.

Scrapy's own classes do the rest: its requests and responses, its middlewares, signals and item pipelines.
"""
