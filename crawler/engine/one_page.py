"""Getting one page with no Redis, for a login, `crawlery parse` and `crawlery shell`."""

from collections.abc import Iterable

from crawler.engine.page_hooks import NO_HOOKS, AssembledHooks
from crawler.engine.pipeline import process_all
from crawler.frontier.protocol import Frontier, Outcome
from crawler.model.download import Downloader
from crawler.model.queued_request import PageTask
from crawler.model.request import Request
from crawler.options import Options
from crawler.parsing.page import Page
from crawler.reasons import Reason
from crawler.spiders.hooks import Hooks
from crawler.spiders.spider import Spider, SpiderOutput, SpiderSource


def follow_redirects(
    tasks: Iterable[PageTask],
    frontier: Frontier,
    downloader: Downloader,
    hooks: Hooks,
    options: Options,
    features: AssembledHooks = NO_HOOKS,
) -> tuple[Outcome, Page | None]:
    """How a frontier's only seed ended after its redirects, and its page unless it failed."""
    spider = _PageKeeper(SpiderSource("site"))
    spider.hooks = hooks
    outcomes = process_all(tasks, frontier, downloader, spider, options, features)
    return next(outcome for outcome in outcomes if outcome.record.reason != Reason.REDIRECT), spider.page


class _PageKeeper(Spider):
    """Keeps the page that it is given, of whatever type."""

    seed_sitemap_kinds = ()
    page: Page | None = None

    def _parse(self, request: Request, page: Page) -> SpiderOutput:
        self.page = page
        return SpiderOutput()
