"""One command's connections to Redis, the broker and the result stores."""

import sys
from collections.abc import Sequence
from contextlib import ExitStack, closing, suppress
from functools import cached_property
from typing import TYPE_CHECKING

from crawler.cluster.broker.broker import Broker
from crawler.cluster.broker.config import broker_calls
from crawler.cluster.embedded.embedded_redis import EmbeddedRedis, make_state_folder
from crawler.cluster.machine_checks import full_disk, machine_warnings
from crawler.cluster.settings import Settings
from crawler.engine.drain import Drainer, open_store_of
from crawler.engine.spilling.blocks import Blocks
from crawler.errors import CrawleryError, suggestion
from crawler.frontier.redis import runs
from crawler.frontier.redis.connection import RedisConnection
from crawler.frontier.redis.runs import Run
from crawler.frontier.redis.status import Status, read_status
from crawler.model.queued_request import PageTask
from crawler.model.record import StoreError
from crawler.options import SECRET
from crawler.wording import pluralize

if TYPE_CHECKING:
    from crawler.store.store import Store


class UnknownCrawl(CrawleryError):
    pass


class Cluster(ExitStack):
    """Use this in a `with`. Unless `create` is true, a missing state folder is an error and is not made."""

    def __init__(self, settings: Settings, *, create: bool = False) -> None:
        super().__init__()
        if not (create or settings.redis or settings.state.is_dir()):
            raise UnknownCrawl(
                f"there are no crawls here, since {settings.state} does not exist; "
                "go to the crawl's folder, or give --state or --redis"
            )
        self.settings = settings
        self.embedded = None
        self._stores: dict[str, Store] = {}
        with ExitStack() as on_error:
            on_error.push(self)
            if not settings.redis:
                self.embedded = self.enter_context(closing(EmbeddedRedis(settings)))
            # A wrong URL is reported at once; a Redis that goes away later is waited for.
            self.redis = RedisConnection(
                settings.redis_url, settings.project, timeout=10 if self.embedded else 0
            )
            self.callback(self.redis.close)
            self.warnings = self.redis.check(broker_calls(settings) if create else ())
            self.redis.timeout = 120
            if create:
                self.warnings += machine_warnings(settings)
            if settings.broker and create:
                self.broker.check()
            on_error.pop_all()

    @cached_property
    def broker(self) -> Broker:
        return self.enter_context(closing(Broker(self.settings)))

    def send(self, tasks: Sequence[PageTask]) -> None:
        # Celery is slow to import, and most commands send nothing.
        if tasks:
            self.broker.send(tasks)

    def find(self, name: str) -> Run:
        """The current run of the crawl with this name."""
        if run := runs.find(self.redis, name):
            return run
        names = runs.names(self.redis)
        # A crawl's default name is its spider's, with a hash after it.
        longer = [
            one for one in names if one.startswith(f"{name.removesuffix('.toml').removesuffix('.py')}-")
        ]
        hint = (
            suggestion(longer[0] if len(longer) == 1 else name, names)
            or f"; `{self.settings.command('status')}` lists them"
        )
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
        self.callback(store.close)
        return self._stores.setdefault(store.id, store)

    def blocks_of(self, run: Run) -> Blocks:
        return Blocks(self.redis, run.id, lambda: self.store_of(run))

    def flush(self, run: Run) -> "Store":
        """Drain the run's outbox into its store, and return the store."""
        store = self.store_of(run)
        Drainer(self.redis, store=store).flush(run.id)
        return store

    def store_to_read(self, run: Run) -> "Store":
        """The run's store, with all its results so far. If those cannot be written, a warning says so."""
        status = self.status(run, hosts=0)
        problem = full_disk(self.settings) or (status.write_refusal and "Redis accepts no writes")
        if not problem:
            return self.flush(run)
        if status.outbox:
            results = pluralize(status.outbox, "request")
            print(f"warning: {problem}, so this may lack the results of {results}", file=sys.stderr)
        return self.store_of(run)

    def save_archive_setup(self, run: Run, uses_default_start: bool | None = None) -> None:
        """Keep what a reparse of an archived run needs, since Redis forgets a run when the next begins.

        `uses_default_start` comes from the plan, and is given only when seeds are added.
        """
        config = run.config
        if not config.options.archive:
            return
        # This imports SQLAlchemy, which is slow, and most crawls keep no archive.
        from crawler.archive.storage import RunSetup, save_setup, setup_of, update_keys

        flags = {name: value for name, value in config.flags.items() if name not in SECRET}
        with suppress(StoreError):
            store = self.store_of(run)
            known = setup_of(store, run.id)
            if not known:
                update_keys(store, run.name)
            if known and (uses_default_start is None or known.own_start is False):
                uses_default_start = known.own_start
            setup = RunSetup(
                flags, config.spider.name, config.spider_path, uses_default_start, config.identity
            )
            if not known or known.to_json() != setup.to_json():
                save_setup(store, run.id, setup)
