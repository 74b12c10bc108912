"""A worker's standing in its run: it reports often, and learns from the replies whether it may stay."""

import logging
import threading
import time
from collections.abc import Callable, Mapping
from dataclasses import replace

from crawler.engine.worker.engine import Engine
from crawler.errors import CrawleryError
from crawler.frontier.redis import runs
from crawler.frontier.redis.dedicated import Membership, Report, WorkerNotWanted
from crawler.frontier.redis.runs import Run

log = logging.getLogger(__name__)

_REPORT_SECONDS = 0.1


class RunMember:
    def __init__(self, engine: Engine, run: Run, describe: Callable[[BaseException], str]) -> None:
        """Join the run. Raises WorkerNotWanted."""
        self.engine, self.run, self._describe = engine, run, describe
        self.is_spread = run.config.spider.dedicated_workers == "many"
        self.membership = Membership(engine.redis, run.id, engine.worker)
        # What it tells the run. Until the spider is open, it is not known which requests must be replayed.
        self.report: Callable[[], Report] = lambda: Report(holds_queue=not self.is_spread)
        # The run as it was on joining, and as it was last seen.
        self.at_joining = self.progress = self.membership.check_in(replace(self.report(), joins=True))
        # Why the run must stop, and whether only this process must.
        self._stop_reason: str | None = None
        self._is_unwanted = False
        # It takes no more tasks, and then, it no longer waits for the pages that it has.
        self.is_leaving = self.has_given_up = False
        self._has_left = False
        self._lock = threading.Lock()
        self.in_background(self._keep_reporting)

    @property
    def has_failed(self) -> bool:
        return self._is_unwanted or self._stop_reason is not None

    @property
    def must_leave(self) -> bool:
        return self.has_failed or self.progress.state != "running" or self.engine.is_shutting_down

    def guarded(self, step: Callable[[], object]) -> None:
        """Run a step whose failure must stop the run, with that as the reason."""
        try:
            step()
        except WorkerNotWanted:
            self._is_unwanted = True
        except BaseException as error:
            reason = str(error) if isinstance(error, CrawleryError) else self._describe(error)
            self._stop_reason = self._stop_reason or reason

    def in_background(self, step: Callable[[], object]) -> None:
        threading.Thread(target=self.guarded, args=(step,), daemon=True).start()

    def give_way(self, cause: str) -> None:
        """End this process, so that another takes the run from what is stored."""
        if not self._is_unwanted:
            self._is_unwanted = True
            log.warning("A new worker takes over, because %s", cause, extra={"crawl": self.run.name})

    def _keep_reporting(self) -> None:
        while self.report_now():
            time.sleep(_REPORT_SECONDS)

    def report_now(self) -> bool:
        with self._lock:
            if not self._has_left:
                self.progress = self.membership.check_in(self.report())
            return not self._has_left

    def stop_run_if_failed(self) -> None:
        if self._stop_reason and not self._is_unwanted:
            list(runs.stop(self.engine.redis, self.run, self._stop_reason))

    def leave(self, state: Mapping[str, str], *, has_closed: bool) -> None:
        with self._lock:
            self._has_left = True
            self.membership.check_in(replace(self.report(), leaves=True, has_closed=has_closed, state=state))
