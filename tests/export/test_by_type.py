import os
from pathlib import Path

import pytest

from crawler.errors import CrawleryError, UsageError
from crawler.export import check_output, export_run
from crawler.model.item import Item
from crawler.store.snapshots import snapshot
from tests.support.stores import page, sql


def exported(store, target, run_id="run"):
    """The number of items in each file, and the warnings."""
    warnings = []
    with snapshot(store, run_id) as run:
        return {one.target: one.count for one in export_run(target, run, None, warnings.append)}, warnings


def test_each_type_gets_a_file_with_its_own_columns(store):
    products = [Item.of(f'{{"sku":{n}}}', "Product") for n in (1, 2)]
    review = page(2, '{"stars":5}', products[1], parser="parse_review", files={"ab.png": b"image"})
    store.write("run", [page(1, products[0]), review])

    assert exported(store, "shop-{type}.csv") == ({"shop-Product.csv": 2, "shop-parse_review.csv": 1}, [])
    assert Path("shop-Product.csv").read_text("utf-8-sig").split() == ["sku", "1", "2"]
    assert Path("shop-parse_review.csv").read_text("utf-8-sig").split() == ["stars", "5"]
    assert Path("files/ab.png").read_bytes() == b"image"


def test_an_item_that_was_stored_without_a_type_has_its_parsers(store):
    store.write("run", [page(1, "{}", parser="city"), page(2, "{}", "{}", parser="person")])
    sql(store, "UPDATE crawlery_items SET type = NULL")

    assert exported(store, "{type}.jsonl")[0] == {"city.jsonl": 1, "person.jsonl": 2}


def test_a_type_cannot_leave_the_folder_or_take_anothers_file(store):
    types = ["../up", "Book", "book", "..", "a/b", "a b", "é" * 300]
    store.write("run", [page(1, *(Item.of("{}", name) for name in types))])

    exported(store, "{type}.json")

    names = {"up", "Book", "book_2", "item", "a-b", "a-b_2", "é" * 50}
    assert {path.stem for path in Path().glob("*.json")} == names


def test_no_file_is_replaced_if_one_cannot_be(store):
    store.write("run", [page(1, Item.of("{}", "a"), Item.of("{}", "b"))])
    Path("a.csv").write_text("old")
    os.mkdir("b.csv")

    with pytest.raises(CrawleryError, match=r'"b\.csv": it is a folder'):
        exported(store, "{type}.csv")
    assert Path("a.csv").read_text() == "old"


def test_the_file_of_a_type_that_has_gone_is_kept_and_named(store):
    store.write("run", [page(1, Item.of("{}", "Product"), Item.of("{}", "Review"))])
    exported(store, "{type}.jsonl")
    store.begin_run("shop", 2, "next")
    store.write("next", [page(1, Item.of("{}", "Product"))])

    assert exported(store, "{type}.jsonl", "next") == (
        {"Product.jsonl": 1},
        ['Review.jsonl was left as it was, since this run has no items of the type "Review"'],
    )
    assert Path("Review.jsonl").read_text() == "{}\n"


def test_a_run_without_items_says_that_it_wrote_nothing(store):
    assert exported(store, "{type}.csv") == ({}, ["there are no items, so no {type}.csv was written"])


@pytest.mark.parametrize(
    ("target", "cause"),
    [
        ("{type}/items.csv", "name of a folder"),
        ("{type}/", "name of a folder"),
        ("{type}.warc.gz", "have no type"),
        ("items.{type}", "cannot tell the format"),
    ],
)
def test_a_name_that_cannot_be_split_by_type_is_refused(target, cause):
    with pytest.raises(UsageError, match=cause):
        check_output(target)
