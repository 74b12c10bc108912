"""A crawl that an earlier release left half done can be inspected, and carried on to the right result."""

import json

import pytest
from warcio import ArchiveIterator

from tests.compatibility.sites import (
    BLOG,
    ITEMS,
    OUTLET,
    PHOTO,
    PHOTO_NAME,
    SHOP,
    WWW,
    by_name,
    pages_asked_for,
    product,
)
from tests.compatibility.stored import FORMATS, half_done_cluster
from tests.support.commands import json_lines
from tests.support.waiting import eventually

pytestmark = pytest.mark.parametrize("format_name", FORMATS, scope="module")

# The page of the killed worker, then the host's queue by priority, then the page that the lamp links to.
LEFT_ON_WWW = [f"{WWW}/{name}" for name in ("radio", "clock", "mixer", "search", "lamp", "bulb")]


@pytest.fixture
def half_done(format_name, tmp_path):
    with half_done_cluster(format_name, tmp_path) as (shell, site):
        yield shell, site


@pytest.fixture(scope="module")
def finished(format_name, tmp_path_factory):
    """The crawl after a new worker has finished it, with the options and the spider's hash as stored."""
    with half_done_cluster(format_name, tmp_path_factory.mktemp("finished")) as (shell, site):
        shell.start("worker", "--workers", 1)
        shell.run("wait", "shop", seconds=60)
        yield shell, site


def counts(status):
    names = ("discovered", "queued", "active", "done", "failed", "skipped", "items", "outbox")
    return {name: status[name] for name in names}


def test_status_gives_the_stored_counts(half_done):
    shell, _ = half_done

    status = shell.status("shop")

    assert (status["state"], status["run"]) == ("running", 1)
    assert counts(status) == {
        "discovered": 14,
        "queued": 5,
        "active": 1,
        "done": 5,
        "failed": 2,
        "skipped": 1,
        "items": 4,
        "outbox": 4,
    }
    assert status["reasons"] == {
        "done": {"redirect": 1},
        "failed": {"http_404": 1, "http_500": 1},
        "skipped": {"robots": 1},
    }
    assert status["statuses"] == {"200": 4, "302": 1, "404": 1, "500": 1}
    assert status["not_followed"] == {"out_of_scope": 1}
    assert {host["host"]: host["queued"] for host in status["hosts"]} == {
        "www.shop.test": 4,
        "outlet.test": 1,
    }


def test_why_traces_a_queued_redirect_back_to_its_seed(half_done):
    shell, _ = half_done

    assert shell.run("why", "shop", f"{WWW}/mixer").stdout.splitlines() == [
        f"{WWW}/mixer: queued",
        f"  redirected from {SHOP}/old-mixer",
        f"  found on {SHOP}/, a seed",
    ]


def test_an_export_includes_the_items_and_the_file_that_waited_in_the_outbox(half_done):
    shell, _ = half_done

    shell.run("export", "shop", "-o", "items.jsonl")

    names = ["Shop", "Kettle", "Toaster", "Toaster photo"]
    assert shell.read_items("items.jsonl") == [ITEMS[name] for name in names]
    assert (shell.folder / "files" / PHOTO_NAME).read_bytes() == PHOTO


def test_a_warc_export_includes_the_responses_that_waited_in_the_outbox(half_done):
    shell, _ = half_done

    shell.run("export", "shop", "-o", "shop.warc.gz")

    with (shell.folder / "shop.warc.gz").open("rb") as file:
        bodies = {
            record.rec_headers["WARC-Target-URI"]: record.content_stream().read()
            for record in ArchiveIterator(file)
            if record.rec_type == "response"
        }
    paths = ("", "kettle", "fan", "toaster", "toaster.png", "old-mixer", "gone")
    assert set(bodies) == {f"{SHOP}/{path}" for path in paths}
    assert bodies[f"{SHOP}/toaster.png"] == PHOTO


def test_a_worker_finishes_the_crawl_with_each_item_once(finished):
    shell, _ = finished

    assert by_name(shell.items("shop")) == ITEMS


def test_the_counts_carry_on_from_the_stored_ones(finished):
    shell, _ = finished

    status = shell.status("shop")

    assert (status["state"], status["run"]) == ("finished", 1)
    assert counts(status) == {
        "discovered": 16,
        "queued": 0,
        "active": 0,
        "done": 12,
        "failed": 2,
        "skipped": 2,
        "items": 11,
        "outbox": 0,
    }


def test_only_the_unfinished_pages_are_fetched(finished):
    _, site = finished

    # The lamp links to the kettle and the toaster, which the stored fingerprints mark as seen.
    assert sorted(pages_asked_for(site)) == sorted([*LEFT_ON_WWW, f"{OUTLET}/"])


def test_queued_requests_keep_their_priorities(finished):
    _, site = finished

    assert [url for url in pages_asked_for(site) if url.startswith(WWW)] == LEFT_ON_WWW


def test_a_queued_post_keeps_its_body_and_headers(finished):
    _, site = finished

    [hit] = site.hits_of(f"{WWW}/search")

    assert (hit.method, json.loads(hit.body)) == ("POST", {"query": "tea"})
    assert (hit.headers["content-type"], hit.headers["x-search-key"]) == ("application/json", "key-1")


def test_the_stored_cookies_are_sent_to_their_site_alone(finished):
    _, site = finished

    assert site.hits_of(f"{WWW}/mixer")[0].headers["cookie"] == "session=abc123; moved=yes"
    assert "cookie" not in site.hits_of(f"{OUTLET}/")[0].headers


def test_a_queued_seed_without_a_scheme_falls_back_to_http(finished):
    shell, _ = finished

    records = [record for record in shell.records("shop") if "outlet.test" in record["url"]]

    assert {record["url"]: (record["outcome"], record["reason"]) for record in records} == {
        "https://outlet.test/": ("skipped", "no_https"),
        "http://outlet.test/": ("done", None),
    }


def test_a_page_behind_a_queued_redirect_keeps_its_ancestors(finished):
    shell, _ = finished

    first, *ancestors = shell.run("why", "shop", f"{WWW}/mixer").stdout.splitlines()
    assert first.startswith(f"{WWW}/mixer: done, status 200, for parse_product(), through 127.0.0.1:")
    assert ancestors == [
        f"  redirected from {SHOP}/old-mixer",
        f"  found on {SHOP}/, a seed",
    ]


def test_run_carries_on_from_the_same_place(half_done):
    shell, site = half_done

    items = shell.crawl("shop.py", f"{SHOP}/", "outlet.test", "--name", "shop", "--archive")

    assert by_name(items) == ITEMS
    assert sorted(pages_asked_for(site)) == sorted([*LEFT_ON_WWW, f"{OUTLET}/"])


def test_a_plain_celery_worker_fetches_the_failures_that_retry_queues(half_done):
    shell, site = half_done
    # The failure of the first is in the result store, and that of the second is in the outbox.
    site.routes |= {f"{SHOP}/fan": product("Fan", 15), f"{SHOP}/gone": product("Vase", 5)}

    shell.run("retry", "shop")
    shell.start("-A", "tasks", "worker", "--pool", "threads", program="celery")
    eventually(lambda: site.hits_of(f"{SHOP}/gone"), "the worker to start")
    shell.run("wait", "shop", "--max-failed", 0, seconds=60)

    assert by_name(shell.items("shop")) == ITEMS | {
        "Fan": {"name": "Fan", "price": 15, "shelf": "air"},
        "Vase": {"name": "Vase", "price": 5, "shelf": "sale"},
    }


def test_failed_lists_the_failures_from_the_store_and_the_outbox(half_done):
    shell, _ = half_done

    failures = json_lines(shell.run("failed", "shop", "--json").stdout)

    assert [(one["url"], one["reason"], one["status"], one["referrer"]) for one in failures] == [
        (f"{SHOP}/fan", "http_500", 500, f"{SHOP}/"),
        (f"{SHOP}/gone", "http_404", 404, f"{SHOP}/"),
    ]


def test_a_stored_bloom_filter_still_knows_its_pages(half_done):
    shell, site = half_done

    items = shell.crawl(f"{BLOG}/0", "--name", "blog", "--dedup", "bloom", "--serial")

    assert [item["title"] for item in items] == [f"Post {n}" for n in range(6)]
    assert pages_asked_for(site) == [f"{BLOG}/{n}" for n in (3, 4, 5)]
