"""How sessions join the pipeline: by wrapping its frontier, in a worker or in one process's memory."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial

from crawler.engine.extra_requests import ExtraRequests
from crawler.engine.page_hooks import PageHooks, PageWork, RunParts
from crawler.errors import PageError
from crawler.features.sessions.form_login import log_in_through_form
from crawler.features.sessions.frontier import LOGIN_TIMEOUTS, SessionFrontier
from crawler.features.sessions.given_login import GivenLoginHooks
from crawler.features.sessions.lifecycle import Lifecycle
from crawler.features.sessions.login import Login
from crawler.features.sessions.redis_store import RedisSessionStore
from crawler.features.sessions.store import MemorySessionStore, SessionStore
from crawler.frontier.protocol import Frontier
from crawler.frontier.redis.leases import Lease
from crawler.model.download import Downloader, HttpRequest, Response
from crawler.options import Options
from crawler.reasons import Reason


def hooks_for(run: RunParts) -> Iterator[PageHooks]:
    # Only Python code can pin a request to a session. A reparse sends nothing, so it never logs in.
    has_sessions = run.options.sessions or run.options.login or run.spider.source.kind not in ("site", "spec")
    sessions = _SessionHooks(run) if has_sessions and not run.is_reparse else None
    if sessions:
        yield sessions
    # A spider that logs in by itself can do so again.
    if run.live and not run.spider.hooks.on_session:
        yield GivenLoginHooks(run.live, sessions.lifecycle if sessions and run.options.login else None)


class _SessionHooks(PageHooks):
    def __init__(self, run: RunParts) -> None:
        self._crawl, self._hooks = run.live, run.spider.hooks
        if run.options.login:
            self._hooks = replace(self._hooks, on_session=partial(log_in_through_form, run.options))
        store: SessionStore
        if crawl := run.live:
            store, options = RedisSessionStore(crawl.redis, crawl.run.id, crawl.worker), run.options
        else:
            # A memory frontier never waits, so a login is retried at once.
            store, options = MemorySessionStore(run.cookies), replace(run.options, retry_delay=0)
        self.lifecycle = Lifecycle(store, options, has_login=self._hooks.on_session is not None)
        self._has_pool = bool(options.sessions or self._hooks.on_session or self._hooks.on_response)

    def wrap_frontier(self, work: PageWork, frontier: Frontier) -> Frontier:
        downloader, lifecycle = work.downloader, self.lifecycle
        if crawl := self._crawl:
            extra_requests = ExtraRequests(crawl, Lease(crawl.redis, work.task))
            downloader = _PoliteDownloader(downloader, extra_requests, crawl.options)
        login = Login(frontier, downloader, lifecycle.store, self._hooks, lifecycle.options)
        return SessionFrontier(frontier, lifecycle, login.run, has_pool=self._has_pool)


@dataclass(frozen=True, slots=True)
class _PoliteDownloader:
    """Makes a login's requests obey robots.txt and their hosts' limits."""

    inner: Downloader
    extra_requests: ExtraRequests
    options: Options

    def fetch(self, request: HttpRequest) -> Response:
        if rule := self.extra_requests.forbidding_rule(request.url, request.jar, request.session):
            raise PageError(Reason.ROBOTS, f'"{rule}" forbids it; --ignore-robots overrides that')
        if request.render:
            # The browser waits for the host itself, once for the page and once for each thing that it loads.
            return self.inner.fetch(request)
        # Under a long Crawl-delay, the wait for a turn may be longer than a request may take.
        seconds = LOGIN_TIMEOUTS * self.options.timeout
        return self.extra_requests.send_when_due(request.url, seconds, lambda: self.inner.fetch(request))
