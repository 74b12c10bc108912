"""The status of crawls for programs, including those crawls that have a definition and no run in Redis."""

from contextlib import suppress
from typing import Any

from crawler.errors import NotFound
from crawler.frontier.redis import runs
from crawler.runtime.cluster import Cluster
from crawler.service.paging import cursors
from crawler.service.queries import status
from crawler.store.jobs import definitions
from crawler.store.store import Store


def status_of(cluster: Cluster, store: Store, name: str) -> dict[str, Any]:
    try:
        return status.of_crawl(cluster, name).to_dict()
    except NotFound:
        if not definitions.load(store, name):
            raise
    return {"name": name, "state": "defined"}


def statuses(
    cluster: Cluster, store: Store, cursor: str | None, limit: int
) -> tuple[list[dict[str, Any]], str | None]:
    """In the order of their names. Also returns the next cursor."""
    [after] = cursors.decode(cursor, str) if cursor else [""]
    names = sorted(name for name in {*runs.names(cluster.redis), *definitions.names(store)} if name > after)
    found = []
    for name in names[:limit]:
        # It may have been deleted meanwhile.
        with suppress(NotFound):
            found.append(status_of(cluster, store, name))
    return found, cursors.encode(names[limit - 1]) if len(names) > limit else None


def is_running(cluster: Cluster, name: str) -> bool:
    _, current = cluster.current(name, hosts=0) or (None, None)
    return bool(current and not current.has_ended)
