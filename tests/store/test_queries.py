import json
import re
from datetime import UTC, datetime
from pathlib import Path

from crawler.store import queries, snapshots
from crawler.store.store import Store
from tests.support.stores import page, sql

MANUAL = (Path(__file__).parents[2] / "docs" / "results.md").read_text()


def test_a_snapshot_stays_the_same_while_the_crawl_writes(store: Store) -> None:
    store.write("run", [page(n, f'{{"n": {n}}}', files={"a.png": b"a"}) for n in range(250)])
    with snapshots.snapshot(store, "run") as run:
        store.write("run", [page(0, "{}", sequence=300), page(301, "{}", files={"b.png": b"b"})])
        store.delete_run("run")
        assert list(run.items()) == list(run.items()) == [f'{{"n": {n}}}' for n in range(250)]
        assert len(list(run.pages())) == 250
        assert list(run.files()) == [("a.png", b"a")]


def test_closing_a_snapshot_ends_its_unfinished_streams(store: Store) -> None:
    store.write("run", [page(n, "{}") for n in range(250)])
    with snapshots.snapshot(store, "run") as run:
        unfinished = run.items()
        next(unfinished)
    assert list(unfinished) == []


def test_exported_pages_have_iso_times_and_no_request(store: Store) -> None:
    store.write("run", [page(1, outcome="failed", request="Bearer hunter2", fetched_at=86_400.5)])
    with snapshots.snapshot(store, "run") as run:
        [text] = run.pages()
    assert "hunter2" not in text
    assert json.loads(text)["fetched_at"] == "1970-01-02T00:00:00.500+00:00"


def test_failures_are_filtered_by_reason_and_host(store: Store) -> None:
    hosts = ["a.test", "a.test:81", "bada.test", "xn--bcher-kva.test", "[::1]:81"]
    failed = [page(n, url=f"http://{h}/", outcome="failed", reason=f"r{n % 2}") for n, h in enumerate(hosts)]
    store.write("run", [*failed, page(9, url="http://a.test/fine")])

    def ids(reason: str | None = None, host: str | None = None) -> list[int]:
        return [record.id for record in queries.failures(store, "run", reason, host)]

    assert ids() == [0, 1, 2, 3, 4]
    assert ids("r1") == [1, 3]
    assert ids(host="A.test") == [0, 1]
    assert ids("r0", "a.test") == [0]
    assert (ids(host="a.test:81"), ids(host="bücher.test"), ids(host="[::1]")) == ([1], [3], [4])


def test_records_are_found_by_canonical_url_within_their_run(store: Store) -> None:
    url = "https://shop.test/" + "".join(map(str, range(2500)))
    store.begin_run("shop", 2, "next")
    store.write("run", [page(1, url=url + "?utm_source=x"), page(2, url=url, method="POST"), page(3)])
    assert [record.id for record in queries.records_of(store, "run", url + "?gclid=1")] == [1, 2]
    assert queries.records_of(store, "next", url) == []
    assert queries.record_by_id(store, "next", 1) is None


def test_refusals_count_once_and_not_after_the_url_was_crawled(store: Store) -> None:
    away, later = "https://away.test/", "https://shop.test/later"
    store.write("run", [page(1, refusals=[(away, "out_of_scope"), (later, "too_deep")])])
    store.write("run", [page(2, refusals=[(away + "?utm_medium=m", "too_deep")])])
    assert queries.refusal_counts(store, "run") == {"out_of_scope": 1, "too_deep": 1}
    store.write("run", [page(3, url=later)])
    assert queries.refusal_counts(store, "run") == {"out_of_scope": 1}
    assert queries.refusal_of(store, "run", away) == ("out_of_scope", "https://shop.test/1")
    assert queries.refusal_of(store, "run", away + "never") is None


def test_field_fill_tells_missing_from_empty(store: Store) -> None:
    values: list[object] = [None, "", " ", [], {}, 0, False, "x"]
    store.write("run", [page(1, '{"b": 1}', *(json.dumps({"a": value}) for value in values))])
    assert queries.field_coverage(store, "run", None) == (9, {"b": (1, 1), "a": (8, 3)})
    assert queries.field_coverage(store, "run", 4) == (4, {"a": (4, 3)})


def test_the_views_show_each_crawls_latest_run(store: Store) -> None:
    for crawl, number, run_id in [("shop", 2, "new"), ("shop", 3, "gone"), ("blog", 1, "blog")]:
        store.begin_run(crawl, number, run_id)
    for run_id in ("run", "new", "gone", "blog"):
        store.write(run_id, [page(1, json.dumps({"name": run_id}), fetched_at=86_400)])
    store.delete_run("gone")
    store.mark_complete("blog", True)

    runs = sql(store, "SELECT crawl, number, complete FROM crawlery_latest_runs ORDER BY crawl")
    assert runs == [("blog", 1, True), ("shop", 2, False)]
    [example] = re.findall(r"```sql\n(SELECT.*?)```", MANUAL, re.DOTALL)
    assert sql(store, example) == [("https://shop.test/1", "new")]
    [(when,)] = sql(store, "SELECT fetched_at FROM crawlery_latest_pages WHERE crawl = 'shop'")
    assert datetime.fromisoformat(str(when)) == datetime(1970, 1, 2, tzinfo=UTC)


def test_odd_text_does_not_break_the_view_of_items(store: Store) -> None:
    item = {"odd": "\0 \ud800 \udc00 \\\0", "fine": "😀 \\u0000 \\"}
    store.write("run", [page(1, json.dumps(item), json.dumps(item, ensure_ascii=False))])
    assert sql(store, "SELECT data ->> 'fine' FROM crawlery_latest_items") == [(item["fine"],)] * 2


def test_the_manuals_recipe_upserts_into_a_table_of_ones_own(store: Store) -> None:
    database = "SQLite" if store.url.startswith("sqlite") else "PostgreSQL"
    [recipe] = re.findall(rf"```sql\n-- {database}\n(.*?);\n```", MANUAL, re.DOTALL)

    def upsert(run_id: str, *prices: tuple[str | None, float]) -> None:
        store.write(run_id, [page(1, *(json.dumps({"sku": sku, "price": price}) for sku, price in prices))])
        for statement in recipe.split(";"):
            sql(store, statement)

    upsert("run", ("gone", 1), ("changed", 2), (None, 3))
    store.begin_run("shop", 2, "next")
    upsert("next", ("changed", 4), ("changed", 4.5), ("new", 6))
    rows = sql(store, "SELECT sku, price FROM products ORDER BY sku")
    assert rows == [("changed", 4.5), ("gone", 1), ("new", 6)]
