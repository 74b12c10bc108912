"""What a published run keeps of the one before, in each kind of database."""

import json

import pytest

from crawler.features.health import history
from crawler.model.item import Item
from crawler.store.open_run import OpenRun
from crawler.store.publishing import publish
from crawler.store.removals import Removals
from crawler.store.snapshots import snapshot
from tests.support.stores import items_of, page, sql


@pytest.fixture
def night(store):
    """Publishes a run with these commits, drops the one before, and returns the values of its items."""
    ids = []

    def play(*commits, complete=True, key=()):
        ids.append(f"night-{len(ids) + 1}")
        store.begin_run("nightly", len(ids), ids[-1], key)
        store.write(ids[-1], commits)
        store.mark_complete(ids[-1], complete)
        previous = ids[-2] if len(ids) > 1 else None
        for _ in range(2):
            publish(store, ids[-1], "healthy", previous, keeps_unreached=True)
        if previous:
            store.delete_run(previous)
        in_view = sql(store, "SELECT count(*) FROM crawlery_latest_items WHERE crawl = 'nightly'")
        items = items_of(store, ids[-1])
        assert in_view == [(len(items),)]
        return sorted("".join(json.loads(item).values()) for item in items)

    return play


def listing(id, parent=None, **fields):
    return page(id, parent=parent, parser="listing", **fields)


def product(id, name, parent=1, **fields):
    return page(id, json.dumps({"name": name}), parent=parent, parser="product", **fields)


def failed(id, parser, parent=1, *items, status=500, reason="http_500"):
    return page(id, *items, outcome="failed", reason=reason, status=status, parent=parent, parser=parser)


def rows(id, parent, *values, keyed=False):
    """A page with an item for each value, such as "a1", which has the name "a" and the price "1"."""
    items = [
        Item.of(json.dumps({"name": one[0], "price": one[1:]}), key=one[0] if keyed else None)
        for one in values
    ]
    return page(id, *items, parent=parent, parser="listing")


def test_what_is_behind_a_failed_page_stays_for_as_long_as_that_fails(night):
    night(listing(1), listing(2, 1), listing(3, 2), product(4, "tea", 3))
    for _ in range(10):
        assert night(listing(1), failed(2, "listing")) == ["tea"]
    assert night(listing(1), listing(2, 1)) == []


def test_an_unlinked_item_stays_until_each_page_that_could_link_to_it_has_been_read(night):
    night(listing(1), listing(2, 1), listing(3, 1), product(4, "tea"))
    assert night(listing(1), failed(2, "listing"), listing(3, 1)) == ["tea"]
    assert night(listing(1), failed(2, "listing"), listing(3, 1)) == ["tea"]
    assert night(listing(1), listing(2, 1), failed(3, "listing")) == []


def test_a_listing_that_stays_broken_puts_off_a_removal_for_seven_runs(night):
    night(listing(1), listing(2, 1), product(4, "tea"))
    assert [night(listing(1), failed(2, "listing")) for _ in range(9)] == [["tea"]] * 7 + [[]] * 2


def test_a_page_that_never_worked_or_leads_to_no_such_page_puts_off_no_removal(night):
    night(listing(1), failed(2, "listing"), product(3, "jam"), product(4, "tea"))
    assert night(listing(1), failed(2, "listing"), failed(3, "product")) == ["jam"]


@pytest.mark.parametrize("keyed", [False, True])
def test_items_that_shift_between_listings_are_neither_lost_nor_doubled(night, keyed):
    def play(*commits):
        return night(*commits, key=["name"] if keyed else [])

    play(rows(1, None, "a1", "b1", "c1", "d1", keyed=keyed), rows(2, 1, "e1", "f1", keyed=keyed))
    shifted = rows(1, None, "a1", "b1", "c1", "e2", keyed=keyed)
    assert play(shifted, failed(2, "listing")) == ["a1", "b1", "c1", "d1", "e2", "f1"]
    assert play(shifted, rows(2, 1, "d1", keyed=keyed)) == ["a1", "b1", "c1", "d1", "e2"]


def test_a_field_that_is_new_in_each_run_does_not_make_every_item_look_missing(night):
    night(rows(1, None, "a1", "a2"), rows(2, 1, "b3", "b4"))
    assert night(rows(1, None, "a5", "a6"), failed(2, "listing")) == ["a5", "a6", "b3", "b4"]


def table(id, parent, *items):
    return page(id, *map(json.dumps, items), parent=parent, parser="listing")


def test_a_rank_or_a_price_that_another_item_takes_over_loses_nothing(night):
    def ranked(names, first):
        return [{"name": name, "rank": str(n), "price": f"{n}.50 EUR"} for n, name in enumerate(names, first)]

    night(table(1, None, *ranked("abcd", 1)), table(2, 1, *ranked("ef", 5)))
    found = night(table(1, None, *ranked("xabcg", 1)), failed(2, "listing"))
    assert [one[0] for one in found] == list("abcdefgx")


@pytest.mark.parametrize(
    "fields",
    [
        lambda name, rank: {"part": f"AB-10{ord(name)}", "tag": name},
        lambda name, rank: {"rank": f"Rank {rank}", "title": f"the {name}", "reviews": f"{rank} reviews"},
        lambda name, rank: {"rank": str(rank), "productId": str(ord(name))},
    ],
)
def test_an_item_that_shifts_onto_a_failed_listing_is_kept_whatever_identifies_it(night, fields):
    def listed(names, first):
        return [fields(name, rank) for rank, name in enumerate(names, first)]

    night(table(1, None, *listed("abcdef", 1)), table(2, 1, *listed("gh", 7)))
    assert len(night(table(1, None, *listed("xabcde", 1)), failed(2, "listing"))) == 9


def test_variants_of_one_name_are_not_taken_for_each_other(night):
    variants = [{"name": name, "size": "38"} for name in "abcdefgh"]
    night(table(1, None, *variants), table(2, 1, {"name": "h", "size": "39"}))
    assert night(table(1, None, *variants), failed(2, "listing"))[-2:] == ["h38", "h39"]


def test_a_product_that_is_listed_twice_does_not_keep_others_from_being_recognised(night):
    night(rows(1, None, "a1", "a1", "b1", "c1", "d1"), rows(2, 1, "e1", "f1"))
    found = night(rows(1, None, "a1", "b1", "c1", "d1", "e2"), failed(2, "listing"))
    assert found == ["a1", "b1", "c1", "d1", "e2", "f1"]


def test_a_product_at_a_new_url_is_not_doubled_by_an_unrelated_failure(night):
    others = [listing(1), product(3, "jam"), product(4, "rye")]
    night(*others, listing(2, 1), product(5, "tea"))
    assert night(*others, failed(2, "listing"), product(6, "tea")) == ["jam", "rye", "tea"]


def test_many_redirects_to_one_page_are_followed_once(night, monkeypatch):
    home, follow, followed = "https://shop.test/1", Removals._find_results_from, []
    commits = [listing(1)]
    for id in range(100, 400):
        commits += [
            listing(id, 1, reason="redirect", location=home),
            listing(-id, id, reason="duplicate", url=home),
        ]
    night(*commits, product(2, "tea"))
    monkeypatch.setattr(Removals, "_find_results_from", lambda *given: followed.append(1) or follow(*given))
    assert night(*commits, failed(2, "product")) == ["tea"]
    # The fixture publishes each run twice.
    assert len(followed) == 2


def test_a_run_that_another_process_has_judged_broken_meanwhile_is_not_published(store):
    store.write("run", [page(1, "{}")])
    store.mark_complete("run", True)
    history.health_of(OpenRun(store, "shop", "run", 1), ["too few"])
    publish(store, "run", "healthy", None, keeps_unreached=True)
    assert [run.publication for run in store.runs()] == [None]


def test_an_item_from_on_error_takes_its_pages_place_and_is_itself_never_kept(night):
    night(listing(1), product(2, "tea"))
    assert night(listing(1), failed(2, "product", 1, '{"name": "error"}')) == ["error"]
    assert night(failed(1, "listing", None)) == []


def test_a_page_whose_items_were_refused_keeps_them_but_still_shows_which_links_are_gone(night):
    night(page(1, '{"name": "home"}', parser="listing"), product(2, "tea"))
    refused = failed(1, "listing", None, status=200, reason="missing_field")
    assert night(refused) == ["home"]


def test_a_budget_keeps_the_rest_of_a_complete_run_but_piles_nothing_up(night):
    night(listing(1), product(2, "a"), product(3, "b"))
    assert night(listing(1), product(2, "a"), product(4, "c"), complete=False) == ["a", "b", "c"]
    assert night(listing(1), product(5, "d"), complete=False) == ["b", "d"]
    assert night(listing(1), failed(5, "product"), complete=False) == ["b", "d"]
    assert night(listing(1), complete=False) == ["b"]


def test_a_feed_that_is_always_cut_short_piles_nothing_up(night):
    night(listing(1), product(2, "a"))
    assert night(listing(1, reason="cut_short"), product(3, "b")) == ["a", "b"]
    night(listing(1), product(3, "b"))
    night(listing(9, reason="cut_short"), product(4, "c", 9))
    assert night(listing(9, reason="cut_short"), product(5, "d", 9)) == ["d"]


def test_a_kept_items_file_outlasts_the_run_that_saved_it(store, night):
    name = "0" * 64 + ".png"
    night(listing(1), product(2, name, files={name: b"image", "1" * 64 + ".png": b"unused"}))
    night(listing(1), failed(2, "product"))
    with snapshot(store, "night-2") as run:
        assert list(run.files()) == [(name, b"image")]
