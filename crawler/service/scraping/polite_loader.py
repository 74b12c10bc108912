"""The pages of one call. Unlike a command's, they obey robots.txt and their hosts' rates."""

import time
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager, nullcontext
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

from crawler.browser.browser import Browser
from crawler.engine.auto_render.signs import Sign
from crawler.engine.rendering import access_rules
from crawler.errors import PageError
from crawler.frontier.protocol import Frontier
from crawler.http.downloader import HttpDownloader
from crawler.model.download import Downloader, HttpRequest, Response, Skipped
from crawler.model.memory_budget import PageMemory
from crawler.model.request import Request
from crawler.model.urls import host_of, origin_of
from crawler.options import Options
from crawler.parsing.page import Page
from crawler.parsing.robots_txt import MAX_BYTES, Robots
from crawler.reasons import Reason
from crawler.service.scraping.scraper import Scraper
from crawler.service.single_page import PageLoader
from crawler.spiders.spider import Spider, SpiderOutput

# A site that has no https may not answer on that port at all, and time must be left to try http.
_HTTPS_TRIAL_SECONDS = 5


@dataclass(frozen=True)
class FetchLimits:
    # For all of the call's pages together.
    seconds: float = 60
    # The age in seconds of the oldest cached copy that will do, and whether fetched pages are cached.
    max_age: float = 0
    stores: bool = False


class PoliteLoader(PageLoader):
    def __init__(
        self, scraper: Scraper, spider: Spider | None, given_options: dict[str, Any], limits: FetchLimits
    ) -> None:
        super().__init__(spider, given_options)
        self._scraper, self._limits = scraper, limits
        self._deadline = time.monotonic() + limits.seconds
        # When the last response was fetched, if it came from the cache.
        self.cached_at: float | None = None

    @property
    def seconds_left(self) -> float:
        return max(0, self._deadline - time.monotonic())

    def is_file(self, source: str) -> bool:
        return False

    def robots_of(self, url: str, seconds: float | None = None) -> Robots:
        def download(file_url: str) -> Response:
            request = HttpRequest(
                file_url, allow_private=self.options.allow_private, truncate_at=MAX_BYTES + 1, timeout=seconds
            )
            return self._send(self._scraper.shared_downloader(self.options), request, crawl_delay=0)

        return self._scraper.robots.rules_of(
            origin_of(url), self.options.user_agent, download, self._deadline
        )

    def _render(self, seed: Request, plain: Page, sign: Sign) -> Page | None:
        memory = self._scraper.render_memory
        # One page's missing values say nothing of what another caller's spider looks for.
        if sign.is_shell and not memory.is_worth_rendering(plain.url, sign):
            return None
        rendered = super()._render(seed, plain, sign)
        if sign.is_shell and not self.cached_at:
            memory.note_rendered(plain.url, sign, has_changed=sign.is_changed_in(rendered, SpiderOutput()))
        return rendered

    @contextmanager
    def _downloader(self, frontier: Frontier, options: Options, seed: Request) -> Iterator[Downloader]:
        is_anonymous = not (options.header or options.auth or options.login or seed.credentials or seed.act)
        scraper = self._scraper
        with (
            PageMemory(),
            nullcontext(scraper.shared_downloader(options))
            if is_anonymous
            else closing(scraper.own_downloader(options)) as http,
        ):
            yield _Downloader(partial(self._answer, http, frontier, options))

    def _answer(
        self, http: HttpDownloader, frontier: Frontier, options: Options, request: HttpRequest
    ) -> Response:
        is_guessed = bool(request.source and request.source.scheme_was_guessed)
        robots = self._rules_for(request.url, _HTTPS_TRIAL_SECONDS if is_guessed else None)
        cache = self._scraper.cache
        if robots.forbidding_rule(request.url):
            raise Skipped(Reason.ROBOTS, "the site's robots.txt forbids it")
        response, self.cached_at = cache.find(request, self._limits.max_age) or (None, None)
        if response:
            return response
        if request.render:
            render = partial(self._render_in, http, frontier, options, request, robots.delay)
            response = self._scraper.in_browser(render, self.seconds_left)
        else:
            response = self._send(http, request, robots.delay)
        if self._limits.stores:
            cache.keep(request, response)
        return response

    def _rules_for(self, url: str, seconds: float | None = None) -> Robots:
        return Robots() if self.options.ignore_robots else self.robots_of(url, seconds)

    def _send(self, http: HttpDownloader, request: HttpRequest, crawl_delay: float) -> Response:
        def send() -> Response:
            return http.fetch(
                request, min(request.timeout or self.options.timeout, max(self.seconds_left, 0.001))
            )

        return self._when_due(request.url, crawl_delay, self.seconds_left, send)

    def _when_due(
        self, url: str, crawl_delay: float, seconds: float, send: Callable[[], Response]
    ) -> Response:
        deadline = min(self._deadline, time.monotonic() + seconds)
        if time.monotonic() >= self._deadline:
            raise PageError(Reason.TIMEOUT, f"the call has used up its {self._limits.seconds:g} s")
        with self._scraper.turns.turn(host_of(url), self.options, crawl_delay, deadline) as end_turn:
            end_turn(response := send())
        return response

    def _render_in(
        self,
        http: HttpDownloader,
        frontier: Frontier,
        options: Options,
        request: HttpRequest,
        crawl_delay: float,
        browser: Browser,
    ) -> Response:
        with self._scraper.turns.turn(host_of(request.url), options, crawl_delay, self._deadline) as end_turn:
            rules = replace(
                access_rules(frontier, options, request),
                # The page's own connection is given back first, or what it loads might wait for it for ever.
                on_document=lambda _, document: end_turn(document),
                may_fetch=lambda url: not self._rules_for(url).forbidding_rule(url),
                when_due=lambda url, *rest: self._when_due(url, self._rules_for(url).delay, *rest),
            )
            # A page that never settles is taken as it is after one and a half times its timeout.
            timeout = min(options.timeout, max(self.seconds_left / 2, 0.001))
            request = replace(request, timeout=timeout)
            return browser.downloader(http, replace(options, timeout=timeout), rules).fetch(request)


@dataclass(frozen=True)
class _Downloader:
    answer: Callable[[HttpRequest], Response]

    def fetch(self, request: HttpRequest) -> Response:
        return self.answer(request)
