"""One command's connections to Redis, the broker and the result stores."""

from collections.abc import Sequence
from contextlib import ExitStack
from functools import cached_property
from typing import TYPE_CHECKING, Self

from crawler.cluster.broker.broker import Broker
from crawler.cluster.embedded.embedded_redis import EmbeddedRedis, make_state_folder
from crawler.cluster.settings import Settings
from crawler.engine.drain import Drainer, open_store_of
from crawler.errors import CrawleryError, suggestion
from crawler.frontier.redis import runs
from crawler.frontier.redis.connection import RedisConnection
from crawler.frontier.redis.runs import Run
from crawler.frontier.redis.status import Status, read_status
from crawler.model.queued_request import PageTask

if TYPE_CHECKING:
    from crawler.store.store import Store


class UnknownCrawl(CrawleryError):
    pass


class Cluster:
    """Use this in a `with`. Unless `create` is true, a missing state folder is an error and is not made."""

    def __init__(self, settings: Settings, *, create: bool = False) -> None:
        if not (create or settings.redis or settings.state.is_dir()):
            raise UnknownCrawl(
                f"there are no crawls here, since {settings.state} does not exist; "
                "go to the crawl's folder, or give --state or --redis"
            )
        self.settings = settings
        self.embedded = None
        self._stores: dict[str, Store] = {}
        with ExitStack() as self._exit_stack:
            if not settings.redis:
                self.embedded = EmbeddedRedis(settings)
                self._exit_stack.callback(self.embedded.close)
            # A wrong URL is reported at once; a Redis that goes away later is waited for.
            self.redis = RedisConnection(
                settings.redis_url, settings.project, timeout=10 if self.embedded else 0
            )
            self._exit_stack.callback(self.redis.close)
            self.warnings = self.redis.check()
            self.redis.timeout = 120
            if settings.broker and create:
                self.broker.check()
            self._exit_stack = self._exit_stack.pop_all()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._exit_stack.close()

    @cached_property
    def broker(self) -> Broker:
        broker = Broker(self.settings)
        self._exit_stack.callback(broker.close)
        return broker

    def send(self, tasks: Sequence[PageTask]) -> None:
        # Celery is slow to import, and most commands send nothing.
        if tasks:
            self.broker.send(tasks)

    def find(self, name: str) -> Run:
        """The current run of the crawl with this name."""
        if run := runs.find(self.redis, name):
            return run
        hint = suggestion(name, runs.names(self.redis)) or f"; `{self.settings.command('status')}` lists them"
        raise UnknownCrawl(f'there is no crawl named "{name}"{hint}')

    def status(self, run: Run, hosts: int = 20) -> Status:
        if status := read_status(self.redis, run.id, hosts):
            return status
        raise UnknownCrawl(f'the crawl "{run.name}" was deleted or started over')

    def configured_store(self, *, create: bool) -> "Store":
        """The store that this command's settings name."""
        # SQLAlchemy is slow to import, and many commands need no store.
        from crawler.store.store import Store

        if create and not self.settings.store:
            make_state_folder(self.settings.state)
        store = self._cache_store(Store.open(self.settings.store_url, create=create))
        store.check_project(self.settings.project or "", claim=create)
        return store

    def store_of(self, run: Run) -> "Store":
        """The store that the run was seeded with, which need not be the one in the settings."""
        cached = self._stores.get(run.config.store_id)
        return cached or self._cache_store(open_store_of(run, [self.settings.store_url]))

    def _cache_store(self, store: "Store") -> "Store":
        self._exit_stack.callback(store.close)
        return self._stores.setdefault(store.id, store)

    def flush(self, run: Run) -> "Store":
        """Drain the run's outbox into its store, and return the store."""
        store = self.store_of(run)
        Drainer(self.redis, store=store).flush(run.id)
        return store
