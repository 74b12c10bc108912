"""Running a crawl from Python."""

import json
import logging
import os
import tempfile
import threading
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, suppress
from copy import deepcopy
from dataclasses import fields
from typing import Any, Self

from crawler.cluster import control
from crawler.cluster.cluster import Cluster
from crawler.cluster.plan import make_plan
from crawler.cluster.run_health import readable_healths
from crawler.cluster.runner import CrawlRunner
from crawler.cluster.settings import SETTING_VARIABLES, Settings, WorkerOptions
from crawler.cluster.status_text import status_json
from crawler.errors import CrawleryError, UsageError
from crawler.frontier.redis import runs
from crawler.frontier.redis.status import Status
from crawler.options import validate_options
from crawler.store.queries import StoredItem, items_after

Target = str | os.PathLike[str]

log = logging.getLogger(__name__)
_WORKER_OPTIONS = {field.name for field in fields(WorkerOptions)} - {"spiders", "log_level", "log_json"}


def crawl(
    target: Target | Sequence[Target] = (),
    *,
    name: str | None = None,
    seeds: Target | Sequence[Target] | None = None,
    arguments: Mapping[str, str] | None = None,
    new_run: bool = False,
    serial: bool = False,
    **options: Any,
) -> "Crawl":
    """Start a crawl of URLs, a spider file or a spec, as `crawlery run` does. Use the result in a `with`.

    `options` are that command's flags with "_" for "-", such as `rate`, `workers` or `redis`.
    Without a `name`, nothing of the crawl is kept once the `with` ends.
    """
    settings = {key: options.pop(key) for key in SETTING_VARIABLES if key in options}
    worker_options = WorkerOptions(**{key: options.pop(key) for key in _WORKER_OPTIONS if key in options})
    if not isinstance(arguments or {}, Mapping):
        raise UsageError('crawl() takes its arguments as a dict, like arguments={"size": "m"}')
    plan = make_plan(
        _as_strings(target, "a URL, the path of a spider or a spec"),
        validate_options(options, "crawl()"),
        seed_files=_as_strings(seeds or (), "as its seeds the path of a file of URLs"),
        arguments=arguments,
        name=name or f"temporary-{os.urandom(4).hex()}",
    )
    with ExitStack() as exit_stack:
        if not name:
            settings["state"] = exit_stack.enter_context(tempfile.TemporaryDirectory(prefix="crawlery-"))
        cluster = exit_stack.enter_context(Cluster(Settings.resolve(**settings), create=True))
        runner = CrawlRunner(cluster, plan, worker_options, new_run=new_run, serial=serial)
        if not name and (cluster.settings.redis or cluster.settings.store):
            exit_stack.callback(control.delete, cluster, plan.name)
        exit_stack.enter_context(runner)
        for _ in runner.seed():
            pass
        for warning in (*cluster.warnings, *plan.warnings, *plan.problems):
            log.warning("%s", warning)
        return Crawl(cluster, runner, exit_stack.pop_all())


def _as_strings(given: Target | Sequence[Target], expected: str) -> list[str]:
    values = [given] if isinstance(given, str | os.PathLike) else given
    if not isinstance(values, Sequence) or not all(isinstance(value, str | os.PathLike) for value in values):
        raise UsageError(f"crawl() takes {expected}, or a list of those")
    return [os.fspath(value) for value in values]


class _GivenItems:
    """A dedicated worker that replaces a dead one stores the run's items again, each for the same request."""

    def __init__(self, *, may_repeat: bool) -> None:
        self._may_repeat = may_repeat
        # By request: how many of its items were given, and its latest commit with the items read of that.
        self._counts: Counter[int] = Counter()
        self._commits: dict[int, tuple[int, int]] = {}

    def add(self, item: StoredItem) -> bool:
        """Returns whether the item is new."""
        if not self._may_repeat:
            return True
        sequence, read = self._commits.get(item.page, (0, 0))
        read = read + 1 if sequence == item.sequence else 1
        self._commits[item.page] = item.sequence, read
        is_new = read > self._counts[item.page]
        self._counts[item.page] += is_new
        return is_new


class Crawl:
    """A crawl that runs in the background. Leaving its `with` stops it if it has not finished."""

    def __init__(self, cluster: Cluster, runner: CrawlRunner, exit_stack: ExitStack) -> None:
        self.name = runner.run.name
        self._cluster, self._runner, self._exit_stack = cluster, runner, exit_stack
        self._error: Exception | None = None
        self._last_stats: dict[str, Any] | None = None
        self._is_closed = self._was_error_raised = False
        self._thread = threading.Thread(target=self._run_to_end, daemon=True)
        self._thread.start()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, raised: object = None, *_: object) -> None:
        if not self._is_closed:
            self._is_closed = True
            with self._exit_stack:
                self.stop()
            if not (raised or self._was_error_raised):
                self._raise_if_failed()

    def _run_to_end(self) -> None:
        try:
            for _ in self._runner.crawl():
                pass
            status = self._runner.shut_down()
            self._last_stats = self._stats_of(status)
            if status.stop_reason:
                raise CrawleryError(status.stop_reason)
        except Exception as error:
            # Redis may be what failed, so do not wait for it again.
            self._cluster.redis.timeout = 0
            self._error = error
            with suppress(CrawleryError):
                control.stop(self._cluster, self._runner.run)

    def _raise_if_failed(self) -> None:
        if self._error:
            self._was_error_raised = True
            raise self._error

    def items(self) -> Iterator[dict[str, Any]]:
        """Yield the run's items from the first, as they arrive, until the run finishes or is stopped."""
        run, last_id = self._runner.run, 0
        given = _GivenItems(may_repeat=run.config.spider.dedicated_workers == "one")
        while True:
            if self._is_closed:
                raise CrawleryError("this crawl is closed; read its items inside the `with` block")
            has_ended = not self._thread.is_alive()
            batch = items_after(self._cluster.store_of(run), run.id, last_id, 200, is_running=not has_ended)
            for item in batch:
                last_id = item.id
                if given.add(item):
                    yield json.loads(item.text)
            if batch:
                continue
            if has_ended:
                break
            self._thread.join(0.1)
        self._raise_if_failed()
        # The caller now has every item, so the next crawl with this name begins a new run.
        runs.mark_delivered(self._cluster.redis, run)

    def stats(self) -> dict[str, Any]:
        """The crawl's figures, as `crawlery status --json` prints them."""
        self._raise_if_failed()
        if self._is_closed and self._last_stats:
            return deepcopy(self._last_stats)
        return self._stats_of(self._cluster.status(self._runner.run))

    def _stats_of(self, status: Status) -> dict[str, Any]:
        run_id = self._runner.run.id
        health = readable_healths(self._cluster, {run_id: status}).get(run_id)
        return status_json(status, self._cluster.settings, health)

    def stop(self) -> None:
        """Stop, and return once the pages in flight have been committed."""
        if self._thread.is_alive():
            control.stop(self._cluster, self._runner.run)
        if self._thread is not threading.current_thread():
            self._thread.join()
