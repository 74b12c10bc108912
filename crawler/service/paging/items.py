"""A run's items, a page at a time. A cursor stays with its run, even once another is published."""

from dataclasses import dataclass

from crawler.errors import NotFound
from crawler.frontier.redis.status import Status
from crawler.runtime.cluster import Cluster
from crawler.service.paging import cursors
from crawler.service.saved_definition import store_of_crawl
from crawler.service.stored import find_published
from crawler.store.item_pages import ListedItem, Position, items_from
from crawler.store.open_run import OpenRun


@dataclass(frozen=True)
class ItemPage:
    run: int
    # Each item as JSON, with the cursor that follows it.
    items: list[tuple[str, str]]
    # None once the run has ended and has no more. While it goes on, later calls may give more.
    next: str | None
    is_running: bool


def read_items(
    cluster: Cluster, name: str, *, run: int | None, cursor: str | None, limit: int, max_bytes: int
) -> ItemPage:
    """By default, those of the published run or, if the crawl has none, of the latest."""
    if cursor:
        run_id, is_kept, after = cursors.decode(cursor, str, bool, int)
        opened, position = reopen(cluster, name, run_id), Position(is_kept, after)
    else:
        opened, position = find_published(cluster, name, run), Position()
    is_running = may_get_more(opened.status)
    found = next_items(opened, position, limit, max_bytes)
    last = found[-1].position if found else position
    has_more = is_running or bool(found and next_items(opened, last, 1, 0))
    items = [(one.data, cursors.encode(opened.id, *one.position)) for one in found]
    return ItemPage(opened.number, items, cursors.encode(opened.id, *last) if has_more else None, is_running)


def next_items(run: OpenRun, position: Position, limit: int, max_bytes: int) -> list[ListedItem]:
    return items_from(run.store, run.id, position, limit, max_bytes, is_running=may_get_more(run.status))


def may_get_more(status: Status | None) -> bool:
    """A run that has been stopped still gets the results of its pages in flight."""
    return bool(status and (not status.has_ended or status.in_flight or status.outbox))


def reopen(cluster: Cluster, name: str, run_id: str) -> OpenRun:
    """Unlike `find_stored`, this checks nothing, so its cost does not grow with the run."""
    run, status = cluster.current(name, hosts=0) or (None, None)
    if run and status and run.id == run_id:
        return OpenRun.of(run, cluster.flush(run) if status.outbox else cluster.store_of(run), status)
    store = store_of_crawl(cluster, name)
    if not (store and (stored := next((one for one in store.runs(name) if one.id == run_id), None))):
        raise NotFound(f'the run that the cursor is for has been deleted, or is not one of "{name}"')
    return OpenRun(store, name, run_id, stored.number)
