"""Running a spider's last step, such as Scrapy's item pipelines, once over a run that has finished."""

import json
import logging
import tempfile

from crawler.cluster.cluster import Cluster
from crawler.frontier.redis import runs
from crawler.frontier.redis.runs import Run
from crawler.frontier.redis.status import Status
from crawler.model.item import Item, as_item
from crawler.spiders.loading import reload_spider
from crawler.spiders.spider import LAST_STEP_ATTACHMENT, Spider

log = logging.getLogger(__name__)


def run_last_step(cluster: Cluster, run: Run, status: Status, spider: Spider | None = None) -> Status:
    """Return the status, with the new number of items. After a kill, the step runs again from its start."""
    if not run.config.spider.has_last_step or status.state != "finished":
        return status
    # These import SQLAlchemy, which is slow, and would delay the start of a crawl.
    from crawler.store import last_step, queries

    store = cluster.flush(run)
    if (through := last_step.unfinished_through(store, run.id)) is not None:
        spider = spider or reload_spider(run.config.spider, run.config.spider_path)
        # The results wait in a file, so that the store is not locked while the user's code runs.
        with tempfile.TemporaryFile("w+") as results:
            with queries.snapshot(store, run.id) as stored:
                reason = "budget_spent" if status.budget_spent and status.queued else "finished"
                for id, item in spider.last_step(
                    lambda: stored.attachments(LAST_STEP_ATTACHMENT), stored.file, run.config.options, reason
                ):
                    print(json.dumps([id, item, as_item(item).type_name, as_item(item).key]), file=results)
            size = results.tell()
            results.seek(0)
            items = ((id, Item.of(*rest)) for id, *rest in map(json.loads, results))
            last_step.replace_items(store, run.id, items, through, size)
    duplicates = store.duplicate_items(run.id)
    counts = {"items": queries.item_count(store, run.id) + duplicates, "duplicate_items": duplicates}
    runs.set_counts(cluster.redis, run, counts, {})
    return cluster.status(run)


def warn_if_unfinished(cluster: Cluster, run: Run) -> None:
    from crawler.store import last_step

    if run.config.spider.has_last_step and last_step.unfinished_through(cluster.store_of(run), run.id):
        wait = cluster.settings.command("wait", run.name)
        log.warning(
            "these items have not been through the spider's pipelines; `%s` runs those at the end", wait
        )
