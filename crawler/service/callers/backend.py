"""What all of a server's calls share."""

from collections.abc import Sequence
from contextlib import ExitStack, closing
from pathlib import Path
from typing import Any

from crawler.browser.chromium import find_chromium
from crawler.errors import CrawleryError
from crawler.options import Options
from crawler.runtime.cluster import Cluster
from crawler.runtime.settings import Settings, WorkerOptions
from crawler.runtime.variables import secret_options
from crawler.service.paging.listings import Listings
from crawler.service.paging.search import Searcher
from crawler.service.plan import check_options
from crawler.service.scraping.scraper import Scraper
from crawler.spiders.loading import site_spider

# A caller is told that Redis is away sooner than its own client would give up.
_REDIS_PATIENCE_SECONDS = 10


class Backend(ExitStack):
    """Use this in a `with`. Any thread may use it."""

    def __init__(self, settings: Settings, given_options: dict[str, Any], workers: WorkerOptions) -> None:
        super().__init__()
        self.given_options = _completed(given_options, workers)
        self.options: Options = check_options(site_spider(), self.given_options)
        # Loading a spider runs its file, so callers may name only those in folders that were given for that.
        self.offered_folders: Sequence[Path] = workers.spiders
        self.spider_folders: Sequence[Path] = workers.spiders or (Path.cwd(),)
        with ExitStack() as opened:
            self.cluster = opened.enter_context(Cluster(settings, patience=_REDIS_PATIENCE_SECONDS))
            self.cluster.prepare_for_work()
            self.store = self.cluster.configured_store(create=True)
            scraper = Scraper(self.cluster.redis, self.store, self.options, workers.browser_concurrency)
            self.scraper = opened.enter_context(closing(scraper))
            self.push(opened.pop_all())
        self.listings, self.searcher = Listings(self.cluster), Searcher(self.cluster)

    def is_working(self) -> bool:
        try:
            self.cluster.redis.command("PING")
            self.store.check_project(self.cluster.settings.project or "", claim=False)
        except CrawleryError:
            return False
        return True


def _completed(given: dict[str, Any], workers: WorkerOptions) -> dict[str, Any]:
    # A login in the environment is not used, since any caller could have it sent to a site of their own.
    options: dict[str, Any] = secret_options({"auth", "header", "login", *given}) | given
    if options.get("ca_bundle"):
        options["ca_bundle"] = str(Path(options["ca_bundle"]).resolve())
    if "render" not in options and workers.browsers and has_browser():
        options["render"] = "auto"
    return options


def has_browser() -> bool:
    try:
        find_chromium()
    except CrawleryError:
        return False
    return True
