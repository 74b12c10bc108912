"""Following a run from call to call, with no thread that waits for it."""

import time
from dataclasses import dataclass
from typing import Any

from crawler.runtime.cluster import Cluster
from crawler.service.paging import cursors
from crawler.service.paging.items import may_get_more, next_items, reopen
from crawler.service.queries.status import describe_run, full_status
from crawler.store.item_pages import Position

_STATUS_SECONDS = 0.5
_MAX_ITEMS, _MAX_BYTES = 500, 2_000_000


@dataclass(frozen=True)
class Update:
    # Each item as JSON, with the cursor that follows it.
    items: list[tuple[str, str]]
    # None if it has not changed, or was given a moment ago.
    status: dict[str, Any] | None
    has_ended: bool


class Follower:
    """Follows the crawl's latest run, or that of the cursor. Items kept from earlier runs are left out."""

    def __init__(self, cluster: Cluster, name: str, cursor: str | None, *, with_items: bool) -> None:
        self._cluster, self._name, self._with_items = cluster, name, with_items
        run_id, is_kept, after = cursors.decode(cursor, str, bool, int) if cursor else ("", False, 0)
        self._run_id, self._position = str(run_id), Position(is_kept, after)
        self._last_status: dict[str, Any] = {}
        self._status_at = 0.0

    def poll(self) -> Update:
        cluster = self._cluster
        self._run_id = self._run_id or cluster.find(self._name).id
        # The status is read first, so no item can come after the end.
        run = reopen(cluster, self._name, self._run_id)
        found = next_items(run, self._position, _MAX_ITEMS, _MAX_BYTES) if self._with_items else []
        if own := [item for item in found if not item.position.is_kept]:
            self._position = own[-1].position
        items = [(item.data, cursors.encode(run.id, *item.position)) for item in own]
        if not (items or may_get_more(run.status)):
            return Update([], self._final_status(run.number), has_ended=True)
        if not run.status or time.monotonic() < self._status_at + _STATUS_SECONDS:
            return Update(items, None, has_ended=False)
        status, before = describe_run(cluster, run.status).to_dict(), self._last_status
        self._last_status, self._status_at = status | {"elapsed": 0}, time.monotonic()
        return Update(items, status if self._last_status != before else None, has_ended=False)

    def _final_status(self, number: int) -> dict[str, Any]:
        run, status = self._cluster.current(self._name) or (None, None)
        if run and status and run.id == self._run_id:
            return full_status(self._cluster, run, status).to_dict()
        return {"name": self._name, "run": number, "state": "replaced"}
