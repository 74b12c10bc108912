"""A run holds one item for each key, whatever happens to the batches that bring them."""

import json
import random
from itertools import count

from crawler.model.item import Item
from crawler.store.snapshots import snapshot
from tests.support.stores import items_of, page, sql


def keyed(key, note=""):
    return Item.of(json.dumps({"sku": key, "note": note}), key=key)


def notes(store):
    return [(item["sku"], item["note"]) for item in map(json.loads, items_of(store))]


def test_the_first_item_with_a_key_is_kept_and_the_rest_are_counted(store):
    store.write(
        "run", [page(1, keyed("a", "first"), keyed("a"), keyed(None)), page(2, keyed("a"), keyed("b"))]
    )
    store.write("run", [page(3, keyed("b"), keyed(None), keyed("c"))])

    assert notes(store) == [("a", "first"), (None, ""), ("b", ""), (None, ""), ("c", "")]
    assert store.duplicate_items("run") == 3


def test_a_batch_that_is_written_twice_counts_once(store):
    for _ in range(2):
        store.write("run", [page(1, keyed("a")), page(2, keyed("a"))])

    assert (notes(store), store.duplicate_items("run")) == ([("a", "")], 1)


def test_a_page_that_is_fetched_again_keeps_its_key(store):
    store.write("run", [page(1, keyed("a", "old")), page(2, keyed("a", "other"))])
    store.write("run", [page(1, keyed("a", "new"), sequence=3)])

    assert (notes(store), store.duplicate_items("run")) == ([("a", "new")], 1)


def test_a_duplicate_takes_over_a_key_that_its_page_no_longer_gives(store):
    store.write("run", [page(1, keyed("a", "old")), page(2, keyed("a", "other"))])
    store.write("run", [page(1, sequence=3)])

    assert (notes(store), store.duplicate_items("run")) == ([("a", "other")], 0)


def test_an_item_from_a_failure_gives_way_to_one_from_a_page(store):
    store.write("run", [page(1, keyed("a", "error"), keyed("b", "error"), outcome="failed")])
    store.write("run", [page(2, keyed("a", "page"))])

    assert (notes(store), store.duplicate_items("run")) == ([("b", "error"), ("a", "page")], 1)


def test_each_run_has_keys_of_its_own_which_go_with_it(store):
    store.begin_run("shop", 2, "next", ["sku"])
    for run_id in ("run", "next"):
        store.write(run_id, [page(1, keyed("a"), keyed("a"))])
    store.delete_run("run")

    with snapshot(store, "next") as run:
        assert (list(run.items()), run.item_key()) == ([keyed("a")], ["sku"])
    for table in ("crawlery_item_keys", "crawlery_duplicate_items"):
        assert sql(store, f"SELECT count(*) FROM {table}") == [(1,)]


def test_no_order_of_replays_and_replacements_loses_or_doubles_a_key(store):
    chance, sequences = random.Random(1), count(1)
    batches, newest = [], {}
    for _ in range(40):
        batch = []
        for id in chance.choices(range(8), k=3):
            outcome = chance.choice(["done", "failed"])
            items = [keyed(key, outcome) for key in chance.choices("abcdefgh", k=chance.randrange(4))]
            batch.append(page(id, *items, sequence=next(sequences), outcome=outcome))
            newest[id] = batch[-1]
        batches.append(batch)
        store.write("run", batch)
        store.write("run", chance.choice(batches))

        given = [(item.key, commit.record.outcome) for commit in newest.values() for item in commit.items]
        # "done" sorts before "failed".
        best = {key: min(outcome for other, outcome in given if other == key) for key, _ in given}
        assert sorted(notes(store)) == sorted(best.items())
        assert store.duplicate_items("run") == len(given) - len(best)
        assert sql(store, "SELECT count(*) FROM crawlery_duplicate_items") == [(len(given) - len(best),)]
