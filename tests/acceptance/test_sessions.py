"""Logins, bans and proxies, on real workers."""

import json
import threading
import time
from contextlib import ExitStack
from itertools import count

import pytest

from tests.support.manual import printed_file
from tests.support.members import PASSWORD, MembersShop, members_spider
from tests.support.programs import need
from tests.support.proxies import running_tinyproxy
from tests.support.server import Reply, held, html, in_turn, links, redirect, text
from tests.support.sites import most_in_a_second, titles
from tests.support.waiting import eventually, free_port

_SPIDERS = count()


def write_spider(fleet, source):
    return fleet.shell.write(f"members_{next(_SPIDERS)}.py", source)


@pytest.fixture(scope="module")
def proxies(tmp_path_factory):
    """Three proxies, which name themselves proxy0 to proxy2 in the Via header."""
    folder = tmp_path_factory.mktemp("proxies")
    with ExitStack() as running:
        started = [
            running.enter_context(
                running_tinyproxy(folder, f'ViaProxyName "proxy{n}"', "BasicAuth me hunter2")
            )
            for n in range(3)
        ]
        yield [f"http://me:hunter2@{address}" for address, _ in started]


@pytest.mark.parametrize("scheduler", ["queued", "simple"])
def test_a_session_that_expires_logs_in_once_for_each_expiry_and_spends_no_retry(fleet, site, scheduler):
    shop = MembersShop(120, lasts=30)
    server = site(shop.routes)
    crawl = fleet.crawl(write_spider(fleet, members_spider(server.origin)), retries=0, scheduler=scheduler)
    assert titles(crawl.items) == list(range(120))
    assert shop.logins == 5
    assert {(record["session"], record["attempts"]) for record in crawl.records} == {("default", 1)}
    assert (crawl.status.failed, crawl.status.retries) == (0, 0)


def test_a_login_whose_worker_is_killed_is_taken_over(idle_fleet, site):
    shop, never = MembersShop(120, lasts=30), threading.Event()
    server = site(shop.routes | {"/welcome": in_turn(shop.answer, held(never, shop.answer), shop.answer)})
    command = idle_fleet.start_workers(2)
    name = idle_fleet.seed(write_spider(idle_fleet, members_spider(server.origin)))
    eventually(lambda: len(server.hits_of("/welcome")) == 2, "the second login")
    idle_fleet.waits_for(name, 'the session "default" is logging in')
    for worker in command.workers():
        worker.kill()
    crawl = idle_fleet.finish(name)
    never.set()
    assert titles(crawl.items) == list(range(120))
    assert shop.logins == 6


def test_a_token_is_fetched_once_for_each_expiry(fleet, site):
    tokens, refused = [], set()

    def issue(hit):
        assert json.loads(hit.body) == {"key": "k"}
        tokens.append(time.monotonic())
        return Reply(json.dumps({"token": str(len(tokens) - 1)}), type="application/json")

    def api(hit):
        token = int(hit.headers["authorization"].removeprefix("Bearer "))
        if time.monotonic() - tokens[token] > 1:
            refused.add(token)
            return Reply(status=401)
        return Reply(json.dumps({"title": hit.target.rpartition("/")[2]}), type="application/json")

    server = site({"/robots.txt": text(""), "/token": issue, "*": api})
    spider = printed_file("sessions.md", "api.py").replace("https://shop.example", server.origin)
    spider = spider.replace('os.environ["API_KEY"]', '"k"')
    crawl = fleet.crawl(write_spider(fleet, spider), rate=20)
    assert titles(crawl.items) == list(range(60))
    assert len(tokens) == len(refused) + 1 >= 3


def test_banned_sessions_are_replaced_and_no_cookie_goes_through_two_proxies(fleet, site, proxies):
    shop = MembersShop(60, bans_after=10)
    server = site(shop.routes)
    name = fleet.seed(write_spider(fleet, members_spider(server.origin)), sessions=3, proxy=proxies)
    crawl = fleet.finish(name)
    assert titles(crawl.items) == list(range(60))
    assert {len(seen) for seen in shop.proxies_of.values()} == {1}
    addresses = {proxy.rpartition("@")[2] for proxy in proxies}
    assert {record["proxy"] for record in crawl.records} == addresses
    assert {record["session"] for record in crawl.records} == {"pool-1", "pool-2", "pool-3"}

    shown, as_json = (fleet.shell.run("status", name, *flags).stdout for flags in ((), ("--json",)))
    sessions = json.loads(as_json)["sessions"]
    assert [session["session"] for session in sessions] == ["pool-1", "pool-2", "pool-3"]
    assert sum(session["logins"] for session in sessions) == shop.logins
    assert all(session["proxy"] in addresses and session["proxy"] in shown for session in sessions)
    assert "hunter2" not in shown + as_json + json.dumps(crawl.records)


def test_a_proxy_that_keeps_being_blocked_is_rested_on_all_workers(fleet, site, proxies):
    shop = MembersShop(60, bans_after=3, banned_proxies=["proxy0"])
    server = site(shop.routes)
    name = fleet.seed(write_spider(fleet, members_spider(server.origin)), proxy=proxies, ignore_robots=True)
    assert titles(fleet.finish(name).items) == list(range(60))
    assert shop.logins >= 20
    assert len([hit for hit in server.hits if "proxy0" in hit.headers["via"]]) == 2
    resting = [proxy["proxy"] for proxy in fleet.shell.status(name)["proxies"] if proxy["resting"]]
    assert resting == [proxies[0].rpartition("@")[2]]


def test_a_session_whose_proxy_is_down_moves_to_another(fleet, site, proxies):
    shop = MembersShop(5)
    dead = f"http://127.0.0.1:{free_port()}"
    crawl = fleet.crawl(
        write_spider(fleet, members_spider(site(shop.routes).origin)), proxy=[dead, proxies[0]]
    )
    assert titles(crawl.items) == list(range(5))


def test_the_hosts_rate_holds_over_all_sessions_and_their_logins(fleet, site):
    shop = MembersShop(12, lasts=3)
    server = site(shop.routes)
    crawl = fleet.crawl(write_spider(fleet, members_spider(server.origin)), sessions=4, rate=15)
    assert titles(crawl.items) == list(range(12))
    assert shop.logins >= 5, "13 pages need five sessions that last three pages each"
    assert most_in_a_second(server.hits) <= 15 + 2


def test_a_wrong_password_fails_every_page_by_name_after_a_few_logins(fleet, site):
    shop = MembersShop(40)
    server = site(shop.routes)
    seeds = [server.url(f"/item/{number}") for number in range(40)]
    crawl = fleet.crawl(write_spider(fleet, members_spider(server.origin, "guess")), *seeds)
    assert crawl.status.reasons["failed"] == {"session_expired": 40}
    assert shop.failed_logins == 4


def test_a_login_that_raises_is_tried_once_and_again_on_retry(fleet, site):
    shop = MembersShop(20)
    server = site(shop.routes | {"/login": in_turn(html("closed for the night"), shop.answer)})
    seeds = [server.url(f"/item/{number}") for number in range(20)]
    name = fleet.seed(write_spider(fleet, members_spider(server.origin)), *seeds)
    crawl = fleet.finish(name)
    assert crawl.status.reasons["failed"] == {"login_failed": 20}
    assert "form#login" in crawl.records[0]["detail"] and PASSWORD not in crawl.records[0]["detail"]
    assert server.targets() == ["/robots.txt", "/login"]
    fleet.shell.run("retry", name)
    assert titles(fleet.finish(name).items) == list(range(20))


def test_a_login_that_meets_a_server_error_is_retried(fleet, site):
    shop = MembersShop(3)
    server = site(shop.routes | {"/login": in_turn(Reply(status=500), Reply(status=502), shop.answer)})
    assert titles(fleet.crawl(write_spider(fleet, members_spider(server.origin))).items) == [0, 1, 2]


def test_a_login_obeys_robots_txt(fleet, site):
    server = site(MembersShop(3).routes | {"/robots.txt": text("User-agent: *\nDisallow: /login")})
    (record,) = fleet.crawl(write_spider(fleet, members_spider(server.origin))).records
    assert record["reason"] == "login_failed" and "Disallow: /login" in record["detail"]
    assert server.targets() == ["/robots.txt"]


def test_a_login_that_kills_its_worker_ends_in_a_named_failure(idle_fleet, site):
    server = site({"*": html("page")})
    spider = f"""
        import os, signal

        start = ["{server.origin}/"]

        def on_session(session):
            os.kill(os.getpid(), signal.SIGKILL)

        def parse(page):
            yield {{}}
    """
    idle_fleet.start_workers(1)
    (record,) = idle_fleet.crawl(write_spider(idle_fleet, spider)).records
    assert (record["reason"], record["detail"]) == (
        "login_failed",
        "on_session hung or killed its worker 3 times",
    )


def test_pinned_sessions_keep_their_own_baskets_and_start_from_the_given_cookies(fleet, site):
    def add(hit):
        return redirect("/basket", f"Set-Cookie: basket={hit.target.partition('?')[2]}")

    server = site(
        {
            "/": html("home", "", "Set-Cookie: visitor=1"),
            "/basket": html("basket", links("/total")),
            "/total": lambda hit: html(hit.headers["cookie"]),
            "/add?tea": add,
            "/add?mug": add,
        }
    )
    cookies = fleet.shell.folder / "cookies.txt"
    cookies.write_text(f"{server.address}\tFALSE\t/\tFALSE\t0\tgiven\tyes\n")
    spider = f"""
        start = ["{server.origin}/"]

        def parse(page):
            for thing in ("tea", "mug"):
                yield page.follow(f"/add?{{thing}}", basket, thing=thing).replace(session=thing)

        def basket(page, thing):
            yield page.follow("/total", total, thing=thing)
            yield page.follow("/total", total, thing="unpinned").replace(session=None)

        def total(page, thing):
            yield {{thing: page.text("title")}}
    """
    name = fleet.seed(write_spider(fleet, spider), cookies=str(cookies), archive=True)
    wanted = [{"mug": "given=yes; basket=mug"}, {"tea": "given=yes; basket=tea"}]
    wanted += [{"unpinned": "given=yes; visitor=1"}]
    assert sorted(fleet.finish(name).items, key=str) == wanted
    fleet.shell.run("reparse", name)
    assert sorted(fleet.shell.items(name), key=str) == wanted


def test_a_rendered_page_loads_its_data_with_its_sessions_headers_cookies_and_proxy(fleet, site, proxies):
    need("chromium")
    script = "<script>fetch('/data').then(r => r.text()).then(t => document.title = t)</script>"
    server = site(
        {
            "/login": html("in", "", "Set-Cookie: sid=1"),
            "/": html("", script, "Set-Cookie: seen=1"),
            "/data": lambda hit: text(f"{hit.headers.get('x-token')} {hit.headers.get('cookie')}"),
        }
    )
    spider = f"""
        start = ["{server.origin}/"]

        def on_session(session):
            session.get("{server.origin}/login")
            session.headers["X-Token"] = "t"

        def parse(page):
            yield {{"title": page.text("title")}}
    """
    crawl = fleet.crawl(write_spider(fleet, spider), render=True, proxy=proxies, ignore_robots=True)
    assert crawl.items == [{"title": "t sid=1; seen=1"}]
    assert len({hit.headers["via"] for hit in server.hits}) == 1


def test_a_crawl_that_logged_in_again_reparses_to_the_same_items_without_logging_in(fleet, site):
    shop = MembersShop(12, lasts=4)
    server = site(shop.routes)
    # This spider notices the expiry only at the end of the redirect.
    source = members_spider(server.origin).replace(
        'page.headers.get("Location", "").startswith("/login")', 'page.url.endswith("/login")'
    )
    name = fleet.seed(write_spider(fleet, source), archive=True)
    assert titles(fleet.finish(name).items) == list(range(12))
    hits = len(server.hits)
    fleet.shell.run("reparse", name)
    assert titles(fleet.shell.items(name)) == list(range(12))
    assert len(server.hits) == hits


def test_a_late_redirect_to_the_login_page_does_not_end_the_new_session(fleet, site):
    shop, both_expired, is_renewed = MembersShop(2, lasts=1), threading.Barrier(2), threading.Event()

    def answer(hit):
        reply = shop.answer(hit)
        if hit.target.startswith("/item/") and shop.logins == 1:
            both_expired.wait(30)
            if hit.target == "/item/1":
                is_renewed.wait(30)
        elif hit.target == "/item/0":
            shop.lasts = None
            is_renewed.set()
        return reply

    source = members_spider(site({"*": answer}).origin).replace(
        'page.headers.get("Location", "").startswith("/login")', 'page.url.endswith("/login")'
    )
    assert titles(fleet.finish(fleet.seed(write_spider(fleet, source))).items) == [0, 1]
    assert shop.logins == 2


def test_a_cookie_gate_is_passed_although_the_session_is_renewed_meanwhile(fleet, site):
    shop, both_asked, is_renewed = MembersShop(2, lasts=1), threading.Barrier(2), threading.Event()

    def answer(hit):
        if hit.target == "/gate":
            return redirect("/behind", "Set-Cookie: gate=open; Path=/behind")
        if hit.target == "/behind":
            return html("1" if "gate=open" in hit.headers.get("cookie", "") else "-1", "<h1>Behind</h1>")
        if hit.target.startswith("/item/") and shop.logins == 1:
            both_asked.wait(30)
        elif hit.target == "/item/0":
            is_renewed.set()
        if hit.target == "/item/1":
            is_renewed.wait(30)
            return redirect("/gate")
        return shop.answer(hit)

    spider = write_spider(fleet, members_spider(site({"*": answer}).origin))
    assert titles(fleet.finish(fleet.seed(spider)).items) == [0, 1]


@pytest.mark.parametrize("command", ["parse", "shell"])
def test_parse_and_shell_log_in(shell, serve, command):
    server = serve(MembersShop(1).routes)
    spider = shell.write("members.py", members_spider(server.origin))
    done = shell.run(
        command, server.url("/item/0"), spider, stdin="print(page.text('h1'), page.text('title'))"
    )
    assert ("An item 0" if command == "shell" else '{"title":"0"}') in done.stdout


def test_serial_logs_in_again(shell, serve):
    server = serve(MembersShop(7, lasts=3).routes)
    spider = shell.write("members.py", members_spider(server.origin))
    assert titles(shell.crawl(spider, "--serial")) == list(range(7))
