"""Loads the single pages that `parse`, `learn` and `shell` work on, from a file or the web, with no Redis."""

import logging
import mimetypes
import os
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any
from urllib.parse import quote

from urllib3 import HTTPHeaderDict

from crawler.engine.auto_render.signs import Sign, find_render_sign
from crawler.engine.downloaders import http_downloader
from crawler.engine.one_page import follow_redirects
from crawler.engine.page_hooks import RunParts, assemble
from crawler.engine.redirects import REDIRECT_STATUSES
from crawler.engine.rendering import access_rules
from crawler.errors import CrawleryError, PageError
from crawler.frontier.memory import MemoryFrontier
from crawler.frontier.protocol import Frontier
from crawler.http.cookie_files import CookieFile, read_cookie_file
from crawler.http.downloader import HttpDownloader
from crawler.http.media import media_type
from crawler.http.tls import read_ca_bundle
from crawler.model.download import Downloader, HttpRequest, Response
from crawler.model.rendering import LocalStorage
from crawler.model.request import Changes, Request
from crawler.model.urls import parse_url, with_http
from crawler.options import MB, Options
from crawler.parsing.page import Page
from crawler.reasons import Reason
from crawler.service.plan import check_options
from crawler.spiders.hooks import NO_HOOKS
from crawler.spiders.loading import load_spider, site_spider
from crawler.spiders.seeds.typed_urls import typed_seed
from crawler.spiders.spider import Spider, SpiderOutput

log = logging.getLogger(__name__)

# `parse` and `shell` show a page with an error status instead of failing it.
_SHOWN_STATUSES = tuple(status for status in range(300, 600) if status not in REDIRECT_STATUSES)


class PageFailed(CrawleryError):
    def __init__(self, message: str, cause: PageError) -> None:
        super().__init__(message)
        self.cause = cause


class FetchFailed(PageFailed):
    def __init__(self, url: str, cause: PageError) -> None:
        super().__init__(f"cannot fetch {url}: {cause}", cause)


class PageLoader:
    """A spider that logs in does so once, for all the pages that this loads."""

    def __init__(self, spider: str | Spider | None, given_options: dict[str, Any]) -> None:
        self.spider = load_spider(spider) if isinstance(spider, str) else spider or site_spider()
        self.options = options = check_options(self.spider, given_options)
        self._given = read_cookie_file(options.cookies) if options.cookies else CookieFile()
        # No link is followed, so the scope plays no part. A login still fails on an error status.
        run = RunParts(self.spider, replace(options, retries=0), lambda _: True, cookies=self._given.cookies)
        self._features = assemble(run)

    def is_file(self, source: str) -> bool:
        """Whether this names a saved page, and not a URL."""
        looks_like_path = source.startswith((".", "/")) or (
            "/" not in source and source.endswith((".html", ".htm"))
        )
        return "://" not in source and (looks_like_path or os.path.isfile(source))

    def load(self, source: str, saved_page_url: str | None = None, settings: Changes | None = None) -> Page:
        if self.is_file(source):
            path = Path(source)
            url = saved_page_url or f"http://localhost/{quote(bytes(Path(path.name)))}"
            return self._read(path, parse_url(url))
        page = self.fetch(typed_seed(source).replace(**settings or {}))
        log.info("%s: status %d, %s, %s bytes", page.url, page.status, page.media_type, f"{len(page.body):,}")
        return page

    def fetch(self, seed: Request) -> Page:
        page = self._fetch(seed)
        return self.rendered_if_needed(seed, page) or page

    def rendered_if_needed(
        self, seed: Request, page: Page, output: SpiderOutput | None = None
    ) -> Page | None:
        """Under `--render auto`, the same page from a browser, if it or its `output` shows a need of one."""
        is_open = self.options.renders_when_needed and seed.render is None and not page.is_rendered
        sign = find_render_sign(page, output) if is_open and page.status < 300 else None
        return self._render(seed, page, sign) if sign else None

    def _render(self, seed: Request, plain: Page, sign: Sign) -> Page | None:
        return self._fetch(seed.replace(render=True))

    @contextmanager
    def _downloader(self, frontier: Frontier, options: Options, seed: Request) -> Iterator[Downloader]:
        ca_pem = read_ca_bundle(options.ca_bundle) if options.ca_bundle else None
        with closing(http_downloader(options, ca_pem)) as http:
            yield _HttpOrBrowser(http, frontier, options, self._given.local_storage)

    def _fetch(self, seed: Request) -> Page:
        """Follows redirects with a crawl's cookies, guards and limits, but without retries or robots.txt."""
        options, hooks = replace(self.options, retries=0, parse_status=_SHOWN_STATUSES), self.spider.hooks
        memory = MemoryFrontier([seed], options, self._given.cookies)
        with self._downloader(memory, options, seed) as downloader:
            outcome, page = follow_redirects(
                memory.tasks(), memory, downloader, hooks, options, self._features
            )
        if outcome.record.reason == Reason.NO_HTTPS:
            # As a seed of its own, the http:// URL gets the credentials that were given for this page.
            return self._fetch(seed.replace(url=with_http(seed.routed(True).url), scheme_was_guessed=False))
        if page is None:
            raise FetchFailed(seed.url, outcome.error or PageError(outcome.record.reason or ""))
        if outcome.record.detail:
            log.info("%s: %s", page.url, outcome.record.detail)
        return page

    def _read(self, path: Path, url: str) -> Page:
        """A saved page, as if `url` had served it."""
        options = self.options
        memory = MemoryFrontier([Request(url)], options)
        outcome, page = follow_redirects(memory.tasks(), memory, _File(path, options), NO_HOOKS, options)
        if page is None:
            raise CrawleryError(f"cannot read {path}: {outcome.error}")
        return page


@dataclass(frozen=True)
class _HttpOrBrowser:
    http: HttpDownloader
    frontier: Frontier
    options: Options
    local_storage: LocalStorage

    def fetch(self, request: HttpRequest) -> Response:
        if not request.render:
            return self.http.fetch(request)
        # Loading asyncio and psutil would slow down every other use of these commands.
        from crawler.browser.browser import Browser

        request = replace(request, local_storage=self.local_storage)
        rules = access_rules(self.frontier, self.options, request)
        with closing(Browser()) as browser:
            return browser.downloader(self.http, self.options, rules).fetch(request)


@dataclass(frozen=True)
class _File:
    """A downloader that answers with a file."""

    path: Path
    options: Options

    def fetch(self, request: HttpRequest) -> Response:
        path, limit = self.path, self.options.max_body_mb
        try:
            if path.stat().st_size > limit * MB:
                raise CrawleryError(f"{path} is larger than {limit:g} MB; raise --max-body-mb")
            body = path.read_bytes()
        except OSError as error:
            raise CrawleryError(f"cannot read {path}: {error.strerror}") from None
        # People save pages under any name, so a file of an uncertain type is taken for HTML.
        kind = mimetypes.guess_type(path)[0] or media_type(None, body)
        if kind == "text/plain" or path.suffix in (".php", ".asp", ".aspx", ".jsp"):
            kind = "text/html"
        return Response(request.url, 200, HTTPHeaderDict({"Content-Type": kind}), body, kind)
