"""Searching, filtering and sorting the console's table of items, in each kind of database."""

import json
from types import SimpleNamespace

import pytest

from crawler.service.console import item_table
from crawler.service.console.background import Background
from crawler.service.console.crawl_view import RunView
from crawler.service.console.item_table import Selection, first_items, sorted_items
from crawler.store.browsing import scanning
from crawler.store.browsing.runs import of_crawl
from crawler.store.publishing import publish
from tests.support.stores import page
from tests.support.waiting import eventually

ITEMS = [
    {"name": "Große Kanne", "price": 9.5, "added": "2031-02-01"},
    {"name": "ЧАЙНИК эмалированный", "price": {"amount": 100, "currency": "EUR"}, "added": "2030-12-31"},
    {"name": 'A 12" pan, 100% steel', "price": "20", "added": None},
    {"name": "茶壶", "price": None, "tags": ["Gift", "ΟΔΟΣΤΡΩΜΑ"], "weight": 0.00001},
    {"name": "line\nbreak", "price": "on request"},
]


def view_of(store, items):
    store.write("run", [page(id, json.dumps(item, ensure_ascii=False)) for id, item in enumerate(items, 1)])
    return RunView("shop", store, of_crawl(store, "shop")[-1], None, None)


def all_pages(read):
    rows, cursor = [], None
    while True:
        found = eventually(lambda cursor=cursor: read(cursor))
        assert found.before == len(rows)
        rows, cursor = rows + [row.values for row in found.rows], found.next
        if not cursor:
            return rows


def test_a_selection_finds_what_a_reader_of_the_table_would(store):
    run = view_of(store, ITEMS)
    cases = {
        Selection("GROßE kanne"): [0],
        Selection("чайник"): [1],
        Selection("ΟΔΟΣ gift"): [3],
        Selection("0.00001"): [3],
        Selection("壶"): [3],
        Selection('12"'): [2],
        Selection("%"): [2],
        Selection("100 eur"): [1],
        Selection("break"): [4],
        Selection("price"): [],
        Selection("kanne steel"): [],
        Selection(field="price", test="is above", value="10"): [1, 2],
        Selection(field="price", test="is above", value="£20"): [1],
        Selection(field="price", test="is below", value="1,000"): [],
        Selection(field="price", test="is", value="9.50"): [0],
        Selection(field="price", test="is not", value="20"): [0, 1, 3, 4],
        Selection(field="added", test="is below", value="2031-01-01"): [1],
        Selection(field="added", test="is empty"): [2, 3, 4],
        Selection(field="tags", test="contains", value="gift"): [3],
    }
    names = [item["name"] for item in ITEMS]
    found = {
        one: [names.index(row.values["name"]) for row in first_items(run, one, None).rows] for one in cases
    }
    assert found == cases


@pytest.mark.parametrize("seconds", [0, 60])
def test_paging_gives_each_item_once_with_the_kept_ones_even_if_every_step_runs_out_of_time(
    store, monkeypatch, seconds
):
    monkeypatch.setattr(item_table, "_SEARCH_SECONDS", seconds)
    monkeypatch.setattr(scanning, "_IDS_IN_STEP", 70)
    items = [{"sku": f"K{number}", "kind": "jug" if number % 2 else "mug"} for number in range(300)]
    view_of(store, items)
    store.mark_complete("run", True)
    store.begin_run("shop", 2, "next")
    store.write("next", [page(id, json.dumps(item)) for id, item in enumerate(items[:170], 1)])
    publish(store, "next", "healthy", "run", keeps_unreached=True)
    run = RunView("shop", store, of_crawl(store, "shop")[-1], None, None)

    assert all_pages(lambda cursor: first_items(run, Selection(), cursor)) == items
    assert all_pages(lambda cursor: first_items(run, Selection("jug"), cursor)) == items[1::2]


def test_numbers_are_sorted_by_value_and_empty_values_come_last_in_both_directions(store, monkeypatch):
    monkeypatch.setattr(item_table, "ROWS_ON_A_PAGE", 2)
    monkeypatch.setattr(item_table, "reopen", lambda *_: SimpleNamespace(store=store))
    monkeypatch.setattr(RunView, "size", len(ITEMS))
    run, background, names = view_of(store, ITEMS), Background(None), [item["name"] for item in ITEMS]

    def order(descending):
        rows = all_pages(
            lambda cursor: sorted_items(
                background, run, Selection(), "price", descending=descending, cursor=cursor
            )
        )
        return [names.index(row["name"]) for row in rows]

    assert (order(False), order(True)) == ([0, 2, 1, 4, 3], [4, 1, 2, 0, 3])
