"""Past a limit, a page fails or is dropped by name, and the crawl goes on."""

import sys
import zlib

import pytest

from tests.support.server import Raw, Reply, drip, endless, html, links, redirect


def gzip_bomb(megabytes):
    """Each block of a stream that is flushed in full stands alone, so one block can simply be repeated."""
    packer = zlib.compressobj(9, wbits=31)
    head, block = (packer.compress(bytes(1_000_000)) + packer.flush(zlib.Z_FULL_FLUSH) for _ in range(2))
    return head + block * (megabytes - 1)


def failures(outcome):
    return {r["url"].rpartition("/")[2]: r["reason"] for r in outcome.records if r["outcome"] == "failed"}


def titles(outcome):
    return sorted(item["title"] for item in outcome.items)


@pytest.mark.skipif(sys.platform != "linux", reason="reads a process's peak memory from /proc")
def test_a_bomb_an_endless_body_and_dripped_ones_fail_by_name_in_a_small_worker(idle_fleet, site):
    bomb = gzip_bomb(1000)
    inflater = zlib.decompressobj(31)
    assert sum(len(inflater.decompress(bomb[n : n + 10_000])) for n in range(0, len(bomb), 10_000)) == 10**9
    routes = {f"/bomb{n}": Reply(bomb, headers=["Content-Encoding: gzip"]) for n in range(4)}
    routes |= {f"/endless{n}": lambda hit: Reply(endless()) for n in range(4)}
    large = site({"/": html("home", links(*routes, "/ok")), "/ok": html("ok"), **routes})
    slow = site(
        {
            "/body": lambda hit: Reply(drip(b"x" * 100_000)),
            "/headers": lambda hit: Raw(drip(b"HTTP/1.1 200 OK\r\nX: " + b"x" * 100_000)),
        }
    )
    (worker,) = idle_fleet.start_workers(1).workers()

    outcome = idle_fleet.crawl(large.url(), retries=0)
    assert failures(outcome) == {name[1:]: "too_large" for name in routes}
    assert titles(outcome) == ["home", "ok"]
    dripped = idle_fleet.crawl(
        slow.url("/body"), slow.url("/headers"), retries=0, timeout=2, ignore_robots=True
    )
    assert failures(dripped) == {"body": "timeout", "headers": "timeout"}

    with open(f"/proc/{worker.pid}/status") as status:
        peak_mb = next(int(line.split()[1]) for line in status if line.startswith("VmHWM")) / 1000
    print(f"The worker peaked at {peak_mb:.0f} MB.")
    assert peak_mb < 400


def test_costly_pages_fail_by_name_and_the_rest_are_crawled(fleet, site):
    routes = {
        "/deep": html("deep", "<div>" * 100_000),
        "/unclosed": html("unclosed", "".join(f"<p><b id={n}>" for n in range(4000))),
        "/links": html("links", links(*(f"/{n}" for n in range(51)))),
        "/item": html("t" * 3000),
        "/body": html("body", "x" * 2_000_000),
        "/ok": html("ok"),
    }
    server = site({"/": html("home", links(*routes)), **routes})
    outcome = fleet.crawl(server.url(), max_links=50, max_item_mb=0.002, max_body_mb=1)
    assert failures(outcome) == {
        "deep": "markup_too_complex",
        "unclosed": "markup_too_complex",
        "links": "too_many_links",
        "item": "item_too_large",
        "body": "too_large",
    }
    assert titles(outcome) == ["home", "ok"]
    assert len(server.hits) == len(routes) + 2, "none is retried, and no link of a failed page is followed"


def test_traps_end_by_name(fleet, site):
    def route(hit):
        if hit.target.startswith("/hop"):
            return redirect(f"/hop{int(hit.target[4:]) + 1}")
        return html("maze", links("a/b/"))

    server = site({"/": html("home", links("/maze/", "/hop0", "/" + "x" * 8000)), "*": route})
    outcome = fleet.crawl(server.url(), ignore_robots=True)
    assert outcome.not_followed == {"repeating_path": 1, "url_too_long": 1}
    assert failures(outcome) == {"hop10": "too_many_redirects"}
    assert max(map(len, server.targets())) < 50
