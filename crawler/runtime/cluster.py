"""The connections to Redis, the broker and the result stores."""

import logging
import threading
from collections.abc import Sequence
from contextlib import ExitStack, closing
from typing import TYPE_CHECKING

from crawler.engine.run_hooks import LiveRun
from crawler.engine.spilling.blocks import Blocks
from crawler.engine.worker.drain import Drainer, open_store_of
from crawler.errors import CrawleryError, NotFound, suggestion
from crawler.frontier.redis import runs
from crawler.frontier.redis.connection import RedisConnection
from crawler.frontier.redis.runs import Run
from crawler.frontier.redis.status import Status, read_status
from crawler.model.queued_request import PageTask
from crawler.runtime.broker.broker import Broker
from crawler.runtime.broker.config import broker_calls
from crawler.runtime.embedded.embedded_redis import EmbeddedRedis, make_state_folder
from crawler.runtime.machine_checks import machine_warnings
from crawler.runtime.settings import Settings

if TYPE_CHECKING:
    from crawler.store.store import Store

log = logging.getLogger(__name__)


class Cluster(ExitStack):
    """Use this in a `with`. Each connection is made when it is first needed, and any thread may use it."""

    def __init__(self, settings: Settings, *, patience: float = 120) -> None:
        """`patience` is for how many seconds a call waits for a Redis that has gone away."""
        super().__init__()
        self.settings, self.patience = settings, patience
        self.embedded: EmbeddedRedis | None = None
        self._redis: RedisConnection | None = None
        self._broker: Broker | None = None
        # By their ids.
        self._stores: dict[str, Store] = {}
        self._lock = threading.RLock()
        self._is_ready_for_work = self._is_closed = False
        self.callback(setattr, self, "_is_closed", True)

    @property
    def may_have_crawls(self) -> bool:
        return bool(self.settings.redis or self.settings.store or self.settings.state.is_dir())

    @property
    def locks(self) -> list[int]:
        """The descriptors that a child process inherits, so that an embedded Redis runs until it ends."""
        return [self.embedded.lock] if self.embedded else []

    @property
    def redis(self) -> RedisConnection:
        if self._is_closed:
            raise CrawleryError("this client is closed; use it inside its `with` block")
        if not (self._redis or self.may_have_crawls):
            raise NotFound(
                f"there are no crawls here, since {self.settings.state} does not exist; "
                "go to the crawl's folder, or give --state or --redis"
            )
        return self._redis or self._connect()

    def _connect(self) -> RedisConnection:
        with self._lock, ExitStack() as opened:
            if not self._redis:
                settings = self.settings
                if not settings.redis:
                    self.embedded = opened.enter_context(closing(EmbeddedRedis(settings)))
                # A wrong URL is reported at once; a Redis that goes away later is waited for.
                redis = RedisConnection(
                    settings.redis_url, settings.project, timeout=0 if settings.redis else 10
                )
                opened.enter_context(closing(redis)).check()
                redis.timeout, self._redis = self.patience, redis
                self.push(opened.pop_all())
            return self._redis

    def prepare_for_work(self) -> None:
        """Call this before starting a crawl or workers. It makes the state folder, and checks the servers."""
        with self._lock:
            if not self._is_ready_for_work:
                for warning in self._connect().check(broker_calls(self.settings)) + machine_warnings(
                    self.settings
                ):
                    log.warning("%s", warning)
                if self.settings.broker:
                    self.broker.check()
                self._is_ready_for_work = True

    @property
    def broker(self) -> Broker:
        with self._lock:
            self._broker = self._broker or self.enter_context(closing(Broker(self.settings)))
            return self._broker

    def send(self, tasks: Sequence[PageTask]) -> None:
        # Celery is slow to import, and most commands send nothing.
        if tasks:
            self.broker.send(tasks)

    def find(self, name: str) -> Run:
        """The current run of the crawl with this name."""
        if run := runs.find(self.redis, name):
            return run
        names = runs.names(self.redis)
        # A crawl's default name is its spider's, often with a hash after it.
        stem = name.removesuffix(".toml").removesuffix(".py")
        longer = [one for one in names if one.startswith(f"{stem}-")]
        hint = suggestion(longer[0] if len(longer) == 1 else stem, names)
        hint = hint or f"; `{self.settings.command('status')}` lists them"
        raise NotFound(f'there is no crawl named "{name}"{hint}')

    def status(self, run: Run, hosts: int = 20) -> Status:
        if status := read_status(self.redis, run.id, hosts):
            return status
        raise NotFound(f'the crawl "{run.name}" was deleted or started over')

    def current(self, name: str, hosts: int = 20) -> tuple[Run, Status] | None:
        """A crawl's current run with its status, even if a schedule begins the next one just now."""
        tried = None
        while (run := runs.find(self.redis, name)) and run.id != tried:
            if status := read_status(self.redis, run.id, hosts):
                return run, status
            tried = run.id
        return None

    def live(self, run: Run, status: Status) -> LiveRun:
        return LiveRun(self.redis, run, status, lambda: self.store_of(run), self.settings.command)

    def configured_store(self, *, create: bool) -> "Store":
        """The store that the settings name."""
        # SQLAlchemy is slow to import, and many commands need no store.
        from crawler.store.store import Store

        if create and not self.settings.store:
            make_state_folder(self.settings.state)
        store = self._kept(Store.open(self.settings.store_url, create=create))
        store.check_project(self.settings.project or "", claim=create)
        return store

    def store_at(self, url: str) -> "Store":
        from crawler.store.store import Store

        return self._kept(Store.open(url, create=False))

    def store_of(self, run: Run) -> "Store":
        """The store that the run was seeded with, which need not be the one in the settings."""
        known = self._stores.get(run.config.store_id)
        is_usable = known and not known.database.was_replaced()
        return known if known and is_usable else self._kept(open_store_of(run, [self.settings.store_url]))

    def _kept(self, store: "Store") -> "Store":
        """Keep a store that has just been opened, unless the same one is open already."""
        with self._lock:
            if (known := self._stores.get(store.id)) and not known.database.was_replaced():
                store.close()
                return known
            self._stores[store.id] = self.enter_context(store)
            return store

    def blocks_of(self, run: Run) -> Blocks:
        return Blocks(self.redis, run.id, lambda: self.store_of(run))

    def flush(self, run: Run) -> "Store":
        """Drain the run's outbox into its store, and return the store."""
        store = self.store_of(run)
        Drainer(self.redis, store=store).flush(run.id)
        return store
