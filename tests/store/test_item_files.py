"""Items are read with the names of their files, whichever of the two reached the store first."""

import json

from crawler.model.file_links import FILE_PARSER, file_urls, placeholder
from crawler.model.queued_request import hop_id_after
from crawler.options import Options
from crawler.spiders.items import item_json
from crawler.store.queries import items_after
from tests.support.stores import items_of, page

SITE = "https://shop.test/"


def item(*names, **fields):
    return item_json(
        {**fields, "é": [placeholder(SITE + name) for name in names]}, Options(item_key=("sku",))
    )


def id_of(name):
    (id,) = file_urls([item(name)])
    return id


def fetched(name, sequence=1, **fields):
    return page(id_of(name), sequence=sequence, url=SITE + name, parser=FILE_PARSER, **fields)


def names(texts):
    return [json.loads(text)["é"] for text in texts]


def ready(store):
    return names(item.text for item in items_after(store, "run", 0, 10, is_running=True))


def test_a_file_may_be_stored_before_or_after_its_item(store):
    store.write("run", [fetched("early", file="1.png"), page(1, item("early", "late"))])
    assert names(items_of(store)) == [["1.png", None]]

    store.write("run", [fetched("late", file="2.png")])
    assert names(items_of(store)) == [["1.png", "2.png"]]


def test_a_failed_file_has_its_name_after_a_retry(store):
    store.write("run", [page(1, item("a")), fetched("a", outcome="failed")])
    assert names(items_of(store)) == [[None]]

    store.write("run", [fetched("a", sequence=2, file="a.png")])
    assert names(items_of(store)) == [["a.png"]]


def test_many_items_keep_their_order_and_their_own_files(store):
    wanted = [[f"{n}.png"] if n % 3 else [] for n in range(250)]
    store.write("run", [page(n, item(*files)) for n, files in enumerate(wanted)])
    store.write("run", [fetched(name, file=name) for files in wanted for name in files])

    assert names(items_of(store)) == wanted


def test_another_runs_file_is_not_used(store):
    store.begin_run("shop", 2, "next")
    store.write("run", [fetched("a", file="a.png")])
    store.write("next", [page(1, item("a"))])

    assert names(items_of(store, "next")) == [[None]]


def test_a_duplicate_that_takes_over_a_key_brings_its_files(store):
    store.write("run", [page(1, item("a", sku=1)), page(2, item("b", sku=1)), fetched("b", file="b.png")])
    store.write("run", [page(1, sequence=3)])

    assert names(items_of(store)) == [["b.png"]]


def test_a_running_crawl_gives_an_item_once_its_files_have_ended(store):
    first = page(1, item(), item("moved", "gone", "ad"), item(), refusals=[(SITE + "ad", "excluded")])
    store.write("run", [first, fetched("gone", outcome="failed"), fetched("moved", location=SITE + "new")])
    assert ready(store) == [[]]

    store.write("run", [page(hop_id_after(id_of("moved")), sequence=2, file="new.png")])
    assert ready(store) == [[], ["new.png", None, None], []]


def test_a_refused_link_to_a_files_url_does_not_end_the_wait_for_it(store):
    store.write("run", [page(1, item("a"), refusals=[(SITE + "a", "out_of_scope")])])

    assert ready(store) == []
