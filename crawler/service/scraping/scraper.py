"""What all of a server's single pages share: connections, a browser, robots.txt files and the cache."""

import threading
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextvars import copy_context

from cachetools import TTLCache

from crawler.browser.browser import Browser
from crawler.engine.auto_render.memory import RenderMemory
from crawler.engine.downloaders import http_downloader
from crawler.errors import PageError
from crawler.features.archive.page_cache import PageCache
from crawler.frontier.redis.connection import RedisConnection
from crawler.http.downloader import HttpDownloader
from crawler.http.tls import read_ca_bundle
from crawler.model.download import Response
from crawler.options import Options
from crawler.reasons import Reason
from crawler.service.scraping.host_turns import HostTurns
from crawler.service.scraping.robots_files import RobotsFiles
from crawler.store.store import Store

# The browser keeps scripts, and which URLs are broken, for as long as their downloader lives.
_DOWNLOADER_SECONDS, _MAX_DOWNLOADERS = 600, 16


class Scraper:
    """Any number of threads may use it, each through a `PoliteLoader`. `options` are the server's own."""

    def __init__(
        self, redis: RedisConnection, store: Store, options: Options, pages_rendered_at_once: int
    ) -> None:
        self.turns, self.robots = HostTurns(redis), RobotsFiles(redis)
        self.cache = PageCache(store, allow_private=options.allow_private)
        self.render_memory = RenderMemory(redis)
        self._ca_pem = read_ca_bundle(options.ca_bundle) if options.ca_bundle else None
        self._downloaders: TTLCache[object, HttpDownloader] = TTLCache(_MAX_DOWNLOADERS, _DOWNLOADER_SECONDS)
        self._lock = threading.Lock()
        self._browser, self._renderers = Browser(), ThreadPoolExecutor(pages_rendered_at_once)

    def close(self) -> None:
        self._renderers.shutdown(wait=False, cancel_futures=True)
        self._browser.close()

    def own_downloader(self, options: Options) -> HttpDownloader:
        """For a call that has secrets, since a downloader remembers logins and what a browser has loaded."""
        return http_downloader(options, self._ca_pem)

    def shared_downloader(self, options: Options) -> HttpDownloader:
        # Of the options that a downloader reads, these are the ones that can differ from call to call.
        key = options.agent, options.no_verify, options.http2, options.proxy, options.max_body_mb
        with self._lock:
            if not (downloader := self._downloaders.get(key)):
                downloader = self._downloaders[key] = self.own_downloader(options)
            return downloader

    def in_browser(self, render: Callable[[Browser], Response], seconds: float) -> Response:
        """A page that is not done in time keeps its place in the browser until its own limits end it."""
        future = self._renderers.submit(copy_context().run, render, self._browser)
        try:
            return future.result(seconds)
        except TimeoutError:
            problem = "the browser was busy with other pages" if future.cancel() else "it was still rendering"
            raise PageError(Reason.TIMEOUT, problem) from None
