"""Downloading over HTTP, within the crawl's limits and guards."""
