"""The life of a page. Workers, `--serial`, `parse`, `shell`, `reparse` and `crawler.testing` all run it."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, nullcontext

from crawler.engine.fetch import fetch
from crawler.engine.interpret import interpret
from crawler.engine.page_hooks import NO_HOOKS, AssembledHooks
from crawler.engine.spider_hooks import apply_on_response
from crawler.frontier.protocol import Frontier, Outcome
from crawler.model.download import Downloader
from crawler.model.hot_path import quick_dataclass
from crawler.model.queued_request import PageTask
from crawler.options import Options
from crawler.spiders.spider import Spider
from crawler.wording import pluralize


def process(
    task: PageTask,
    frontier: Frontier,
    downloader: Downloader,
    spider: Spider,
    options: Options,
    parse_timer: Callable[[], AbstractContextManager[object]] = nullcontext,
) -> "TaskResult":
    """Make one try at one request. Each step returns a frozen value, and only the frontier keeps state."""
    # Wait until the crawl is running and the host is due. In a worker this also reads robots.txt
    # (robots_fetching.py). Features have their say here and before the commit (page_hooks.py).
    claim = frontier.claim(task)
    if claim is None:
        return TaskResult()

    download = fetch(claim, downloader, spider, options)
    if spider.hooks.on_response:
        with parse_timer():
            download = apply_on_response(claim, download, spider, options)
    claim = frontier.end_fetch(claim, download)

    # Decide what this is: a page for the spider to parse, a redirect, a sitemap, a failure or a retry.
    with parse_timer():
        outcome = interpret(claim, download, spider, options)
    if outcome.should_retry:
        return TaskResult(outcome, retry_in=frontier.retry(claim, outcome))

    # Keep the record and the items, and queue the requests that the page led to, in one atomic step.
    receipt = frontier.commit(claim, outcome)
    return TaskResult(outcome, receipt.committed, receipt.released)


@quick_dataclass
class TaskResult:
    # None if the request was not tried, because it went back to the queue or is with another task.
    outcome: Outcome | None = None
    committed: bool = False
    # The child tasks, which the caller sends to the broker.
    released: Sequence[PageTask] = ()
    # The seconds after which the caller must run this task again.
    retry_in: float | None = None

    @property
    def has_failed(self) -> bool:
        return self.committed and self.outcome is not None and self.outcome.record.outcome == "failed"

    @property
    def summary(self) -> str:
        """A few words for Flower and the debug log."""
        if self.outcome is None:
            return "put back"
        record, items = self.outcome.record, len(self.outcome.output.items)
        if self.outcome.should_retry:
            return "put back" if self.retry_in is None else str(record.reason)
        if not self.committed:
            return "lease lost"
        return f"{record.outcome}: {record.reason or record.status}, {pluralize(items, 'item')}"


def process_all(
    tasks: Iterable[PageTask],
    frontier: Frontier,
    downloader: Downloader,
    spider: Spider,
    options: Options,
    features: AssembledHooks = NO_HOOKS,
) -> Iterator[Outcome]:
    """Run a whole crawl in this process, one request at a time, and yield each request's final outcome."""
    for task in tasks:
        result = process(task, *features.around(task, frontier, downloader), spider, options)
        if result.outcome and result.committed:
            yield result.outcome
