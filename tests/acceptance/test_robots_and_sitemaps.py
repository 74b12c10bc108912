"""robots.txt behind gates and logins, and the sitemaps that it leads to."""

from dataclasses import replace

import pytest

from crawler.frontier.redis.layout import Key
from crawler.service.commands import steering
from tests.support.server import Reply, html, in_turn, links, redirect, text

RULES = text("User-agent: *\nDisallow: /no")
PAGES = {"/": html("home", links("/no", "/yes")), "/no": html("no"), "/yes": html("yes")}
OBEYED, EVERYTHING = ["home", "yes"], ["home", "no", "yes"]


def titles(outcome):
    return sorted(item["title"] for item in outcome.items)


def behind_login(route, refusal):
    return lambda hit: route if {"authorization", "x-key", "cookie"} & set(hit.headers) else refusal


def listing(*urls, root="urlset", entry="url"):
    entries = "".join(f"<{entry}><loc>{url}</loc></{entry}>" for url in urls)
    return Reply(f"<{root}>{entries}</{root}>", type="application/xml")


def test_cookies_are_kept_across_the_redirects_of_robots_txt(fleet, site):
    gate = {
        "/robots.txt": behind_login(RULES, redirect("/gate")),
        "/gate": redirect("/robots.txt", "Set-Cookie: seen=1"),
    }
    server = site(PAGES | gate)
    assert titles(fleet.crawl(server.url())) == OBEYED
    assert server.targets()[:4] == ["/robots.txt", "/gate", "/robots.txt", "/"]


def test_a_cookie_that_comes_with_the_file_itself_is_not_kept(fleet, site):
    server = site(PAGES | {"/robots.txt": replace(RULES, headers=["Set-Cookie: session=guest"])})
    fleet.crawl(server.url())
    assert "cookie" not in server.hits_of("/")[0].headers


@pytest.mark.parametrize(
    ("refusal", "login"),
    [
        (Reply(status=401), {"auth": "me:pw"}),
        (Reply(status=401), {}),
        (Reply(status=403), {"header": "X-Key: mine"}),
        (Reply(status=404), {"header": "Cookie: session=mine"}),
        (redirect("/yes"), {"auth": "me:pw"}),
    ],
)
def test_crawls_with_and_without_a_login_each_get_their_own_answer(fleet, site, refusal, login):
    server = site(PAGES | {"/robots.txt": behind_login(RULES, refusal)})
    with_login = server.url() if login else f"http://me:pw@{server.host}/"
    for _ in range(2):
        assert titles(fleet.crawl(server.url())) == EVERYTHING
        assert titles(fleet.crawl(with_login, **login)) == OBEYED


def test_a_refusal_holds_only_for_the_run_that_got_it(fleet, site):
    server = site(PAGES | {"/robots.txt": in_turn(Reply(status=403), RULES)})
    assert [titles(fleet.crawl(server.url())) for _ in range(3)] == [EVERYTHING, OBEYED, OBEYED]
    assert len(server.hits_of("/robots.txt")) == 2


def test_a_password_that_is_added_to_a_run_brings_the_rules_in(fleet, site):
    routes = PAGES | {"/robots.txt": RULES}
    server = site({target: behind_login(route, Reply(status=401)) for target, route in routes.items()})
    name = fleet.seed(server.url())
    assert fleet.finish(name).status.reasons["failed"] == {"http_401": 1}
    steering.resume(fleet.cluster, name, auth="me:pw")
    steering.retry(fleet.cluster, name)
    assert titles(fleet.finish(name)) == OBEYED


def test_an_empty_file_from_redis_format_1_is_fetched_again(fleet, site):
    server, redis = site(PAGES | {"/robots.txt": RULES}), fleet.cluster.redis
    redis.command("SET", redis.key(Key.ROBOTS, origin=server.origin), "", "PX", 86_400_000)
    assert titles(fleet.crawl(server.url())) == OBEYED


@pytest.mark.parametrize("status", [408, 429])
def test_being_told_to_try_later_is_not_permission(fleet, site, status):
    server = site(PAGES | {"/robots.txt": in_turn(Reply(status=status), Reply(status=status), RULES)})
    assert fleet.crawl(server.url(), retries=1).status.reasons["failed"] == {"robots_unreachable": 1}
    assert server.targets() == ["/robots.txt"] * 2
    assert titles(fleet.crawl(server.url())) == OBEYED


def test_sitemaps_on_another_host_are_read_under_its_rules_and_do_not_widen_the_scope(fleet, site):
    own, other, third = site({"*": html("own")}), site({"*": html("other")}), site({})
    own.routes["/robots.txt"] = text(f"Sitemap: {other.url('/index')}")
    parts = [other.url("/part"), other.url("/no"), third.url("/part")]
    other.routes |= {
        "/robots.txt": RULES,
        "/index": listing(*parts, root="sitemapindex", entry="sitemap"),
        "/part": listing(own.url("/listed"), other.url("/page")),
    }
    options = {"sitemaps": True, "auth": "me:pw", "header": "X-Key: mine"}
    guarded = fleet.crawl(own.url(), **options)
    assert (guarded.status.reasons["failed"], other.connections) == ({"private_address": 1}, 0)

    outcome = fleet.crawl(own.url(), allow_private=True, **options)
    assert {item["url"] for item in outcome.items} == {own.url(), own.url("/listed")}
    assert (other.targets(), third.hits) == (["/robots.txt", "/index", "/part"], [])
    assert outcome.not_followed == {"out_of_scope": 2}
    assert not any({"authorization", "x-key"} & set(hit.headers) for hit in other.hits)


def test_a_urlset_may_list_sitemaps_at_no_cost_in_depth_or_pages(fleet, site):
    server = site({"*": lambda hit: html(hit.target)})
    server.routes |= {
        "/robots.txt": text(""),
        "/sitemap.xml": listing("/maps?part=1", "/sitemap", "/feed.xml", "/sitemap.xml"),
        "/maps?part=1": listing("/a", "/more.xml", "/sitemap-3.xml"),
        "/more.xml": redirect("/moved.xml"),
        "/moved.xml": listing("/b"),
        "/sitemap-3.xml": listing("/c"),
        "/feed.xml": Reply("<rss><item><link>/from-feed</link></item></rss>", type="text/xml"),
    }
    outcome = fleet.crawl(server.url(), sitemaps=True, max_depth=1)
    assert titles(outcome) == ["/", "/a", "/b", "/c", "/sitemap"]
    assert (outcome.status.pages, outcome.status.failed) == (6, 0)


def test_a_listed_url_with_a_sitemaps_name_need_not_match_include(fleet, site):
    server = site({"*": lambda hit: html(hit.target)})
    server.routes |= {
        "/sitemap.xml": listing("/post-sitemap.xml?page=2", "/about"),
        "/post-sitemap.xml?page=2": listing("/posts/1"),
    }
    assert titles(fleet.crawl(server.url(), sitemaps=True, include="/posts/")) == ["/", "/posts/1"]


@pytest.mark.parametrize(
    ("answer", "expected"),
    [
        (Reply(status=404), ("skipped", "no_sitemap")),
        (Reply(status=403), ("skipped", "no_sitemap")),
        (html("home"), ("skipped", "no_sitemap")),
        (Reply(status=503), ("failed", "http_503")),
        (Reply(status=429), ("failed", "http_429")),
        (Reply("<urlset>", type="text/xml", length=900), ("failed", "cut_off")),
    ],
)
def test_a_sitemap_that_fails_is_told_from_one_that_is_absent(fleet, site, answer, expected):
    server = site({"/": html("home"), "/sitemap.xml": answer})
    record = fleet.crawl(server.url(), sitemaps=True, retries=1).record(server.url("/sitemap.xml"))
    assert (record["outcome"], record["reason"]) == expected
