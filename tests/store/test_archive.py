from dataclasses import replace
from typing import Any

import pytest

from crawler.archive import storage
from crawler.model.capture import Capture, pack_body
from crawler.model.record import Commit
from crawler.store.queries import snapshot
from crawler.store.store import Store
from tests.store.samples import page, sql

ASKED = Capture(1, 7, "https://shop.test/")


def captured(id: int, body: bytes, sequence: int | None = None, **fields: Any) -> Commit:
    digest, packed = pack_body(body)
    capture = replace(ASKED, id=id, digest=digest, packed=packed, **{"status": 200, **fields})
    return replace(page(id, sequence=sequence), capture=capture)


def bodies_of(store: Store, run_id: str) -> list[bytes]:
    with snapshot(store, run_id) as taken:
        return [capture.body() for capture in taken.responses()]


def test_a_body_is_stored_once_and_goes_with_the_last_run_that_uses_it(
    store: Store, monkeypatch: pytest.MonkeyPatch
) -> None:
    monkeypatch.setattr(storage, "ROWS_AT_ONCE", 2)
    first = [captured(1, b"same"), captured(2, b"same"), captured(3, b"own"), captured(4, b"old")]
    store.write("run", first)
    store.write("run", [captured(4, b"retried", sequence=9), *first])
    store.begin_run("shop", 2, "second")
    store.write("second", [captured(1, b"same")])
    store.begin_draft("shop", "reparse")
    storage.share(store, "run", "reparse")
    assert [run.id for run in store.runs()] == ["run", "second"]
    assert store.publish("reparse", 3)

    store.delete_run("run")
    assert bodies_of(store, "reparse") == [b"same", b"same", b"own", b"retried"]
    store.delete_run("reparse")
    assert bodies_of(store, "second") == [b"same"]
    assert sql(
        store, "SELECT count(*) FROM crawlery_bodies UNION ALL SELECT count(*) FROM crawlery_captures"
    ) == [
        (1,),
        (1,),
    ]


def test_of_equal_requests_the_most_alike_answers(store: Store) -> None:
    store.write("run", [captured(1, b"before login"), captured(2, b"after login", redirects=1)])

    def answer(**fields: Any) -> bytes | None:
        capture = storage.answer_to(store, "run", replace(ASKED, **fields))
        return capture and capture.body()

    assert (answer(id=2), answer(id=8), answer(id=9, redirects=1)) == (
        b"after login",
        b"before login",
        b"after login",
    )
    assert answer(key=8) is None


def test_a_recrawl_recalls_the_newest_page_of_its_own_crawl(store: Store) -> None:
    store.write("run", [captured(1, b"newest", fetched_at=2)])
    for crawl, run_id, delivery in [
        ("shop", "reparse of an old run", captured(1, b"old", fetched_at=1)),
        ("shop", "bad day", captured(1, b"oops", status=500, fetched_at=3)),
        ("other", "stranger", captured(1, b"other", fetched_at=4)),
    ]:
        store.begin_run(crawl, 2, run_id)
        store.write(run_id, [delivery])
    found = storage.newest_page(store, "shop", replace(ASKED, id=5), (), same_id=False)
    assert found and found.body() == b"newest"
    assert storage.newest_page(store, "shop", replace(ASKED, id=5), (), same_id=True) is None
