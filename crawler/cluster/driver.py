"""Taking one crawl from its seeds to its end with local workers, for `crawlery run` and `crawler.crawl`."""

import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, suppress
from dataclasses import replace
from typing import Self

from redis import RedisError

from crawler.cluster import control
from crawler.cluster.cluster import Cluster
from crawler.cluster.plan import Plan, check_options
from crawler.cluster.settings import Pool
from crawler.cluster.supervisor import Supervisor, check_browser
from crawler.engine.drain import Drainer
from crawler.engine.serial import SerialEngine
from crawler.errors import CrawleryError
from crawler.frontier.connection import BATCH
from crawler.frontier.runs import Run
from crawler.frontier.status import Status
from crawler.model.record import StoreError

_POLL_SECONDS = 0.1
# Larger batches cost the store less for each page.
_DRAIN_EVERY_SECONDS = 0.5


class Follower:
    """Watches a run, and drains its results if this machine can reach the store."""

    def __init__(self, cluster: Cluster, run: Run) -> None:
        self._cluster = cluster
        self._run = run
        self._drain_at = 0.0
        try:
            self._drainer: Drainer | None = Drainer(cluster.redis, store=cluster.store_of(run))
        except StoreError:
            self._drainer = None

    def look(self) -> Status:
        status = self._cluster.status(self._run)
        is_urgent = status.outbox >= BATCH or (status.outbox and not status.active)
        if self._drainer and (is_urgent or status.state != "running" or time.monotonic() >= self._drain_at):
            self._drain_at = time.monotonic() + _DRAIN_EVERY_SECONDS
            # The status names a store's trouble, and the crawl waits for it to pass.
            with suppress(StoreError):
                self._drainer.flush(self._run.id)
            return self._cluster.status(self._run)
        return status

    def until_it_ends(self) -> Iterator[Status]:
        while (status := self.look()).state == "running":
            yield status
            time.sleep(_POLL_SECONDS)
        yield status


class Driver:
    """A context manager. Leaving it ends the workers at once, so `wind_down` first if there is time."""

    def __init__(
        self, cluster: Cluster, plan: Plan, pool: Pool, *, new_run: bool = False, serial: bool = False
    ) -> None:
        self._cluster, self._plan = cluster, plan
        self._supervisor = self._serial = None
        if (pool.browsers or serial) and (
            check_options(plan.spider, plan.flags).render or plan.spider.needs_browser
        ):
            check_browser()
        with ExitStack() as self._closing:
            self._take_the_wheel()
            if not serial:
                # First, so that they start up while the store is opened.
                folders = (plan.spider.path.parent,) if plan.spider.path else ()
                self._supervisor = Supervisor(cluster, replace(pool, spiders=folders + pool.spiders))
                self._closing.callback(self._supervisor.close)
            self.run = control.open_run(cluster, plan, new_run=new_run, drives=True, serial=serial)
            self._follower = Follower(cluster, self.run)
            if serial:
                self._serial = SerialEngine(cluster.redis, self.run, plan.spider)
                self._closing.callback(self._serial.close)
            self._closing = self._closing.pop_all()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._closing.close()

    def _take_the_wheel(self) -> None:
        """A subscription is a lock that Redis lets go of the moment its holder dies."""
        redis = self._cluster.redis
        # Channels are shared by all of a server's databases.
        database = redis.client.get_connection_kwargs().get("db", 0)
        channel = redis.key("driver", str(database), self._plan.name)
        self._wheel = redis.client.pubsub()
        self._closing.callback(self._wheel.close)
        redis.with_retries(lambda: (self._wheel.subscribe(channel), self._wheel.get_message(timeout=5)))
        if redis.command("PUBSUB NUMSUB", channel)[0][1] > 1:
            raise CrawleryError(
                f'another `crawlery run` is driving the crawl "{self._plan.name}"; '
                f"follow it with `{self._cluster.settings.command('wait', self._plan.name)}`, "
                "or give this one another --name"
            )

    def seed(self) -> Iterator[Status]:
        """Gives the status now and then while the seeds go in."""
        look_at = time.monotonic() + _POLL_SECONDS
        for _ in control.seed(self._cluster, self.run, self._plan):
            if time.monotonic() > look_at:
                yield self._look()
                look_at = time.monotonic() + 5 * _POLL_SECONDS

    def crawl(self, goes_on: Callable[[], bool] = lambda: True) -> Iterator[Status]:
        """Gives the status now and then, until the run has finished or is stopped, or `goes_on` says no."""
        while goes_on() and (status := self._look()).state == "running":
            yield status
            if self._serial:
                until = time.monotonic() + _POLL_SECONDS
                while goes_on() and time.monotonic() < until:
                    self._serial.step()
            else:
                time.sleep(_POLL_SECONDS)

    def _look(self) -> Status:
        # Reading subscribes again after a restart of Redis.
        with suppress(RedisError):
            self._wheel.get_message()
        status = self._follower.look()
        if self._supervisor:
            self._supervisor.check()
            if self._supervisor.browser_problem and status.lacks_browser:
                raise self._supervisor.browser_problem
        return status

    def wind_down(self) -> Status:
        """Stop the run unless it has finished, let pages in flight commit, and store them."""
        control.stop(self._cluster, self.run)
        if self._supervisor:
            self._supervisor.wind_down()
        return self._follower.look()
