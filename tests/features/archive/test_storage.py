from dataclasses import replace
from typing import Any

import pytest

from crawler.features.archive import storage
from crawler.features.archive.recording import capture_key
from crawler.frontier.identity import Identity
from crawler.model.queued_request import QueuedRequest
from crawler.model.request import Request
from crawler.store.run_setup import RunSetup, save_setup
from crawler.store.snapshots import snapshot
from crawler.store.store import Store
from tests.support.stores import captured, sql

REQUEST = QueuedRequest("https://shop.test/")


def bodies_of(store: Store, run_id: str) -> list[bytes]:
    with snapshot(store, run_id) as run:
        return [capture.body() for capture in run.responses()]


def test_equal_bodies_are_stored_once(store: Store) -> None:
    store.begin_run("shop", 2, "second")
    store.write("run", [captured(1, b"same"), captured(2, b"same")])
    store.write("second", [captured(1, b"same")])
    assert (bodies_of(store, "run"), bodies_of(store, "second")) == ([b"same", b"same"], [b"same"])
    assert sql(store, "SELECT count(*) FROM crawlery_bodies") == [(1,)]


def test_a_retry_replaces_the_archived_response_and_a_replay_does_not(store: Store) -> None:
    first = captured(1, b"old")
    store.write("run", [first])
    store.write("run", [captured(1, b"retried", sequence=9), first])
    assert bodies_of(store, "run") == [b"retried"]


def test_a_body_is_deleted_with_the_last_run_that_uses_it(store: Store) -> None:
    store.begin_run("shop", 2, "second")
    store.write("run", [captured(1, b"same"), captured(2, b"own"), captured(3, b"old")])
    store.write("run", [captured(3, b"retried", sequence=9)])
    store.write("second", [captured(1, b"same")])
    store.delete_run("run")
    assert bodies_of(store, "second") == [b"same"]
    for table in ("bodies", "captures"):
        assert sql(store, f"SELECT count(*) FROM crawlery_{table}") == [(1,)]


def test_a_reparse_keeps_the_archive_after_its_source_is_deleted(
    store: Store, monkeypatch: pytest.MonkeyPatch
) -> None:
    monkeypatch.setattr(storage, "ROWS_PER_TRANSACTION", 2)
    bodies = [b"same", b"same", b"a", b"b", b"c"]
    store.write("run", [captured(id, body) for id, body in enumerate(bodies)])
    store.begin_draft("shop", "reparse")
    storage.copy_archive(store, "run", "reparse")
    store.reveal_draft("reparse", 2)
    store.delete_run("run")
    assert bodies_of(store, "reparse") == bodies

    store.delete_run("reparse")
    assert sql(store, "SELECT name FROM crawlery_bodies") == []


def test_a_repeated_request_gets_the_response_of_the_most_similar_one(store: Store) -> None:
    store.write("run", [captured(1, b"before login"), captured(2, b"after login", redirects=1)])

    def answer(id: int, **fields: Any) -> bytes | None:
        capture = storage.find_capture(store, "run", replace(REQUEST, **fields), id, Identity.V2)
        return capture and capture.body()

    assert (answer(id=2), answer(id=8), answer(id=9, chain=("https://shop.test/in",))) == (
        b"after login",
        b"before login",
        b"after login",
    )
    assert answer(id=1, url="https://shop.test/other") is None


def test_a_recrawl_finds_the_newest_page_of_its_own_crawl(store: Store) -> None:
    store.write("run", [captured(1, b"newest", fetched_at=2)])
    for crawl, run_id, commit in [
        ("shop", "reparse of an old run", captured(1, b"old", fetched_at=1)),
        ("shop", "bad day", captured(1, b"oops", status=500, fetched_at=3)),
        ("other", "stranger", captured(1, b"other", fetched_at=4)),
    ]:
        store.begin_run(crawl, 2, run_id)
        store.write(run_id, [commit])
    found = storage.newest_page(store, "shop", REQUEST, (), Identity.V2)
    assert found and found.body() == b"newest"
    assert (
        storage.newest_page(store, "shop", replace(REQUEST, extras={"key": "own"}), (), Identity.V2) is None
    )


def test_pages_that_an_earlier_release_archived_are_found_by_the_rules_of_whoever_asks(
    store: Store, monkeypatch: pytest.MonkeyPatch
) -> None:
    monkeypatch.setattr(storage, "ROWS_PER_TRANSACTION", 2)
    requests = [Request(f"https://shop.test/%7e{n}").replace(key="own") for n in range(5)]
    requests.append(requests[0].replace(body="form"))
    for request in requests:
        key = capture_key(request, False, Identity.V1)
        fields = {"url": request.url, "method": request.method, "key": key}
        store.write("run", [captured(request.fingerprint(), request.method.encode(), **fields)], Identity.V1)
    save_setup(store, "run", RunSetup({}))
    storage.update_keys(store, "shop")

    for request in requests:
        queued = QueuedRequest(request.url, request.extras())
        found = storage.find_capture(store, "run", queued, queued.id, Identity.V1)
        assert found and found.id == queued.id
    for n in range(5):
        respelled = QueuedRequest(f"https://shop.test/~{n}", {"key": "own"})
        assert storage.newest_page(store, "shop", respelled, (), Identity.V2)
        assert not storage.newest_page(store, "shop", respelled, (), Identity.V1)
        assert not storage.find_capture(store, "run", respelled, respelled.id, Identity.V1)
