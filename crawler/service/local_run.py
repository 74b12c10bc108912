"""A run with workers of its own on this machine, or with none but this process."""

import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, suppress
from dataclasses import replace

from redis import RedisError

from crawler.errors import Conflict, CrawleryError
from crawler.frontier.redis import runs
from crawler.frontier.redis.connection import RedisConnection
from crawler.frontier.redis.layout import LEASE_SECONDS, Key
from crawler.frontier.redis.status import Status
from crawler.frontier.redis.stuck_runs import stuck_seconds
from crawler.runtime.cluster import Cluster
from crawler.runtime.settings import WorkerOptions
from crawler.runtime.stuck_watch import look_for_stuck_runs
from crawler.runtime.supervision.supervisor import Supervisor, check_browser
from crawler.service.plan import Plan
from crawler.service.queries.waits import waiting_for
from crawler.service.run_changes import stop_run
from crawler.service.starting import add_seeds, open_run
from crawler.service.watching import POLL_SECONDS, RunWatcher, poll_seconds

# Nobody may be watching, as under cron, so a command whose crawl is stuck must end with an error.
GIVE_UP_WHEN_STUCK_SECONDS = 300
# How many pages a parse function works on at once, unless --concurrency says otherwise.
_THREADS = 16
# A crawl of a few pages is over so soon that the usual wait between two polls would show.
_QUICK_POLL_SECONDS, _QUICK_POLLS_FOR_SECONDS = 0.02, 1


class LocalRun(ExitStack):
    """Use this in a `with`. Leaving it kills the workers, so first call `shut_down`, which stops the run."""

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
        threads = 1 if serial else worker_options.concurrency or _THREADS
        serial = serial or not plan.spider.can_be_loaded_by_workers
        may_render = plan.options.renders or plan.options.renders_when_needed or plan.spider.needs_browser
        if (worker_options.browsers or serial) and may_render:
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
            self.run = open_run(cluster, plan, new_run=new_run, is_run_command=True, serial=serial)
            self.push(self._stop_after_error)
            self._watcher = RunWatcher(cluster, self.run)
            if serial:
                # Only a process that fetches pages itself needs the engine, which is slow to import.
                from crawler.engine.worker.serial import SerialEngine

                self._serial_engine = SerialEngine(
                    cluster.redis, self.run, plan.spider, [cluster.settings.store_url], threads
                )
                self.callback(self._serial_engine.close)
            on_error.pop_all()

    def _stop_after_error(self, raised: object, *_: object) -> None:
        """Redis may be what has failed, so this does not wait for it."""
        if raised:
            settings = self._cluster.settings
            redis = RedisConnection(settings.redis_url, settings.project, timeout=0)
            with closing(redis), suppress(CrawleryError):
                list(runs.stop(redis, self.run))

    def _acquire_run_lock(self) -> None:
        """Allow one command to run a crawl at a time.

        The lock is a pub/sub subscription, because Redis ends one as soon as its holder dies.
        """
        # The lock keeps its connection, so it must not take one from the pool that other threads share.
        redis = self.enter_context(closing(self._cluster.redis.clone()))
        # Channels are shared by all of a server's databases, so the channel's name includes the database.
        database = redis.client.get_connection_kwargs().get("db", 0)
        channel = redis.key(Key.RUN_LOCK, database=database, crawl=self._plan.name)
        self._run_lock = self.enter_context(redis.client.pubsub())
        redis.with_retries(lambda: (self._run_lock.subscribe(channel), self._run_lock.get_message(timeout=5)))
        if redis.command("PUBSUB NUMSUB", channel)[0][1] > 1:
            raise Conflict(
                f'another `crawlery run` is driving the crawl "{self._plan.name}"; '
                f"follow it with `{self._cluster.settings.command('wait', self._plan.name)}`, "
                "or give this one another --name"
            )

    def seed(self, check_for_stop: Callable[[], None]) -> Iterator[Status]:
        """Add the seeds, and yield the status at intervals."""
        next_poll_at = time.monotonic() + POLL_SECONDS
        for _ in add_seeds(self._cluster, self.run, self._plan):
            check_for_stop()
            if time.monotonic() > next_poll_at:
                yield self._poll()
                next_poll_at = time.monotonic() + 5 * POLL_SECONDS

    def crawl(self, check_for_stop: Callable[[], None]) -> Iterator[Status]:
        """Yield the status at intervals, until the run has been finished or stopped."""
        quick_until = time.monotonic() + _QUICK_POLLS_FOR_SECONDS
        while not (status := self._poll()).has_ended:
            check_for_stop()
            yield status
            if self._serial_engine:
                until = time.monotonic() + POLL_SECONDS
                while time.monotonic() < until:
                    self._serial_engine.step()
                    check_for_stop()
            else:
                is_quick = time.monotonic() < quick_until and not status.queued
                time.sleep(_QUICK_POLL_SECONDS if is_quick else poll_seconds(status))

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
        stop_run(self._cluster, self.run)
        if self._supervisor:
            self._supervisor.shut_down()
        if self._serial_engine:
            self._serial_engine.shut_down()
        # The run may have ended just before the stop, and then it must still be finished.
        deadline = time.monotonic() + 2 * LEASE_SECONDS
        while (status := self._watcher.poll()).is_finishing and time.monotonic() < deadline:
            time.sleep(POLL_SECONDS)
        return status
