"""How sessions join the pipeline: by wrapping its frontier, in a worker or in one process's memory."""

from dataclasses import replace

from crawler.engine.crawls import LoadedCrawl
from crawler.engine.extra_requests import ExtraRequests
from crawler.frontier.protocol import Frontier
from crawler.frontier.redis.leases import Lease
from crawler.model.download import Downloader
from crawler.model.queued_request import PageTask
from crawler.options import Options
from crawler.sessions.frontier import SessionFrontier
from crawler.sessions.lifecycle import Lifecycle
from crawler.sessions.login import Login
from crawler.sessions.polite_downloader import PoliteDownloader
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
        for_logins = PoliteDownloader(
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
