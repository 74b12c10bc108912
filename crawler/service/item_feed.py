"""Reading a run's items as they are stored."""

from collections import Counter

from crawler.frontier.redis.runs import Run
from crawler.runtime.cluster import Cluster
from crawler.store.queries import StoredItem, items_after

_BATCH = 200


class ItemFeed:
    """Gives each item of a run once, from the first."""

    def __init__(self, cluster: Cluster, run: Run) -> None:
        self._cluster, self._run, self._last_id = cluster, run, 0
        # By request: how many of its items were given, and its latest commit with the items read of that.
        self._counts: Counter[int] = Counter()
        self._commits: dict[int, tuple[int, int]] = {}

    def read(self, *, is_running: bool) -> list[str] | None:
        """The next items as JSON, or None if there are no more for now."""
        store = self._cluster.store_of(self._run)
        if not (batch := items_after(store, self._run.id, self._last_id, _BATCH, is_running=is_running)):
            return None
        self._last_id = batch[-1].id
        return [item.text for item in batch if self._is_new(item)]

    def _is_new(self, item: StoredItem) -> bool:
        """A dedicated worker that replaces a dead one stores the run's items again, for the same requests."""
        if self._run.config.spider.dedicated_workers != "one":
            return True
        sequence, read = self._commits.get(item.page, (0, 0))
        read = read + 1 if sequence == item.sequence else 1
        self._commits[item.page] = item.sequence, read
        is_new = read > self._counts[item.page]
        self._counts[item.page] += is_new
        return is_new
