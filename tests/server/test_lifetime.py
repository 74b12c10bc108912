"""Kills, restarts, outages and the next day."""

import threading
import time
from concurrent.futures import ThreadPoolExecutor

import pytest
from sqlalchemy import select

from crawler.runtime.settings import Settings, WorkerOptions
from crawler.service.callers import firecrawl, upkeep
from crawler.service.callers.backend import Backend
from crawler.store import tables
from tests.support.gates import gated_tree
from tests.support.serving import LOCAL, Served
from tests.support.sites import page_hits, titles, tree
from tests.support.waiting import eventually

SLOW_START = """
import os, time
def start():
    yield "{origin}/1"
    open("has-begun", "w").close()
    while not os.path.exists("may-go-on"):
        time.sleep(0.05)
    yield "{origin}/2"
def parse(page):
    yield {{"title": page.text("title")}}
"""


@pytest.mark.long
def test_a_start_that_a_kill_cut_short_is_completed_and_its_repeat_gets_that_run(shell, site):
    pages = site(tree(3))
    shell.write("slow.py", SLOW_START.format(origin=pages.origin))
    server, request = Served(shell, *LOCAL, "--spiders", "."), {"name": "slow", "spider": "slow"}

    def start():
        return server.post("/api/crawls", request, headers={"Idempotency-Key": "once"})

    with ThreadPoolExecutor() as threads:
        first = threads.submit(start)
        eventually(
            lambda: (shell.folder / "has-begun").exists() and server.get("/api/crawls/slow").get("run")
        )
        server.kill()
        assert first.exception()
    shell.write("may-go-on", "")
    server.start()

    assert server.wait("slow")["state"] == "finished"
    assert start() == {"name": "slow", "run": 1, "is_repeat": True}
    assert titles(server.items("slow")) == [1, 2]


def test_two_servers_share_keys_crawls_and_cursors_and_one_outlives_the_other(cluster_shell, store_url, site):
    pages = site(gated_tree(30, 10, gate := threading.Event()))
    first, second = (Served(cluster_shell, *LOCAL, "--store", store_url) for _ in range(2))
    key = first.new_key()
    first.post("/api/crawls", {"name": "shared", "urls": [pages.url()]}, key=key)
    job = first.post("/v2/batch/scrape", {"urls": [pages.url("/29")]})["id"]
    page = eventually(lambda: (page := first.get("/api/crawls/shared/items", limit=3))["items"] and page)

    first.kill()
    gate.set()

    second.wait("shared")
    rest = second.call("GET", "/api/crawls/shared/items", params={"cursor": page["next"]}, key=key)
    assert titles(page["items"] + rest["items"]) == list(range(30))
    assert second.wait_for_job(f"/v2/batch/scrape/{job}")["completed"] == 1
    second.scrape(pages.url("/1"))
    eventually(lambda: second.scrape(pages.url("/29"))["metadata"]["cacheState"] == "hit")


@pytest.mark.long
def test_an_outage_of_redis_is_a_503_and_the_server_then_goes_on(cluster_shell, redis_server, site):
    server, pages = Served(cluster_shell, *LOCAL), site(tree(3))
    redis_server.kill()

    with ThreadPoolExecutor() as threads:
        calls = [
            ("GET", "/health", None),
            ("POST", "/v2/scrape", {"url": pages.url()}),
            ("POST", "/api/crawls", {"urls": [pages.url()]}),
        ]
        assert list(threads.map(lambda call: server.request(*call).status_code, calls)) == [503] * 3
    redis_server.start()

    assert titles(server.items(server.crawl(urls=[pages.url()]))) == [0, 1, 2]


def test_jobs_and_cached_pages_expire_and_other_crawls_stay(
    cluster_shell, redis_server, store_url, site, monkeypatch
):
    server, pages = Served(cluster_shell, *LOCAL, "--store", store_url), site(tree(2))
    name, (_, job) = server.crawl(urls=[pages.url()]), server.job("/v2/crawl", url=pages.url())
    server.scrape(pages.url(), maxAge=0)
    settings = Settings.resolve(redis=redis_server.url, store=store_url, state=cluster_shell.folder)

    with Backend(settings, {"render": False}, WorkerOptions()) as backend:
        database, now = backend.store.database, time.time()
        eventually(lambda: database.rows(select(tables.runs).where(tables.runs.c.state == "draft")))

        def pass_until(seconds):
            with monkeypatch.context() as later:
                later.setattr(time, "time", lambda: now + seconds)
                later.setattr(database, "now", time.time)
                upkeep.drop_expired(backend)

        pass_until(firecrawl.KEPT_SECONDS - 600)
        assert server.get(job)["completed"] == 2
        pass_until(firecrawl.KEPT_SECONDS + 600)
        server.refusal(404, "GET", job)
        assert database.rows(select(tables.bodies))
        pass_until(4 * 86_400)
        assert not database.rows(select(tables.bodies))

    assert [one["name"] for one in server.get("/api/crawls")["crawls"]] == [name]
    before = len(page_hits(pages))
    server.scrape(pages.url(), maxAge=10**12)
    assert len(page_hits(pages)) == before + 1


def test_a_server_without_allow_private_does_not_run_what_was_defined_with_it(shell, site):
    pages, lax = site(tree(1)), Served(shell, *LOCAL)
    lax.crawl(name="inner", urls=[pages.url()])
    strict, before = Served(shell, "--workers", 0), len(pages.hits)

    assert "--allow-private" in strict.refusal(403, "POST", "/api/crawls/inner/runs")
    strict.call("PUT", "/api/crawls/inner/definition", {"urls": ["https://never-started.example"]})
    for command, body in (("resume", {}), ("retry", {}), ("tune", {"max_pages": 9})):
        assert "--allow-private" in strict.refusal(403, "POST", f"/api/crawls/inner/{command}", body)
    assert len(pages.hits) == before
