"""Crawls in real Chromium, under the same rules as any other."""

import threading
from contextlib import suppress
from dataclasses import replace

import psutil
import pytest

from tests.support.programs import need
from tests.support.server import Reply, held, html, in_turn, redirect, text
from tests.support.sites import most_in_a_second
from tests.support.waiting import eventually


@pytest.fixture(autouse=True)
def _chromium():
    need("chromium")


def scripted(code, *headers):
    return html("empty", f"<body><script type=module>{code}</script>", *headers)


def test_links_and_cookies_that_scripts_make_are_followed_and_kept(fleet, site):
    code = """document.cookie = 'made=here';
        document.title = await (await fetch('/title')).text();
        document.body.insertAdjacentHTML('beforeend', '<a href="/next">next</a>');"""
    server = site(
        {"/": scripted(code, "Set-Cookie: sent=there"), "/title": text("full"), "/next": html("next")}
    )
    outcome = fleet.crawl(server.url(), render=True, header=["X-Key: mine"])
    assert [item["title"] for item in outcome.items] == ["full", "next"]
    for target in ("/title", "/next"):
        headers = server.hits_of(target)[0].headers
        assert sorted(headers["cookie"].split("; ")) == ["made=here", "sent=there"], target
        assert headers["x-key"] == "mine"


def test_what_a_page_loads_obeys_robots_txt_the_guard_and_the_secrecy_of_headers(fleet, site, serve):
    inner = site({"*": text("")})
    # Another origin on the seed's own host.
    rules = {"/robots.txt": text("User-agent: *\nDisallow: /no"), "*": text("")}
    outer = site(rules)
    cdn = serve(rules, address=outer.address)
    urls = ["/no", "/yes", cdn.url("/no"), cdn.url("/yes"), inner.url()]
    outer.routes["/"] = scripted(
        f"await Promise.allSettled({urls}.map(url => fetch(url, {{mode: 'no-cors'}})))"
    )
    assert fleet.crawl(outer.url(), render=True, auth="me:pw").status.items == 1
    assert (outer.targets(), cdn.targets()) == (["/robots.txt", "/", "/yes"], ["/robots.txt", "/yes"])
    assert inner.connections == 0
    assert not any("authorization" in hit.headers for hit in cdn.hits)


@pytest.mark.parametrize("status", [408, 429, 503])
def test_a_robots_txt_that_asks_to_try_later_is_not_taken_for_one_without_rules(fleet, site, serve, status):
    outer = site({})
    cdn = serve({"/robots.txt": replace(text(""), status=status), "*": text("")}, address=outer.address)
    outer.routes["/"] = scripted(f"await fetch('{cdn.url('/data')}', {{mode: 'no-cors'}}).catch(() => 0)")
    assert fleet.crawl(outer.url(), render=True).status.items == 1
    assert cdn.targets() == ["/robots.txt"]


def test_the_robots_txt_for_what_a_page_loads_is_read_through_a_cookie_gate(fleet, site, serve):
    def gated(hit):
        if "cookie" in hit.headers:
            return text("User-agent: *\nDisallow: /no")
        return redirect("/robots.txt", "Set-Cookie: seen=1")

    outer = site({})
    cdn = serve({"/robots.txt": gated, "*": text("")}, address=outer.address)
    urls = [cdn.url("/no"), cdn.url("/yes")]
    outer.routes["/"] = scripted(
        f"await Promise.allSettled({urls}.map(url => fetch(url, {{mode: 'no-cors'}})))"
    )
    fleet.crawl(outer.url(), render=True)
    assert cdn.targets() == ["/robots.txt", "/robots.txt", "/yes"]


def test_what_a_page_loads_keeps_to_the_hosts_rate_and_connections(fleet, site):
    code = "await Promise.all([...Array(16).keys()].map(n => fetch('/' + n))); document.title = 'full'"
    for delay, limits in ((0, {"rate": 5}), (0.2, {"host_concurrency": 2})):
        server = site({"/": scripted(code), "*": replace(text(""), delay=delay)})
        assert fleet.crawl(server.url(), render=True, **limits).items[0]["title"] == "full"
        assert len(server.hits) == 18
        assert server.most_at_once <= 2 if delay else most_in_a_second(server.hits) <= 7


def test_a_browser_that_crashes_loses_nothing(fleet, site):
    never = threading.Event()
    page = scripted("document.title = await (await fetch('/title')).text()")
    server = site({"/": page, "/title": in_turn(held(never, Reply()), text("full"))})
    name = fleet.seed(server.url(), render=True)
    eventually(lambda: server.hits_of("/title"), "the page to be half loaded")
    workers = [process for process in fleet.shell.processes() if "threads" in process.cmdline()]
    browsers = [child for worker in workers for child in worker.children(True) if "chrom" in child.name()]
    assert browsers
    for browser in browsers:
        with suppress(psutil.NoSuchProcess):
            browser.kill()
    never.set()
    outcome = fleet.finish(name)
    assert ([item["title"] for item in outcome.items], outcome.records[0]["attempts"]) == (["full"], 2)


def test_run_starts_a_browser_worker_for_a_request_it_did_not_foresee_and_leaves_nothing(shell, serve):
    spider = """
        def parse(page):
            yield {"title": page.text("title")}
            yield page.follow("/app", parse_app).replace(**{"render": True})

        def parse_app(page):
            yield {"title": page.text("title")}
    """
    server = serve({"*": scripted("document.title = 'full'")})
    assert shell.crawl(shell.write("mixed.py", spider), server.url()) == [
        {"title": "empty"},
        {"title": "full"},
    ]
    eventually(lambda: not shell.processes(), "the browser to end")
