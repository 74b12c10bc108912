"""Sending a Scrapy request with Crawlery's downloader. This blocks, so it never runs on the event loop."""

import os
import time
from base64 import b64decode
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from urllib.parse import quote_from_bytes

import scrapy
from scrapy.robotstxt import RobotParser

from crawler.engine.extra_requests import send_on_loan
from crawler.engine.loaded_crawl import LoadedCrawl
from crawler.engine.page_hooks import PageWork
from crawler.engine.rendering import access_rules
from crawler.engine.request_headers import headers_for
from crawler.errors import LocalFault, PageError
from crawler.features.archive.page_hooks import ArchiveHooks
from crawler.features.scrapy.engine.answers import Answer
from crawler.features.scrapy.engine.crawl import Crawl
from crawler.features.scrapy.engine.rendering import for_browser, page_methods
from crawler.features.scrapy.engine.visit import Visit
from crawler.features.scrapy.settings import is_given, wants_browser
from crawler.features.scrapy.worker.run_member import RunMember
from crawler.frontier.protocol import Access, Claim
from crawler.frontier.redis.frontier import RedisFrontier
from crawler.frontier.redis.layout import Key
from crawler.frontier.redis.runs import Run
from crawler.http.addresses import is_plainly_private
from crawler.http.cookies import cookie_site
from crawler.http.given_cookies import overridden
from crawler.model.cookie import Cookie
from crawler.model.download import Download, Downloader, HttpRequest, Response
from crawler.model.queued_request import PageTask
from crawler.model.urls import host_of, resolve
from crawler.options import DECLARED, MB
from crawler.spiders.spider import Spider

_LOCAL_FAULT_SECONDS = 1
_LARGEST_BODY = int(DECLARED["max_body_mb"].most * MB)


class Network:
    def __init__(self, member: RunMember, spider: Spider, crawl: Crawl) -> None:
        self._engine, self._membership = member.engine, member.membership
        self._spider, self._crawl = spider, crawl
        self.use_options_of(member.run)
        # By host, in seconds. Scrapy ignores Crawl-delay, but it changes no item.
        self.crawl_delays: dict[str, float] = {}
        crawl.crawler.signals.connect(self._note_crawl_delay, scrapy.signals.robots_parsed)

    def use_options_of(self, run: Run) -> None:
        redis, worker = self._engine.redis, self._engine.worker
        self.loaded = LoadedCrawl(redis, worker, run, self._spider, self._engine.store_urls)
        # Scrapy's own middleware reads robots.txt, so this is the frontier without that.
        self.frontier = RedisFrontier(redis, run, worker)

    def _note_crawl_delay(self, robotparser: RobotParser, request: scrapy.Request) -> None:
        settings = self._crawl.crawler.settings
        agent = (
            settings["ROBOTSTXT_USER_AGENT"] or request.headers.get("User-Agent") or settings["USER_AGENT"]
        )
        if url := resolve(request.url):
            self.crawl_delays[host_of(url)] = robotparser.crawl_delay(agent or "*") or 0

    def close(self) -> None:
        self.loaded.http.close()

    def is_rendered(self, visit: Visit, request: scrapy.Request) -> bool:
        renders_all = self.loaded.options.renders and visit.kind == "page"
        return renders_all or wants_browser(request, self._crawl.given_settings)

    def downloader_for(self, task: PageTask) -> Downloader:
        """With --archive, it asks whether a page has changed since the run before."""
        loaded = self.loaded
        if not loaded.options.archive:
            return loaded.http
        return ArchiveHooks(loaded).wrap_downloader(PageWork(task, loaded.frontier, loaded.http), loaded.http)

    def fetch_claimed(self, request: scrapy.Request, claim: Claim, downloader: Downloader) -> Answer:
        """Fetch a page whose task has had its host's turn."""
        outgoing = self._outgoing(request, claim.access, claim.jar)
        return self._answer(partial(downloader.fetch, outgoing), claim.started_at)

    def fetch_when_due(self, visit: Visit, request: scrapy.Request) -> Answer:
        """Fetch on a borrowed connection, after waiting for as long as the host takes to be due."""
        url, loaded = resolve(request.url) or "", self.loaded
        access, jar = loaded.frontier.access(url), self._given_cookies(url)
        if visit.queued.role == "seed" and host_of(url) == host_of(visit.queued.url):
            access = Access(is_plainly_private(host_of(url)), access.credentials or "")
        if is_rendered := self.is_rendered(visit, request):
            jar += self._crawl.downloads.browser_contexts.cookies_for(request)
            send = partial(self._render, request, replace(self._outgoing(request, access, jar), jar=jar))
        else:
            send = partial(
                self._when_due, url, 0, partial(loaded.http.fetch, self._outgoing(request, access, jar))
            )
        while isinstance((answer := self._answer(send, time.time())).download.error, LocalFault):
            time.sleep(_LOCAL_FAULT_SECONDS)
        return (
            replace(answer, page_results=[one.result for one in page_methods(request)])
            if is_rendered
            else answer
        )

    def _render(self, request: scrapy.Request, outgoing: HttpRequest) -> Response:
        loaded = self.loaded
        outgoing = for_browser(outgoing, request, loaded.options, self._crawl.describe)
        # A login's document waits for its own turn, as this one must.
        outgoing = replace(outgoing, is_login=True, local_storage=loaded.run.config.local_storage)
        rules = replace(access_rules(loaded.frontier, loaded.options, outgoing), when_due=self._when_due)
        response = self._engine.browser.downloader(loaded.http, loaded.options, rules).fetch(outgoing)
        # Local storage may hold secrets, and is never archived.
        return replace(
            response, rendering=response.rendering and replace(response.rendering, local_storage=None)
        )

    @staticmethod
    def _answer(send: Callable[[], Response], started_at: float) -> Answer:
        try:
            return Answer(Download(send()), started_at)
        except PageError as error:
            return Answer(Download(error=error), started_at)

    def _when_due(self, url: str, _seconds_left: float, send: Callable[[], Response]) -> Response:
        host, loan, timeout = host_of(url), os.urandom(8).hex(), self.loaded.options.timeout
        while wait := self._membership.borrow(host, loan, timeout + 1, self.crawl_delays.get(host)):
            time.sleep(min(wait, 1))
        return send_on_loan(send, partial(self._membership.end_loan, host, loan))

    def _given_cookies(self, url: str) -> list[Cookie]:
        """Those of --cookies. Scrapy's middleware keeps the ones that sites set."""
        if not self.loaded.options.cookies:
            return []
        redis = self._engine.redis
        key = redis.key(Key.COOKIES, run=self.loaded.run.id, site=cookie_site(host_of(url)))
        return [Cookie.from_json(text.decode()) for text in redis.command("HVALS", key)]

    def _outgoing(self, request: scrapy.Request, access: Access, jar: Sequence[Cookie]) -> HttpRequest:
        options, settings, meta = self.loaded.options, self._crawl.crawler.settings, request.meta
        url = resolve(request.url) or ""
        headers = {
            name.decode("latin-1"): (b"; " if name == b"Cookie" else b", ").join(values).decode("latin-1")
            for name, values in request.headers.items()
            if values
        }
        # Flags such as --header win over the spider, but a cookie that the site has set since wins over them.
        given = headers_for(url, options, access, jar=jar)
        if cookies := overridden(given.pop("Cookie", ""), headers.get("Cookie", "")):
            headers["Cookie"] = cookies
        largest = meta.get("download_maxsize")
        if largest is None and is_given(settings, "DOWNLOAD_MAXSIZE"):
            largest = settings.getint("DOWNLOAD_MAXSIZE")
        return HttpRequest(
            url,
            request.method,
            headers | given,
            request.body or None,
            allow_private=options.allow_private or access.is_private_seed,
            timeout=float(meta.get("download_timeout") or 0),
            max_body_bytes=None if largest is None else min(largest or _LARGEST_BODY, _LARGEST_BODY),
            proxy=self._proxy_of(request),
            has_default_headers=False,
            allows_cut_off=not meta.get(
                "download_fail_on_dataloss", settings.getbool("DOWNLOAD_FAIL_ON_DATALOSS")
            ),
        )

    def _proxy_of(self, request: scrapy.Request) -> str | None:
        """A request's own proxy wins over --proxy, and that over one from the environment."""
        proxy, is_from_environment = request.meta.get("proxy"), request.meta.get("_scheme_proxy")
        if self.loaded.options.proxy and (is_from_environment or not proxy):
            return None
        # Scrapy's middleware has moved the login from the proxy's URL into a header.
        scheme, _, login = (request.headers.get("Proxy-Authorization") or b"").partition(b" ")
        if not (proxy and scheme == b"Basic") or "@" in proxy:
            return str(proxy or "")
        kind, separator, address = proxy.rpartition("://")
        return f"{kind}{separator}{quote_from_bytes(b64decode(login), safe=':')}@{address}"
