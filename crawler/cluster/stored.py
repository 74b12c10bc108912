"""Finding a crawl's results, whether or not Redis still knows the crawl."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from crawler.cluster.cluster import Cluster, UnknownCrawl
from crawler.cluster.settings import Settings
from crawler.errors import CrawleryError
from crawler.frontier.runs import Run
from crawler.results.records import StoreError
from crawler.results.store import Store


@dataclass(frozen=True)
class Stored:
    store: Store
    id: str
    number: int
    # The crawl's --content, where that is known.
    content: str | None = None


@contextmanager
def stored_run(settings: Settings, name: str, number: int | None = None) -> Iterator[Stored]:
    """A run, by default the latest, in a store that is up to date."""
    with Cluster(settings, create=bool(settings.store)) as cluster:
        yield find_stored(cluster, name, number)


def find_stored(cluster: Cluster, name: str, number: int | None = None) -> Stored:
    try:
        current: Run | None = (found := cluster.find(name))
    except UnknownCrawl as unknown:
        current = None
        try:
            store = cluster.own_store(create=False)
        except StoreError:
            if cluster.settings.store:
                raise
            raise unknown from None
        if not store.runs(name):
            raise
    else:
        store = cluster.flush(found)
    if current and number in (None, current.number):
        return Stored(store, current.id, current.number, current.config.options.content)
    runs = store.runs(name)
    if matching := [run for run in runs if number in (None, run.number)]:
        return Stored(store, matching[-1].id, matching[-1].number)
    kept = ", ".join(str(run.number) for run in runs)
    raise CrawleryError(f'the crawl "{name}" has no run {number}; its runs are {kept}')
