"""What gets crawled, and in what order: budgets, priorities, scope and redirects."""

import socket
from dataclasses import replace

import pytest

from crawler.service.commands import steering
from tests.support.server import Reply, html, in_turn, links, redirect, text
from tests.support.sites import page_hits, titles, tree

SCHEDULERS = pytest.mark.parametrize("scheduler", ["queued", "simple"])


def targets(server):
    return [hit.target for hit in page_hits(server)]


def pages(**children):
    """Routes from each page's name to its links; `home` is "/"."""
    return {
        "/" + name.replace("home", ""): html(name, links(*hrefs.split())) for name, hrefs in children.items()
    }


@SCHEDULERS
def test_max_pages_is_exact_on_three_workers_and_a_higher_budget_continues(fleet, site, scheduler):
    server = site(tree(160, fan=20, delay=0.01))
    name = fleet.seed(server.url(), max_pages=100, host_concurrency=32, scheduler=scheduler)
    first = fleet.finish(name)
    assert len(page_hits(server)) == len(first.items) == 100
    assert first.status.budget_spent and first.status.queued > 0

    steering.resume(fleet.cluster, name, max_pages=1000)
    assert titles(fleet.finish(name).items) == list(range(160))
    assert len(page_hits(server)) == 160


@SCHEDULERS
def test_redirects_and_retries_do_not_spend_the_page_budget(fleet, site, scheduler):
    routes = {"/": html("home", links(*(f"/old{n}" for n in range(12))))}
    for n in range(12):
        routes |= {f"/old{n}": redirect(f"/new{n}"), f"/new{n}": in_turn(Reply(status=500), html(str(n)))}
    server = site(routes)
    outcome = fleet.crawl(server.url(), max_pages=6, scheduler=scheduler)
    assert len(outcome.items) == outcome.status.pages == 6
    assert outcome.status.retries >= 5 and outcome.status.reasons["done"]["redirect"] >= 5


@SCHEDULERS
def test_max_time_leaves_the_rest_queued_for_a_higher_budget(fleet, site, scheduler):
    server = site(tree(60))
    name = fleet.seed(server.url(), rate=5, max_time=1, scheduler=scheduler)
    first = fleet.finish(name)
    assert first.status.budget_spent and first.status.queued > 0 and first.status.elapsed >= 1
    assert len(server.hits) <= 7

    steering.resume(fleet.cluster, name, max_time=600.0, rate=0.0)
    assert titles(fleet.finish(name).items) == list(range(60))


@SCHEDULERS
def test_a_slow_short_path_decides_a_pages_depth(fleet, site, scheduler):
    routes = pages(home="/slow /fast", fast="/detour", detour="/target", slow="/target", target="/leaf")
    routes |= pages(leaf="/beyond", beyond="")
    server = site(routes | {"/slow": replace(routes["/slow"], delay=0.5)})
    outcome = fleet.crawl(server.url(), max_depth=3, scheduler=scheduler)
    depths = {item["title"]: item["depth"] for item in outcome.items}
    assert depths == {"home": 0, "slow": 1, "fast": 1, "detour": 2, "target": 2, "leaf": 3}
    assert outcome.not_followed == {"too_deep": 1}


def test_depth_zero_is_the_seed_and_its_redirects(fleet, site):
    server = site({"/": redirect("/a"), **pages(a="/b", b="")})
    assert [item["title"] for item in fleet.crawl(server.url(), max_depth=0).items] == ["a"]


def test_each_host_gets_its_own_share_and_a_redirect_takes_none_of_it(fleet, site):
    servers = [site(tree(30, fan=29) | {"/start": redirect("/")}) for _ in range(2)]
    outcome = fleet.crawl(*(server.url("/start") for server in servers), max_pages_per_host=5)
    assert [sum(server.host in item["url"] for item in outcome.items) for server in servers] == [5, 5]
    assert outcome.not_followed == {"host_full": 50}


@SCHEDULERS
def test_links_past_max_queued_are_counted(fleet, site, scheduler):
    server = site(tree(31, fan=30))
    outcome = fleet.crawl(server.url(), max_queued=10, scheduler=scheduler)
    assert len(outcome.items) == 11
    assert outcome.not_followed == {"queue_full": 20}


def test_higher_priorities_go_first_and_equal_ones_in_order(fleet, site):
    server = site(tree(7, fan=6))
    spider = """
        def parse(page):
            for number, priority in {1: 0, 2: -5, 3: 9, 4: 0, 5: 100, 6: 9}.items():
                yield page.follow(f"/{number}", leaf).replace(priority=priority)

        def leaf(page):
            yield {"url": page.url}
    """
    fleet.crawl(fleet.shell.write("ranked.py", spider), server.url(), host_concurrency=1)
    assert targets(server) == ["/", "/5", "/3", "/6", "/1", "/4", "/2"]


def test_spellings_of_a_url_are_one_page_but_case_and_slashes_are_not(fleet, site):
    server = site(
        {"/": html("home", links("/a", "/a#top", "/b/../a", "/a?utm_source=x", "/A", "/a/")), "*": html("x")}
    )
    fleet.crawl(server.url())
    assert sorted(targets(server)) == ["/", "/A", "/a", "/a/"]


def test_another_host_or_port_gives_no_page_by_link_or_by_redirect(fleet, site, serve):
    server, other_host = site({}), site(tree(1))
    other_port = serve(tree(1), address=server.address)
    server.routes |= {
        "/": html("home", links(other_host.url(), other_port.url(), "/away", "mailto:a@example.test")),
        "/away": redirect(other_host.url("/landing")),
    }
    outcome = fleet.crawl(server.url(), allow_private=True)
    assert (targets(other_host), other_port.hits) == (["/landing"], [])
    assert outcome.not_followed == {"out_of_scope": 2}
    assert outcome.status.reasons["skipped"] == {"out_of_scope": 1}
    assert [item["title"] for item in outcome.items] == ["home"]


def test_a_detour_obeys_the_other_hosts_robots_txt_and_gets_no_secret(fleet, site):
    server, sign_on = site({}), site({"/robots.txt": text("User-agent: *\nDisallow: /closed")})
    sign_on.routes["/open"] = redirect(server.url("/one"), "Set-Cookie: theirs=1")
    server.routes |= {
        "/": html("home", links("/one", "/two"), "Set-Cookie: ours=1"),
        "/one": in_turn(redirect(sign_on.url("/open")), html("one")),
        "/two": redirect(sign_on.url("/closed")),
    }
    outcome = fleet.crawl(server.url(), allow_private=True, auth="me:pw", header=["X-Key: secret"])
    assert [item["title"] for item in outcome.items] == ["home", "one"]
    assert outcome.status.reasons["skipped"] == {"robots": 1}
    assert sign_on.targets() == ["/robots.txt", "/open"]
    assert not any({"authorization", "x-key", "cookie"} & set(hit.headers) for hit in sign_on.hits)
    assert all({"authorization", "x-key"} <= set(hit.headers) for hit in server.hits_of("/one"))


def test_a_detour_cannot_reach_a_private_address(fleet, site):
    private = site({"/": html("private")})
    outcome = fleet.crawl(site({"/": html("home", links("/away")), "/away": redirect(private.url())}).url())
    assert outcome.status.reasons["failed"] == {"private_address": 1}
    assert private.connections == 0


@pytest.mark.parametrize(
    ("allowed", "more"), [([], []), (["shop.test"], ["img.shop.test"]), (["cdn.test"], ["cdn.test"])]
)
def test_scope_is_the_seeds_host_with_and_without_www_and_the_allowed_domains(fleet, site, allowed, more):
    hosts = ["www.shop.test", "img.shop.test", "badshop.test", "shop.test.evil.test", "cdn.test"]
    proxy = site({"*": html("x", links(*(f"http://{host}/" for host in hosts)))})
    # Through a proxy and without the guard, these names are never looked up.
    options = {"proxy": proxy.origin, "allow_private": True, "ignore_robots": True}
    fleet.crawl("http://shop.test/", allow_domain=allowed, **options)
    # The second request to the seed's host compares its page with the one under www.
    wanted = ["shop.test", "www.shop.test", "shop.test", *more]
    assert sorted(hit.headers["host"] for hit in proxy.hits) == sorted(wanted)


def test_include_and_exclude_filter_links_and_redirects_but_not_seeds(fleet, site):
    home = html("home", links("/docs/a", "/docs/old/b", "/blog", "/docs/moved"))
    server = site({"/old/": home, "/docs/moved": redirect("/docs/old/c"), "*": html("x")})
    outcome = fleet.crawl(server.url("/old/"), include="/docs/", exclude="/old/")
    assert sorted(targets(server)) == ["/docs/a", "/docs/moved", "/old/"]
    assert outcome.not_followed == {"excluded": 2, "not_included": 1}


def test_other_content_types_get_a_record_and_no_item(fleet, site):
    server = site({"/": html("home", links("/a.pdf")), "/a.pdf": Reply(b"%PDF-1.4", type="application/pdf")})
    outcome = fleet.crawl(server.url())
    assert [item["title"] for item in outcome.items] == ["home"]
    assert outcome.record(server.url("/a.pdf"))["outcome"] == "done"


def test_a_redirect_keeps_its_parser_arguments_and_depth_and_passes_dedup(fleet, site):
    server = site(
        {"/": html("home"), "/a": redirect("/b"), "/b": redirect("/c", status=301), "/c": html("c")}
    )
    server.routes["/twin"] = redirect("/c")
    spider = """
        def parse(page):
            yield page.follow("/a", leaf, label="kept")
            yield page.follow("/twin", leaf, label="kept")

        def leaf(page, label):
            yield {"url": page.url, "label": label, "depth": page.depth}
    """
    outcome = fleet.crawl(fleet.shell.write("hops.py", spider), server.url())
    assert outcome.items == [{"url": server.url("/c"), "label": "kept", "depth": 1}]
    # Each chain is followed to its end, since it might have led back to its start.
    assert len(server.hits_of("/c")) == 2


def test_redirects_that_lead_nowhere_fail_by_name(fleet, site):
    server = site(
        {
            "/": html("home", links("/self", "/ping", "/on0", "/blank")),
            "/self": redirect("/self"),
            "/ping": redirect("/pong"),
            "/pong": redirect("/ping"),
            "/blank": Reply(status=302),
            "*": lambda hit: redirect(f"/on{int(hit.target[3:]) + 1}"),
            "/robots.txt": Reply(status=404),
        }
    )
    failed = fleet.crawl(server.url()).status.reasons["failed"]
    assert failed == {"redirect_loop": 2, "too_many_redirects": 1, "bad_redirect": 1}
    assert sum(target.startswith("/on") for target in targets(server)) == 11


def test_a_chain_that_sets_a_cookie_may_revisit_a_url_but_not_for_ever(fleet, site):
    server = site(
        {
            "/": lambda hit: html("in", links("/spin")) if "cookie" in hit.headers else redirect("/gate"),
            "/gate": redirect("/", "Set-Cookie: pass=1"),
            "/spin": redirect("/spin", "Set-Cookie: again=1"),
        }
    )
    outcome = fleet.crawl(server.url())
    assert [item["title"] for item in outcome.items] == ["in"]
    assert targets(server)[:3] == ["/", "/gate", "/"]
    assert outcome.status.reasons["failed"] == {"too_many_redirects": 1}


@pytest.mark.parametrize(("landing", "joins"), [("/", True), ("/shop", True), ("/profile/shop", False)])
def test_a_seeds_redirect_widens_the_scope_only_if_the_site_has_moved(fleet, site, landing, joins):
    new = site({landing: html("landing", links("/more")), "/more": html("more")})
    old = site({"/shop": redirect(new.url(landing))})
    outcome = fleet.crawl(old.url("/shop"), allow_private=True)
    assert [item["title"] for item in outcome.items] == ["landing", "more"][: 1 + joins]
    assert {item["seed"] for item in outcome.items} == {old.url("/shop")}


@pytest.mark.parametrize("robots", [(), ("--ignore-robots",)])
def test_a_seed_without_a_scheme_falls_back_to_http(fleet, site, robots):
    server = site(tree(3))
    # This server would take a TLS greeting for the start of a request, and wait for the rest.
    name = fleet.shell.run("seed", server.host, "--rate", 0, "--timeout", 2, *robots).stdout.strip()
    outcome = fleet.finish(name)
    assert titles(outcome.items) == [0, 1, 2]
    assert outcome.status.reasons["skipped"] == {"no_https": 1}


def test_a_host_that_refuses_connections_fails_after_its_retries(fleet):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        url = f"http://127.0.0.1:{closed.getsockname()[1]}/"
        record = fleet.crawl(url, ignore_robots=True, retries=2).record(url)
    assert (record["outcome"], record["reason"], record["attempts"]) == ("failed", "connection", 3)
