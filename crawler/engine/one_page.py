"""Getting one page with no Redis, for `crawlery parse` and `crawlery shell`."""

import mimetypes
from contextlib import ExitStack, closing
from dataclasses import dataclass, replace
from pathlib import Path

from urllib3 import HTTPHeaderDict

from crawler.engine.pipeline import process_all
from crawler.engine.redirects import REDIRECT_STATUSES
from crawler.engine.rendering import access_rules
from crawler.errors import CrawleryError
from crawler.frontier.memory import MemoryFrontier
from crawler.frontier.protocol import Outcome
from crawler.http.cookies import read_cookie_file
from crawler.http.downloader import HttpDownloader
from crawler.http.media import media_type
from crawler.http.tls import read_ca_bundle
from crawler.model.download import Downloader, HttpRequest, Response
from crawler.model.request import Request
from crawler.model.urls import with_http
from crawler.options import MB, Options
from crawler.parsing.page import Page
from crawler.reasons import Reason
from crawler.spiders.spider import Spider, SpiderOutput, SpiderSource

# `parse` and `shell` show a page with an error status instead of failing it.
_SHOWN_STATUSES = tuple(status for status in range(300, 600) if status not in REDIRECT_STATUSES)


def fetch_page(seed: Request, options: Options) -> Page:
    """Follows redirects with a crawl's cookies, guards and limits, but without retries or robots.txt."""
    options = replace(options, retries=0, parse_status=_SHOWN_STATUSES)
    frontier = MemoryFrontier([seed], options, read_cookie_file(options.cookies) if options.cookies else ())
    with ExitStack() as resources:
        ca_pem = read_ca_bundle(options.ca_bundle) if options.ca_bundle else None
        http = resources.enter_context(closing(HttpDownloader(options, ca_pem)))
        downloader: Downloader = http
        if options.render:
            # Loading asyncio and psutil would slow down every other use of these commands.
            from crawler.browser.browser import Browser

            browser = resources.enter_context(closing(Browser()))
            downloader = browser.downloader(http, options, access_rules(frontier, options))
        outcome, page = _follow_redirects(frontier, downloader, options)
    if outcome.record.reason == Reason.NO_HTTPS:
        # As a seed of its own, the http:// URL gets the credentials that were given for this page.
        return fetch_page(seed.replace(url=with_http(seed.url), scheme_was_guessed=False), options)
    if page is None:
        raise CrawleryError(f"cannot fetch {seed.url}: {outcome.error}")
    return page


def read_page(path: Path, url: str, options: Options) -> Page:
    """A saved page, as if `url` had served it."""
    outcome, page = _follow_redirects(MemoryFrontier([Request(url)], options), _File(path, options), options)
    if page is None:
        raise CrawleryError(f"cannot read {path}: {outcome.error}")
    return page


def _follow_redirects(
    frontier: MemoryFrontier, downloader: Downloader, options: Options
) -> tuple[Outcome, Page | None]:
    spider = _PageKeeper(SpiderSource("site"))
    outcomes = process_all(frontier, downloader, spider, options)
    return next(outcome for outcome in outcomes if outcome.record.reason != Reason.REDIRECT), spider.page


class _PageKeeper(Spider):
    """Keeps the page that it is given, of whatever type, for the command to show or to pass to a parser."""

    seed_sitemap_kinds = ()
    page: Page | None = None

    def parse(self, request: Request, page: Page) -> SpiderOutput:
        # The inherited method would also parse the HTML, to look for nofollow and noindex.
        return self._parse(request, page)

    def _parse(self, request: Request, page: Page) -> SpiderOutput:
        self.page = page
        return SpiderOutput()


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
