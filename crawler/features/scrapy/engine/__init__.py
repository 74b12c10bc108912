"""Scrapy's own engine, with our scheduler and download handler. Start reading at crawl.py.

This code runs on the event loop. It relies on private parts of Scrapy, so the extra pins Scrapy's version.
"""
