"""Taking one crawl from its seeds to its end with local workers, for `crawlery run` and `crawler.crawl`."""

import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, suppress
from dataclasses import replace

from redis import RedisError

from crawler.cluster import control
from crawler.cluster.cluster import Cluster
from crawler.cluster.features import worker_features
from crawler.cluster.plan import Plan
from crawler.cluster.settings import WorkerOptions
from crawler.cluster.status_text import waiting_for
from crawler.cluster.stuck_watch import look_for_stuck_runs
from crawler.cluster.supervision.supervisor import Supervisor, check_browser
from crawler.engine.drain import Drainer
from crawler.engine.serial import SerialEngine
from crawler.errors import CrawleryError
from crawler.frontier.redis.layout import BATCH, Key
from crawler.frontier.redis.outbox import Backlog
from crawler.frontier.redis.runs import Run
from crawler.frontier.redis.status import Status
from crawler.frontier.redis.stuck_runs import stuck_seconds
from crawler.model.record import StoreError

_POLL_SECONDS = 0.1
# A crawl with this many requests queued is not about to end, so it is polled less often.
_LONG_QUEUE, _SLOW_POLL_SECONDS = 200, 0.3
# The outbox is drained less often than the status is polled, because larger batches cost less per page.
_DRAIN_INTERVAL_SECONDS = 0.7
# Nobody may be watching, as under cron, so a command whose crawl is stuck must end with an error.
GIVE_UP_WHEN_STUCK_SECONDS = 300


def _poll_seconds(status: Status) -> float:
    return _SLOW_POLL_SECONDS if status.queued >= _LONG_QUEUE and not status.spilled else _POLL_SECONDS


class RunWatcher:
    """Polls a run's status, and drains its outbox if this machine can reach the store."""

    def __init__(self, cluster: Cluster, run: Run) -> None:
        self._cluster = cluster
        self._run = run
        self._next_drain_at = 0.0
        self._backlog = Backlog()
        try:
            self._drainer: Drainer | None = Drainer(cluster.redis, store=cluster.store_of(run))
        except StoreError:
            self._drainer = None

    def poll(self) -> Status:
        status = self._cluster.status(self._run)
        is_urgent = status.outbox >= BATCH or (status.outbox and not status.active)
        if self._drainer and (
            is_urgent or status.state != "running" or time.monotonic() >= self._next_drain_at
        ):
            self._next_drain_at = time.monotonic() + _DRAIN_INTERVAL_SECONDS
            # The status reports a failing store, and the crawl waits until the store works again.
            with suppress(StoreError):
                self._drain(self._drainer)
            return self._cluster.status(self._run)
        if self._drainer and status.spilled:
            with suppress(StoreError):
                self._drainer.spill_and_refill(self._run.id, self._backlog)
        return status

    def _drain(self, drainer: Drainer) -> None:
        deadline, has_more = time.monotonic() + _DRAIN_INTERVAL_SECONDS, True
        while has_more and time.monotonic() < deadline:
            self._backlog = drainer.flush(self._run.id)
            has_more = drainer.spill_and_refill(self._run.id, self._backlog)

    def poll_until_ended(self) -> Iterator[Status]:
        while (status := self.poll()).state == "running":
            yield status
            time.sleep(_poll_seconds(status))
        yield status


class CrawlRunner(ExitStack):
    """Use this in a `with`. Leaving it kills the workers, so call `shut_down` first to let pages finish."""

    def __init__(
        self,
        cluster: Cluster,
        plan: Plan,
        worker_options: WorkerOptions,
        *,
        new_run: bool = False,
        serial: bool = False,
    ) -> None:
        super().__init__()
        self._cluster, self._plan = cluster, plan
        self._supervisor = self._serial_engine = None
        if (worker_options.browsers or serial) and (plan.options.renders or plan.spider.needs_browser):
            check_browser()
        with ExitStack() as on_error:
            on_error.push(self)
            self._acquire_run_lock()
            if not serial:
                # The workers come first, so that they start up while the store is being opened.
                folders = (plan.spider.path.parent,) if plan.spider.path else ()
                worker_options = replace(worker_options, spiders=folders + worker_options.spiders)
                is_dedicated = bool(plan.spider.source.dedicated_workers)
                supervisor = Supervisor(cluster, worker_options, plan.name, only_dedicated=is_dedicated)
                self._supervisor = self.enter_context(closing(supervisor))
            self.run = control.open_run(cluster, plan, new_run=new_run, is_run_command=True, serial=serial)
            self._watcher = RunWatcher(cluster, self.run)
            if serial:
                self._serial_engine = SerialEngine(
                    cluster.redis, self.run, plan.spider, worker_features(), [cluster.settings.store_url]
                )
                self.callback(self._serial_engine.close)
            on_error.pop_all()

    def _acquire_run_lock(self) -> None:
        """Allow one command to run a crawl at a time.

        The lock is a pub/sub subscription, because Redis ends one as soon as its holder dies.
        """
        redis = self._cluster.redis
        # Channels are shared by all of a server's databases, so the channel's name includes the database.
        database = redis.client.get_connection_kwargs().get("db", 0)
        channel = redis.key(Key.RUN_LOCK, database=database, crawl=self._plan.name)
        self._run_lock = self.enter_context(redis.client.pubsub())
        redis.with_retries(lambda: (self._run_lock.subscribe(channel), self._run_lock.get_message(timeout=5)))
        if redis.command("PUBSUB NUMSUB", channel)[0][1] > 1:
            raise CrawleryError(
                f'another `crawlery run` is driving the crawl "{self._plan.name}"; '
                f"follow it with `{self._cluster.settings.command('wait', self._plan.name)}`, "
                "or give this one another --name"
            )

    def seed(self) -> Iterator[Status]:
        """Add the seeds, and yield the status at intervals."""
        next_poll_at = time.monotonic() + _POLL_SECONDS
        for _ in control.seed(self._cluster, self.run, self._plan):
            if time.monotonic() > next_poll_at:
                yield self._poll()
                next_poll_at = time.monotonic() + 5 * _POLL_SECONDS

    def crawl(self, should_continue: Callable[[], bool] = lambda: True) -> Iterator[Status]:
        """Yield the status at intervals, while the run is running and `should_continue` returns true."""
        while should_continue() and (status := self._poll()).state == "running":
            yield status
            if self._serial_engine:
                until = time.monotonic() + _POLL_SECONDS
                while should_continue() and time.monotonic() < until:
                    self._serial_engine.step()
            else:
                time.sleep(_poll_seconds(status))

    def _poll(self) -> Status:
        # Reading makes redis-py subscribe again, which restores the lock after a restart of Redis.
        with suppress(RedisError):
            self._run_lock.get_message()
        status = self._watcher.poll()
        if self._supervisor:
            self._supervisor.check()
            if self._supervisor.browser_problem and status.lacks_browser:
                raise self._supervisor.browser_problem
        else:
            look_for_stuck_runs(self._cluster.redis)
        if stuck_seconds(status) >= GIVE_UP_WHEN_STUCK_SECONDS:
            cause = waiting_for(status, self._cluster.settings)[0]
            raise CrawleryError(f"the crawl has stopped, and the same command resumes it, because {cause}")
        return status

    def shut_down(self) -> Status:
        """Stop the run unless it has finished, let pages in flight commit, and store them."""
        control.stop(self._cluster, self.run)
        if self._supervisor:
            self._supervisor.shut_down()
        if self._serial_engine:
            self._serial_engine.shut_down()
        return self._watcher.poll()
