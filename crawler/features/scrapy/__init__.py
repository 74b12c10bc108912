"""Running Scrapy spiders unchanged, on Scrapy's own engine.

The core finds this package through adapter.py. Its parts are:

    spider.py   the spider as Crawlery sees it; loading.py, projects.py and settings.py prepare it
    engine/     Scrapy's engine, with our scheduler and download handler in place of its own
    worker/     the process that runs that engine for a run: its tasks, its fetches, and its replay
    offline.py  the same engine over stored responses, for `reparse` and `parse`
"""
