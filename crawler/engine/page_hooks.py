"""How features join the pipeline.

A feature's page_hooks.py has a function `hooks_for(run: RunParts)`, which gives the `PageHooks` that this run
needs, if any. `assemble` collects them once for each run, in workers, `reparse`, `parse` and tests alike.
"""

import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from crawler import feature_list
from crawler.engine.additions import Additions, merged
from crawler.engine.loaded_crawl import LoadedCrawl
from crawler.errors import PageError
from crawler.frontier.protocol import Claim, Frontier, FrontierWrapper, Outcome, Receipt
from crawler.frontier.redis.feedback import feedback_from
from crawler.frontier.redis.leases import Lease
from crawler.model.cookie import Cookie
from crawler.model.download import Download, Downloader
from crawler.model.queued_request import PageTask
from crawler.options import Options
from crawler.spiders.spider import Spider


@dataclass(frozen=True)
class RunParts:
    """What a feature may use of a run."""

    spider: Spider
    options: Options
    # Whether the run's scope holds any of a URL's `scope_names`, such as "a.test" and "a.test/en/".
    in_scope: Callable[[list[str]], bool]
    # The run in Redis. None where the frontier is in memory, and the next two fields are for that case.
    live: LoadedCrawl | None = None
    cookies: Sequence[Cookie] = ()
    is_reparse: bool = False


@dataclass(slots=True)
class PageWork:
    """What the hooks know about one task."""

    task: PageTask
    frontier: Frontier
    # The downloader without any feature's wrapper, for a hook's own requests.
    downloader: Downloader
    claim: Claim = field(init=False)
    # Whatever a feature keeps from one of its hooks to the next, under a key of its own.
    notes: dict[str, Any] = field(default_factory=dict)

    def release_connection(self, crawl: LoadedCrawl, download: Download) -> None:
        """Call this before a request of the hook's own, since the host may allow only one connection."""
        if self.claim.holds_connection:
            self.report_fetch(crawl, download)
            self.claim = replace(self.claim, holds_connection=False)

    def report_fetch(self, crawl: LoadedCrawl, download: Download) -> None:
        """Tell the host's throttle how a download went, and give back the connection that it used."""
        # A session's cookies stay out of the run's own jar.
        download = replace(download, cookies=()) if self.claim.session else download
        Lease(crawl.redis, self.task).end_fetch(feedback_from(download, self.claim.jar))


class PageHooks:
    """One feature's part in one run. It serves many tasks at once, and overrides only what it needs."""

    def before_claim(self, work: PageWork) -> PageError | None:
        """An error ends the request without a fetch."""
        return None

    def before_commit(self, work: PageWork, outcome: Outcome) -> Additions | None:
        """Every feature gets the same outcome, without what the others add."""
        return None

    def wrap_downloader(self, work: PageWork, downloader: Downloader) -> Downloader:
        return downloader

    def wrap_frontier(self, work: PageWork, frontier: Frontier) -> Frontier:
        """For a feature that changes the claim itself, as sessions do."""
        return frontier


@dataclass(frozen=True)
class AssembledHooks:
    """The hooks of one run."""

    hooks: Sequence[PageHooks] = ()

    def around(
        self, task: PageTask, frontier: Frontier, downloader: Downloader
    ) -> tuple[Frontier, Downloader]:
        """The frontier and the downloader that the pipeline must use for this task."""
        work = PageWork(task, frontier, downloader)
        for hooks in self.hooks:
            work.frontier = hooks.wrap_frontier(work, work.frontier)
            downloader = hooks.wrap_downloader(work, downloader)
        return _HookedFrontier(work, self.hooks), downloader


NO_HOOKS = AssembledHooks()


def assemble(run: RunParts) -> AssembledHooks:
    modules = feature_list.modules_of("page_hooks").values()
    return AssembledHooks([hooks for module in modules for hooks in module.hooks_for(run)])


class _HookedFrontier(FrontierWrapper):
    def __init__(self, work: PageWork, hooks: Sequence[PageHooks]) -> None:
        super().__init__(work.frontier)
        self._work, self._hooks = work, hooks

    def claim(self, task: PageTask) -> Claim | None:
        if errors := [error for hooks in self._hooks if (error := hooks.before_claim(self._work))]:
            queued = self.peek(task)
            claim = Claim(task, queued, time.time(), min(errors, key=str)) if queued else None
        else:
            claim = self.inner.claim(task)
        if claim:
            self._work.claim = claim
        return claim

    def commit(self, claim: Claim, outcome: Outcome) -> Receipt:
        work = self._work
        work.claim = claim
        additions = [added for hooks in self._hooks if (added := hooks.before_commit(work, outcome))]
        if not additions:
            return self.inner.commit(work.claim, outcome)
        released = [task for added in additions for task in added.released]
        if any(added.puts_back for added in additions):
            self.requeue(work.task)
            return Receipt(committed=False, released=released)
        receipt = self.inner.commit(work.claim, merged(outcome, additions))
        for added in additions:
            if receipt.committed and added.after_commit:
                released += added.after_commit()
        return replace(receipt, released=[*released, *receipt.released])
