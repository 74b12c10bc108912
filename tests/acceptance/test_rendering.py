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


def posting(url):
    form = f'<form method=post action="{url}"><input type=hidden name=ticket value=t1></form>'
    return html("signing on", f'<body onload="document.forms[0].submit()">{form}')


def sign_on_site(site):
    """A site whose /account sends strangers to another host, which posts a ticket back."""

    def account(hit):
        if "user=me" in hit.headers.get("cookie", ""):
            return html("account")
        return redirect(provider.url("/sso?request=1"), "Set-Cookie: state=1")

    def consume(hit):
        is_valid = (hit.body, hit.headers.get("cookie")) == (b"ticket=t1", "state=1")
        return redirect("/account", "Set-Cookie: user=me") if is_valid else text("", 403)

    server = site({"/": html("home", '<a href="/account">account</a>'), "/account": account, "/acs": consume})
    provider = site({"/sso?request=1": posting(server.url("/acs"))})
    return server


@pytest.mark.parametrize("start", ["/", "/account"])
def test_single_sign_on_leads_back_to_the_page_and_so_does_a_reparse(shell, site, start):
    server = sign_on_site(site)
    items = shell.crawl(server.url(start), "--render", "--allow-private", "--archive", "--name", "sso")
    assert [item["title"] for item in items] == (["home", "account"] if start == "/" else ["account"])
    assert [hit.method for hit in server.hits_of("/acs")] == ["POST"]
    shell.run("reparse", "sso", "-o", "again.jsonl")
    assert [item["title"] for item in shell.read_items("again.jsonl")] == [item["title"] for item in items]


LOGS_IN = """
    def on_session(session):
        session.get("{}", render=True)

    def parse(page):
        yield {{"title": page.text("title")}}
"""


def test_a_login_can_pass_through_single_sign_on(shell, site):
    server = sign_on_site(site)
    spider = shell.write("sso.py", LOGS_IN.format(server.url("/account")))
    assert shell.crawl(spider, server.url("/account"), "--allow-private") == [{"title": "account"}]
    assert len(server.hits_of("/acs")) == 1


def test_a_login_keeps_what_a_page_stores_before_its_script_moves_on(shell, site):
    callback = html("callback", "<script>localStorage.token = 'kept'; location = '/'</script>")
    server = site({"/callback": callback, "/": scripted("document.title = localStorage.token")})
    spider = shell.write("sso.py", LOGS_IN.format(server.url("/callback")))
    assert shell.crawl(spider, server.url(), "--render") == [{"title": "kept"}]


def test_a_form_that_a_script_posts_is_not_sent_again_after_a_504(fleet, site):
    server = site({"/": posting("/send"), "/send": text("", 504)})
    outcome = fleet.crawl(server.url(), render=True, retry_delay=0)
    (failed,) = [record for record in outcome.records if record["outcome"] == "failed"]
    assert (failed["method"], failed["reason"], len(server.hits_of("/send"))) == ("POST", "http_504", 1)


def test_a_login_whose_form_gets_a_504_does_not_send_it_again(shell, site):
    server = site({"/login": posting("/send"), "/send": text("", 504)})
    spider = shell.write("sso.py", LOGS_IN.format(server.url("/login")))
    done = shell.run("run", spider, server.url(), "--retry-delay", 0, code=3)
    assert "not sent again" in done.stderr
    assert len(server.hits_of("/send")) == 1


def test_a_page_whose_query_fails_once_is_rendered_again(fleet, site):
    code = "const reply = await fetch('/query', {method: 'POST'}); document.title = await reply.text()"
    server = site({"/": scripted(code), "/query": in_turn(text("error", 502), text("full"))})
    assert fleet.crawl(server.url(), render=True, retry_delay=0).items[0]["title"] == "full"
