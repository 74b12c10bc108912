"""Giving a run's items as they are stored."""

import time
from collections.abc import Iterator

from crawler.errors import Conflict, CrawleryError
from crawler.runtime.cluster import Cluster
from crawler.service.ending import raise_if_failed
from crawler.service.item_feed import ItemFeed
from crawler.service.queries.summary import summarise
from crawler.service.watching import POLL_SECONDS, RunWatcher


def followed_items(cluster: Cluster, name: str) -> Iterator[list[str]]:
    """The latest run's own items as JSON, in batches, from the first until the run has ended.

    Its items come before its verdict, so a run that is held back or stopped ends this with an error.
    """
    run = cluster.find(name)
    feed, watcher = ItemFeed(cluster, run), RunWatcher(cluster, run)
    while True:
        status = watcher.poll()
        while (texts := feed.read(is_running=not status.has_ended)) is not None:
            yield texts
        if status.has_ended:
            break
        time.sleep(POLL_SECONDS)
    if not status.is_finished:
        raise (
            CrawleryError(status.stop_reason)
            if status.stop_reason
            else Conflict(f"run {run.number} is stopped")
        )
    raise_if_failed(status, summarise(cluster, run, status))
