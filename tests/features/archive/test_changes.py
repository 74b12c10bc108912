import json
import tracemalloc
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import pytest

from crawler.cli.commands.changes import change_line
from crawler.errors import UsageError
from crawler.model.file_links import FILE_PARSER
from crawler.model.record import Commit
from crawler.store.changes import Change, compare_runs
from crawler.store.snapshots import snapshot
from crawler.store.store import Store
from tests.support.stores import page


@pytest.fixture
def store(tmp_path: Path) -> Iterator[Store]:
    """One kind of database is enough, since runs are compared outside the store."""
    with Store.open(str(tmp_path / "results.db"), create=True) as opened:
        opened.begin_run("shop", 1, "old")
        opened.begin_run("shop", 2, "new")
        yield opened


def page_with(id: int, *items: dict[str, Any], **fields: Any) -> Commit:
    return page(id, *map(json.dumps, items), **fields)


def failed(id: int, status: int | None, **fields: Any) -> Commit:
    return page(
        id, outcome="failed", reason=f"http_{status}" if status else "timeout", status=status, **fields
    )


def changes(
    store: Store, old: list[Commit], new: list[Commit], keys: Sequence[str] = (), complete: bool = True
) -> list[Change]:
    store.write("old", old)
    store.write("new", new)
    with (
        snapshot(store, "old") as before,
        snapshot(store, "new") as after,
        compare_runs(before, after, new_is_complete=complete, keys=keys) as found,
    ):
        return list(found.changes())


def url(id: int) -> str:
    return f"https://shop.test/{id}"


def redirect(id: int, to: int) -> Commit:
    return page(id, reason="redirect", location=url(to), parent=1)


HOME, LIST = page(1), page(2, parent=1)
# In the old run, the home page (1) links to a list (2), which links to a product (3). Each case gives the
# pages of the new run, and whether the product counts as removed.
CASES = {
    "it gives no item": ([HOME, LIST, page(3, parent=2)], True),
    "it is a 404": ([HOME, LIST, failed(3, 404, parent=2)], True),
    "it is a 410": ([HOME, LIST, failed(3, 410, parent=2)], True),
    "it is a 500": ([HOME, LIST, failed(3, 500, parent=2)], False),
    "it is a 403": ([HOME, LIST, failed(3, 403, parent=2)], False),
    "it timed out": ([HOME, LIST, failed(3, None, parent=2)], False),
    "robots.txt forbids it": ([HOME, LIST, page(3, outcome="skipped", reason="robots", parent=2)], False),
    "it redirects home": ([HOME, LIST, redirect(3, 1)], True),
    "it redirects to a page that failed": ([HOME, LIST, redirect(3, 4), failed(4, 500, parent=3)], False),
    "it failed under another parser": ([HOME, LIST, failed(9, 500, url=url(3), parent=2)], False),
    "its link is gone": ([HOME, LIST], True),
    "its link was too deep": ([HOME, page(2, parent=1, refusals=[(url(3), "too_deep")])], False),
    "the link to its list is gone": ([HOME], True),
    "its list is a 404": ([HOME, failed(2, 404, parent=1)], True),
    "its list failed": ([HOME, failed(2, 503, parent=1)], False),
    "its list moved and failed": ([HOME, redirect(2, 4), failed(4, 500, parent=2)], False),
    "its list moved and lost the link": ([HOME, redirect(2, 4), page(4, parent=2)], True),
    "a new list in its list's place failed": ([HOME, failed(4, 500, parent=1)], False),
    "its link may have moved to a page that failed": ([HOME, LIST, failed(4, 500, parent=1)], False),
    "its link is gone, and another is a 404": ([HOME, LIST, failed(4, 404, parent=1)], True),
    "the home page failed": ([failed(1, 500)], False),
    "its seed was not given": ([page(7)], False),
}
OLD = [HOME, LIST, page_with(3, {"name": "tea"}, parent=2)]


@pytest.mark.parametrize("case", CASES)
def test_an_item_is_removed_only_if_the_site_said_so(store: Store, case: str) -> None:
    new, is_gone = CASES[case]
    assert changes(store, OLD, new) == [Change("removed", url(3), [], {"name": "tea"}, None)] * is_gone


@pytest.mark.parametrize(("new", "removed"), [([HOME, LIST], 0), ([HOME, LIST, failed(3, 404)], 1)])
def test_a_run_that_was_cut_short_removes_only_what_it_reached(
    store: Store, new: list[Commit], removed: int
) -> None:
    assert len(changes(store, OLD, new, complete=False)) == removed


def test_the_crawls_depth_and_referrer_are_no_change_but_an_items_own_depth_is(store: Store) -> None:
    def reached_by(depth: int, referrer: str) -> dict[str, Any]:
        return {"depth": depth, "referrer": referrer}

    old = [
        page_with(1, {"fetched_at": "1", "a": 1, **reached_by(1, "x")}, **reached_by(1, "x")),
        page_with(2, {"depth": 60, "on": 1}),
    ]
    new = [
        page_with(1, {**reached_by(2, "y"), "a": 1, "fetched_at": "2"}, **reached_by(2, "y")),
        page_with(2, {"depth": 0, "on": True}),
    ]
    assert [(change.url, change.fields) for change in changes(store, old, new)] == [(url(2), ["depth", "on"])]


def test_a_key_follows_an_item_to_another_page_and_items_without_it_match_by_page(store: Store) -> None:
    old = [page_with(1, {"sku": 1}, {"sku": 2, "price": 5}, {"note": "a"}), page_with(2, {"note": "b"})]
    new = [
        page_with(1, {"note": "a"}),
        page_with(2, {"sku": 2, "price": 6, "new": None}, {"sku": 1}, {"note": "c"}),
    ]
    assert [(change.change, change.fields) for change in changes(store, old, new, ["sku"])] == [
        ("changed", ["price", "new"]),
        ("changed", ["note"]),
    ]


def test_items_that_share_a_key_pair_with_their_equals_first(store: Store) -> None:
    a, b, c, d = ({"sku": 1, "size": size} for size in "abcd")
    found = changes(
        store, [page_with(1, a, b, c), page_with(2, a)], [page_with(1, c, d, a), page_with(2)], ["sku"]
    )
    assert found == [Change("changed", url(1), ["size"], b, d), Change("removed", url(2), [], a, None)]


def test_a_mistyped_key_is_refused(store: Store) -> None:
    with pytest.raises(UsageError, match='did you mean "name"'):
        changes(store, OLD, OLD, ["nmae"])


def test_an_ignored_field_is_no_change_and_a_mistyped_one_is_pointed_out(store: Store) -> None:
    store.write("old", [page_with(1, {"views": 1, "price": 1}), page_with(2, {"views": 1})])
    store.write("new", [page_with(1, {"views": 2, "price": 2}), page_with(2, {})])
    with (
        snapshot(store, "old") as before,
        snapshot(store, "new") as after,
        compare_runs(before, after, new_is_complete=True, keys=(), ignored=["views", "prize"]) as found,
    ):
        assert [(change.url, change.fields) for change in found.changes()] == [(url(1), ["price"])]
        assert found.unknown_ignored_fields == {"prize": '; did you mean "price"?'}


def test_a_line_shows_where_long_values_differ() -> None:
    old, new = ({"text": "word " * 100 + day + " word" * 100} for day in ("Monday", "Friday"))
    line = change_line(Change("changed", url(1), ["text"], old, new), (), as_json=False)
    assert "word Monday word" in line
    assert "word Friday word" in line
    assert len(line) < 200


def test_memory_does_not_grow_with_the_runs(store: Store) -> None:
    store.write("old", [page_with(n, {"text": "x" * 5000}, parent=n - 1) for n in range(1, 2001)])
    store.write("new", [HOME])
    tracemalloc.start()
    try:
        with (
            snapshot(store, "old") as before,
            snapshot(store, "new") as after,
            compare_runs(before, after, new_is_complete=True, keys=["text"]) as found,
        ):
            assert sum(change.change == "removed" for change in found.changes()) == 2000
        assert tracemalloc.get_traced_memory()[1] < 3_000_000
    finally:
        tracemalloc.stop()


def spelled(id: int, path: str, **fields: Any) -> Commit:
    url = f"https://shop.test/{path}"
    return page_with(id, {"url": url, **fields}, url=url, parent=1)


@pytest.mark.parametrize("keys", [(), ("url",)])
def test_a_page_is_matched_under_another_spelling(store: Store, keys: Sequence[str]) -> None:
    old = [HOME, spelled(2, "%7ea", price=1), spelled(3, f"t?s={'a' * 32}&n=1")]
    new = [HOME, spelled(4, "~a", price=2), spelled(5, f"t?s={'b' * 32}&n=1")]
    assert [(one.change, one.fields) for one in changes(store, old, new, keys)] == [("changed", ["price"])]


@pytest.mark.parametrize("order", [1, -1])
def test_a_page_that_only_one_run_fetched_under_two_spellings_is_no_change(store: Store, order: int) -> None:
    runs = [[HOME, spelled(2, "%7ea"), spelled(3, "~a")], [HOME, spelled(3, "~a")]]
    assert changes(store, *runs[::order]) == []
    with (
        snapshot(store, "old") as old,
        snapshot(store, "new") as new,
        compare_runs(old, new, new_is_complete=True, keys=()) as comparison,
    ):
        assert comparison.most_shared_key() is None


def test_a_page_that_failed_under_one_spelling_is_not_removed_under_another(store: Store) -> None:
    old = [HOME, spelled(2, "%7ea"), spelled(3, "~a")]
    assert changes(store, old, [HOME, failed(3, 500, url="https://shop.test/~a", parent=1)]) == []


def test_a_page_that_only_a_redirect_still_leads_to_is_not_removed_when_it_fails(store: Store) -> None:
    old = [
        HOME,
        redirect(2, 3),
        page_with(3, {}, parent=1),
        page(4, url=url(3), reason="duplicate", parent=2),
    ]
    assert changes(store, old, [HOME, redirect(2, 3), failed(4, 500, url=url(3), parent=2)]) == []


def test_a_runs_item_key_is_the_default_key(store: Store) -> None:
    store.begin_run("shop", 3, "keyed", ["sku"])
    store.write("old", [page_with(1, {"sku": "a", "price": 1}), page_with(2)])
    store.write("keyed", [page_with(1), page_with(2, {"sku": "a", "price": 2})])
    with (
        snapshot(store, "old") as before,
        snapshot(store, "keyed") as after,
        compare_runs(before, after, new_is_complete=True, keys=()) as found,
    ):
        assert [(change.change, change.fields) for change in found.changes()] == [("changed", ["price"])]


def test_a_new_file_that_failed_does_not_hide_a_removal(store: Store) -> None:
    old = [HOME, page_with(2, {"sku": "a"}, parent=1)]
    (change,) = changes(store, old, [HOME, failed(3, 500, parent=1, parser=FILE_PARSER)])
    assert change.change == "removed"
