"""One command's connections to a cluster."""

from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import replace
from functools import cached_property
from typing import TYPE_CHECKING, Self

from crawler.cluster.broker import Broker
from crawler.cluster.embedded import EmbeddedRedis, make_state_folder
from crawler.cluster.settings import Settings
from crawler.engine.drain import Drainer, open_store_of
from crawler.errors import CrawleryError, suggestion
from crawler.frontier import runs
from crawler.frontier.connection import RedisConnection
from crawler.frontier.entries import PageTask
from crawler.frontier.runs import Run
from crawler.frontier.status import Status, read_status

if TYPE_CHECKING:
    from crawler.store.store import Store


class UnknownCrawl(CrawleryError):
    pass


class Cluster:
    """A context manager. Without `create`, a folder in which nothing was ever crawled stays untouched."""

    def __init__(self, settings: Settings, *, create: bool = False) -> None:
        if not (create or settings.redis or settings.state.is_dir()):
            raise UnknownCrawl(
                f"there are no crawls here, since {settings.state} does not exist; "
                "go to the crawl's folder, or give --state or --redis"
            )
        self.settings = settings
        self.embedded = None
        self._stores: dict[str, Store] = {}
        with ExitStack() as self._closing:
            if not settings.redis:
                self.embedded = EmbeddedRedis(settings)
                self._closing.callback(self.embedded.close)
            # A wrong URL is reported at once; a Redis that goes away later is waited for.
            self.redis = RedisConnection(
                settings.redis_url, settings.project, timeout=10 if self.embedded else 0
            )
            self._closing.callback(self.redis.close)
            self.warnings = self.redis.check()
            self.redis.timeout = 120
            if settings.broker and create:
                self.broker.check()
            self._closing = self._closing.pop_all()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._closing.close()

    @cached_property
    def broker(self) -> Broker:
        broker = Broker(self.settings)
        self._closing.callback(broker.close)
        return broker

    def send(self, messages: Sequence[PageTask]) -> None:
        # Celery is slow to import, and most commands send nothing.
        if messages:
            self.broker.send(messages)

    def find(self, name: str) -> Run:
        if run := runs.find(self.redis, name):
            return run
        hint = suggestion(name, runs.names(self.redis)) or f"; `{self.settings.command('status')}` lists them"
        raise UnknownCrawl(f'there is no crawl named "{name}"{hint}')

    def status(self, run: Run, hosts: int = 20) -> Status:
        if status := read_status(self.redis, run.id, hosts):
            # A worker that is started without this command's flags would never see the crawl.
            waits = [
                wait.replace("`crawlery worker`", f"`{self.settings.command('worker')}`")
                for wait in status.waiting_for
            ]
            return replace(status, waiting_for=waits)
        raise UnknownCrawl(f'the crawl "{run.name}" was deleted or started over')

    def own_store(self, *, create: bool) -> "Store":
        """The store that this command's settings name."""
        from crawler.store.store import Store

        if create and not self.settings.store:
            make_state_folder(self.settings.state)
        store = self._keep(Store.open(self.settings.store_url, create=create))
        store.check_project(self.settings.project or "", claim=create)
        return store

    def store_of(self, run: Run) -> "Store":
        known = self._stores.get(run.config.store_id)
        return known or self._keep(open_store_of(run, [self.settings.store_url]))

    def _keep(self, store: "Store") -> "Store":
        self._closing.callback(store.close)
        return self._stores.setdefault(store.id, store)

    def flush(self, run: Run) -> "Store":
        """Bring the run's store up to date, and return it."""
        store = self.store_of(run)
        Drainer(self.redis, store=store).flush(run.id)
        return store
