"""How sessions join the pipeline: by wrapping its frontier, in a worker or in one process's memory."""

from dataclasses import dataclass, replace

from crawler.engine.crawls import LoadedCrawl
from crawler.engine.extra_requests import ExtraRequests
from crawler.errors import PageError
from crawler.frontier.protocol import Frontier
from crawler.frontier.redis.leases import Lease
from crawler.model.download import Downloader, HttpRequest, Response
from crawler.model.queued_request import PageTask
from crawler.options import Options
from crawler.reasons import Reason
from crawler.sessions.frontier import LOGIN_TIMEOUTS, SessionFrontier
from crawler.sessions.lifecycle import Lifecycle
from crawler.sessions.login import Login
from crawler.sessions.redis_store import RedisSessionStore
from crawler.sessions.store import MemorySessionStore, SessionStore
from crawler.spiders.hooks import Hooks


class SessionFeature:
    def wrap(
        self, task: PageTask, crawl: LoadedCrawl, frontier: Frontier, downloader: Downloader
    ) -> tuple[Frontier, Downloader]:
        # Only Python code can pin a request to a session.
        if crawl.spider.source.kind in ("site", "spec") and not crawl.options.sessions:
            return frontier, downloader
        store = RedisSessionStore(crawl.redis, crawl.run.id, crawl.worker)
        for_logins = _PoliteDownloader(
            downloader, ExtraRequests(crawl, Lease(crawl.redis, task)), crawl.options
        )
        return _with_sessions(frontier, for_logins, crawl.spider.hooks, crawl.options, store), downloader

    def close(self) -> None:
        pass


def with_memory_sessions(
    frontier: Frontier, downloader: Downloader, hooks: Hooks, options: Options, store: MemorySessionStore
) -> Frontier:
    # A memory frontier never waits, so a login is retried at once.
    return _with_sessions(frontier, downloader, hooks, replace(options, retry_delay=0), store)


def _with_sessions(
    frontier: Frontier, downloader: Downloader, hooks: Hooks, options: Options, store: SessionStore
) -> Frontier:
    return SessionFrontier(
        frontier,
        Lifecycle(store, options, has_login=hooks.on_session is not None),
        Login(frontier, downloader, store, hooks, options).run,
        has_pool=bool(options.sessions or hooks.on_session or hooks.on_response),
    )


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
