import json
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from typing import Any

import pytest

from crawler.model.record import Commit, Record, StoreError
from crawler.reasons import Reason
from crawler.store import deleting, queries, snapshots
from crawler.store import store as store_module
from crawler.store.store import Store
from tests.support.stores import items_of, page, sql

FULL = Record(
    *(-(2**63), "https://shop.test/ü", "failed", "timeout", "after 30 s", 504, 3, "https://shop.test/"),
    *(2**63 - 1, "POST", "parse_item", 4, 1_700_000_000.123456, 0.25, 2**33, "text/html"),
    *("https://shop.test/next", "secret \0 \ud800 text"),
)


def test_a_record_survives_json() -> None:
    assert Record.from_json(FULL.to_json().encode()) == FULL


def test_items_without_a_record_are_a_mistake() -> None:
    with pytest.raises(ValueError, match="need a record"):
        Commit(1, None, ["{}"])


def test_a_record_and_its_items_come_back_exactly(store: Store) -> None:
    items = ['{"z": 19.90, "a": "東京"}', '{"z":1e400,"a":[]}']
    assert store.write("run", [Commit(1, FULL, items)])
    assert queries.record_by_id(store, "run", FULL.id) == FULL
    assert items_of(store) == items


def test_a_replay_changes_nothing(store: Store) -> None:
    batch = [page(n, f'{{"n": {n}}}', refusals=[("https://x.test/", "out_of_scope")]) for n in range(1000)]
    store.write("run", batch + batch[:3])
    before = queries.items_after(store, "run", 0, 5000)
    store.write("run", batch)
    assert len(before) == 1000
    assert queries.items_after(store, "run", 0, 5000) == before


@pytest.mark.parametrize("batches", [[[1], [2]], [[2], [1]], [[2, 1]], [[1, 2], [1]]])
def test_the_higher_sequence_wins_in_any_order(store: Store, batches: list[list[int]]) -> None:
    versions = {
        1: page(7, '{"v": "old"}', '{"v": "older"}', sequence=1, outcome="failed"),
        2: page(7, '{"v": "new"}', sequence=2),
    }
    store.write("run", [page(8, '{"v": "other"}', sequence=1)])
    for batch in batches:
        store.write("run", [versions[n] for n in batch])
    assert items_of(store) == ['{"v": "other"}', '{"v": "new"}']
    assert queries.record_by_id(store, "run", 7) == versions[2].record


def test_a_replaced_item_gets_a_new_id(store: Store) -> None:
    store.write("run", [page(1, '{"v": 1}')])
    [(last, *_)] = queries.items_after(store, "run", 0, 10)
    store.write("run", [page(1, '{"v": 2}', sequence=2)])
    assert [item.text for item in queries.items_after(store, "run", last, 10)] == ['{"v": 2}']


def test_a_write_that_fails_stores_nothing(store: Store) -> None:
    sql(store, "DROP TABLE crawlery_run_files")
    with pytest.raises(StoreError):
        store.write("run", [page(1, "{}", files={"a.png": b"a"})])
    assert items_of(store) == []


def test_nul_and_lone_surrogates_never_stop_a_write(store: Store) -> None:
    odd = "a\0b\ud800c"
    url = f"https://shop.test/{odd}"
    fields = ["reason", "detail", "referrer", "method", "parser", "media_type", "location"]
    texts: dict[str, Any] = dict.fromkeys(fields, odd)
    items = [f'{{"{odd}": "\\\\{odd}"}}', json.dumps({"a": odd})]
    store.write("run", [page(1, *items, url=url, refusals=[(url + "x", odd)], **texts)])
    assert list(map(json.loads, items_of(store))) == [{odd: "\\" + odd}, {"a": odd}]
    assert [record.detail for record in queries.records_of(store, "run", url)] == ["a\ufffdb\ufffdc"]


def test_a_reason_is_stored_as_its_word(store: Store) -> None:
    store.write("run", [page(1, reason=Reason.TIMEOUT, refusals=[("https://x.test/", Reason.TOO_DEEP)])])
    assert sql(store, "SELECT reason FROM crawlery_pages") == [("timeout",)]
    assert sql(store, "SELECT reason FROM crawlery_refusals") == [("too_deep",)]


def test_runs_are_listed_by_crawl_and_number(store: Store) -> None:
    store.begin_run("shop", 2, "second")
    store.begin_run("blog", 1, "other")
    assert [run.id for run in store.runs()] == ["other", "run", "second"]
    assert [(run.number, run.id) for run in store.runs("shop")] == [(1, "run"), (2, "second")]


def test_beginning_a_run_again_changes_nothing(store: Store) -> None:
    store.mark_complete("run", True)
    store.begin_run("shop", 1, "run")
    assert [(run.id, run.complete) for run in store.runs()] == [("run", True)]


def test_a_complete_run_can_be_opened_again(store: Store) -> None:
    store.mark_complete("run", True)
    store.mark_complete("run", False)
    assert [run.complete for run in store.runs()] == [False]


def test_a_draft_is_hidden_until_it_is_published(store: Store) -> None:
    store.begin_draft("shop", "reparse")
    assert [run.id for run in store.runs()] == ["run"]
    assert store.reveal_draft("reparse", 2)
    assert [(run.id, run.complete) for run in store.runs()] == [("run", False), ("reparse", True)]


def test_deleting_a_run_takes_its_rows_and_only_its_own_files(
    store: Store, monkeypatch: pytest.MonkeyPatch
) -> None:
    monkeypatch.setattr(deleting, "FIRST_BATCH_ROWS", 3)
    monkeypatch.setattr(store_module, "FILES_PER_TRANSACTION", 3)
    store.begin_run("shop", 2, "kept")
    batch = [
        page(n, "{}", files={f"{n}.png": b"%d" % n}, refusals=[(f"https://x.test/{n}", "out_of_scope")])
        for n in range(10)
    ]
    store.write("run", batch)
    store.write("kept", batch[:1])
    assert sql(store, "SELECT count(*) FROM crawlery_files") == [(10,)]

    store.delete_run("run")

    for table in ("pages", "items", "refusals", "files", "run_files"):
        assert sql(store, f"SELECT count(*) FROM crawlery_{table}") == [(1,)]
    with snapshots.snapshot(store, "kept") as kept:
        assert list(kept.files()) == [("0.png", b"0")]


def test_a_deleted_run_stays_deleted(store: Store) -> None:
    store.delete_run("run")
    store.begin_run("shop", 1, "run")
    store.mark_complete("run", True)
    assert not store.write("run", [page(1, "{}")])
    assert store.runs() == []
    assert sql(store, "SELECT * FROM crawlery_pages") == []
    with pytest.raises(StoreError, match="does not hold this run"):
        items_of(store)


def test_the_next_deletion_finishes_one_that_was_cut_short(store: Store) -> None:
    store.write("run", [page(1, "{}")])
    sql(store, "UPDATE crawlery_runs SET state = 'deleting'")
    store.delete_run("another")
    assert sql(store, "SELECT * FROM crawlery_items") == []


def test_a_follower_misses_nothing_while_writers_overlap(store: Store) -> None:
    def drain(writer: int) -> None:
        with Store.open(store.url, create=False) as own:
            for start in range(0, 200, 10):
                # Two writers share each batch, as after a lost lease.
                ids = range(writer % 2 * 200 + start, writer % 2 * 200 + start + 10)
                own.write("run", [page(n, f'{{"n": {n}}}') for n in ids])

    seen: list[tuple[int, str]] = []
    with ThreadPoolExecutor(4) as pool:
        writers = [pool.submit(drain, writer) for writer in range(4)]
        finished = False
        while not finished:
            finished = all(writer.done() for writer in writers)
            seen += queries.items_after(store, "run", seen[-1][0] if seen else 0, 1000)
    assert [writer.exception() for writer in writers] == [None] * 4
    assert sorted(json.loads(item.text)["n"] for item in seen) == list(range(400))


def test_a_native_thread_can_write_under_gevent(store: Store) -> None:
    program = """if True:
        from gevent import monkey; monkey.patch_all()
        import sys
        from gevent.threadpool import ThreadPool
        from crawler.model.record import Commit, Record
        from crawler.store.store import Store
        store, thread = Store.open(sys.argv[1], create=False), ThreadPool(1)
        for n in range(20):
            batch = [Commit(n, Record(n, "https://a.test/", "done"), ["{}"])]
            writing = thread.spawn(store.write, "run", batch)
            store.runs()
            writing.get()
        store.close()
    """
    done = subprocess.run([sys.executable, "-c", program, store.url], capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (0, "")
    assert len(items_of(store)) == 20


def test_a_store_in_the_current_format_opens_without_the_slow_import_of_alembic(store: Store) -> None:
    program = """if True:
        import sys
        from crawler.store.store import Store
        Store.open(sys.argv[1], create=False).close()
        print("alembic" in sys.modules)
    """
    assert subprocess.check_output([sys.executable, "-c", program, store.url], text=True) == "False\n"


def test_files_and_refusals_need_no_record(store: Store) -> None:
    commit = page(1, files={"a.png": b"\0a"}, refusals=[("https://x.test/", "too_deep")])
    store.write("run", [replace(commit, record=None)])
    assert queries.refusal_counts(store, "run") == {"too_deep": 1}
    with snapshots.snapshot(store, "run") as run:
        assert (list(run.pages()), list(run.files())) == ([], [("a.png", b"\0a")])
