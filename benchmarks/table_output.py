"""How the time and the memory of an export to a PostgreSQL table grow with the number of items."""

import json
import tempfile

from benchmarks.measure import CRAWLERY, measure
from crawler.store.publishing import publish
from crawler.store.store import Store
from tests.support.postgres import Postgres
from tests.support.stores import page

_ITEMS_PER_PAGE = 20
_PAGES_PER_BATCH = 500


def _store_run(path, items):
    def product(number):
        return json.dumps(
            {"sku": f"S{number}", "name": f"Product {number}", "price": number / 4, "tags": ["a"]}
        )

    def listing(id):
        return page(id, *map(product, range((id - 1) * _ITEMS_PER_PAGE, id * _ITEMS_PER_PAGE)))

    with Store.open(path, create=True) as store:
        store.begin_run("shop", 1, "run")
        ids = range(1, items // _ITEMS_PER_PAGE + 1)
        for start in range(0, len(ids), _PAGES_PER_BATCH):
            store.write("run", map(listing, ids[start : start + _PAGES_PER_BATCH]))
        store.mark_complete("run", True)
        publish(store, "run", "healthy", None, keeps_unreached=True)


def table_output(size):
    """A first export, and a second that finds every row unchanged, for 100,000 items and for a million."""
    figures = {}
    with Postgres() as server:
        for items in (round(100_000 * size), round(1_000_000 * size)):
            with tempfile.TemporaryDirectory(prefix="crawlery-bench-") as folder:
                _store_run(path := f"{folder}/results.db", items)
                export = [
                    CRAWLERY,
                    "export",
                    "shop",
                    "--store",
                    path,
                    "-o",
                    f"{server.new_database()}?table=shop",
                ]
                first, again = measure([export], folder), measure([export], folder)
                figures[items] = {
                    "first_seconds": first.seconds,
                    "again_seconds": again.seconds,
                    "peak_mb": max(first.peak_mb, again.peak_mb),
                }
    small, large = figures.values()
    return figures | {"ten_times_the_items": {name: large[name] / small[name] for name in small}}
