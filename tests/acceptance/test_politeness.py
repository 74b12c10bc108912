"""How a cluster treats a site, as the site's own log shows it."""

import threading
import time
from email.utils import formatdate

import pytest

from crawler import __version__
from crawler.service.commands import steering
from tests.support.server import HANG_UP, Reply, held, html, in_turn, links, redirect, text
from tests.support.sites import gaps, most_in_a_second, page_hits, titles, tree
from tests.support.waiting import eventually

SCHEDULERS = pytest.mark.parametrize("scheduler", ["queued", "simple"])


def span(hits):
    return hits[-1].time - hits[0].time


def test_two_crawls_on_three_workers_share_one_hosts_rate(fleet, site):
    server = site(tree(25) | {"/7": in_turn(Reply(status=500), html("7")), "/8": redirect("/9")})
    names = [fleet.seed(server.url(), rate=10, scheduler=scheduler) for scheduler in ("queued", "simple")]
    assert [len(fleet.finish(name).items) for name in names] == [24, 24]
    # Each crawl fetches 25 pages and the redirect's target. The retry and robots.txt come once.
    assert len(server.hits) == 2 * (25 + 1) + 1 + 1
    assert most_in_a_second(server.hits) <= 12


def test_the_strictest_running_crawl_sets_the_pace_until_it_stops(fleet, site):
    server = site(tree(40, fan=39))
    strict = fleet.seed(server.url(), rate=2)
    eventually(lambda: page_hits(server))
    eager = fleet.seed(server.url(), rate=0)
    eventually(lambda: fleet.status(eager).done >= 2)
    assert most_in_a_second(server.hits) <= 3
    assert [host.rate for host in fleet.status(eager).hosts] == [2]

    steering.stop(fleet.cluster, strict)
    assert all(host.rate is None for host in fleet.status(eager).hosts)
    assert titles(fleet.finish(eager).items) == list(range(40))


@SCHEDULERS
def test_the_connection_limit_holds_over_all_workers_and_crawls(fleet, site, scheduler):
    server = site(tree(20, fan=19, delay=0.1))
    for name in [fleet.seed(server.url(), host_concurrency=3, scheduler=scheduler) for _ in range(2)]:
        fleet.finish(name)
    assert server.most_at_once == 3


@SCHEDULERS
def test_a_stalled_host_does_not_hold_up_a_healthy_one(fleet, site, scheduler):
    answer = threading.Event()
    # More pages than all the workers have room for.
    home = html("home", links(*(f"/{n}" for n in range(500))))
    stalled = site({"/": home, "/robots.txt": text(""), "*": held(answer, HANG_UP)})
    name = fleet.seed(stalled.url(), timeout=200, scheduler=scheduler)
    eventually(lambda: len(page_hits(stalled)) > 1)

    fleet.seed(site(tree(40)).url(), name=name)
    eventually(lambda: fleet.status(name).done == 41, "the healthy host's pages")
    assert fleet.status(name).failed == fleet.status(name).retries == 0
    assert len(page_hits(stalled)) <= 5
    fleet.stop_all()
    answer.set()


def test_a_503_is_retried_with_growing_gaps_and_a_404_never(fleet, site):
    server = site({"/": html("home", links("/busy", "/gone", "/forbidden")), "/busy": Reply(status=503)})
    server.routes["/forbidden"] = Reply(status=403)
    outcome = fleet.crawl(server.url(), retry_delay=0.4)
    waits = gaps(server.hits_of("/busy"))
    assert len(waits) == 3
    assert all(wait >= least for wait, least in zip(waits, (0.4, 0.8, 1.6), strict=True))
    assert len(server.hits_of("/gone")) == len(server.hits_of("/forbidden")) == 1
    assert outcome.status.reasons["failed"] == {"http_403": 1, "http_404": 1, "http_503": 1}
    assert outcome.record(server.url("/busy"))["attempts"] == 4


def test_every_passing_trouble_is_retried(fleet, site):
    troubles = [*(Reply(status=s) for s in (408, 429, 500, 502)), HANG_UP, Reply("<title>cut", length=500)]
    routes = {f"/{n}": in_turn(trouble, html(str(n))) for n, trouble in enumerate(troubles, 1)}
    server = site(tree(7, fan=6) | routes)
    assert titles(fleet.crawl(server.url()).items) == list(range(7))


def test_a_burst_of_429s_lowers_the_rate_which_then_recovers(fleet, site):
    healthy = tree(500, fan=499)["*"]
    server = site({"/": healthy, "/robots.txt": text("")})
    server.routes["*"] = in_turn(*[Reply(status=429)] * 3, healthy)
    name, rates = fleet.seed(server.url(), rate=20, host_concurrency=1), []

    def has_recovered():
        rates.extend(host.rate for host in fleet.status(name).hosts)
        return rates and min(rates) < rates[-1] == 20

    eventually(has_recovered, every=0.02)
    assert min(rates) == 2.5
    # The third 429 is the fourth page. Four gaps at 20 a second would take 0.2 s.
    assert span(page_hits(server)[3:8]) > 0.8


@pytest.mark.parametrize("form", [lambda: "2", lambda: formatdate(time.time() + 3, usegmt=True)])
def test_retry_after_pauses_the_whole_host(fleet, site, form):
    server = site(tree(6))
    server.routes["/1"] = in_turn(
        lambda hit: Reply(status=429, headers=[f"Retry-After: {form()}"]), html("1")
    )
    assert titles(fleet.crawl(server.url(), host_concurrency=1).items) == list(range(6))
    refused = server.hits.index(server.hits_of("/1")[0])
    assert gaps(server.hits)[refused] >= 1.9


def test_a_long_retry_after_is_spent_in_the_frontier_and_status_says_until_when(fleet, site):
    server = site({"/": Reply(status=503, headers=["Retry-After: 3600"])})
    name = fleet.seed(server.url())
    assert fleet.waits_for(name, "Retry-After").startswith(f"{server.address} is paused until ")
    assert (fleet.status(name).queued, fleet.status(name).active) == (1, 0)


def test_robots_txt_is_fetched_once_for_all_workers_and_crawls(fleet, site):
    rules = "User-agent: crawler\nDisallow: /\n\nUser-agent: *\nDisallow: /1\nAllow: /10\n"
    server = site(tree(12, fan=0) | {"/robots.txt": Reply(rules, type="text/plain", delay=0.3)})
    seeds = [server.url(f"/{n}") for n in range(12)]
    for name in [fleet.seed(*seeds, scheduler=scheduler) for scheduler in ("simple", "queued")]:
        assert fleet.finish(name).status.reasons["skipped"] == {"robots": 2}
    assert server.targets()[0] == "/robots.txt" and len(server.hits_of("/robots.txt")) == 1
    assert {"/1", "/11"}.isdisjoint(server.targets()) and "/10" in server.targets()


def test_a_redirect_into_a_forbidden_path_is_skipped(fleet, site):
    server = site({"/robots.txt": text("User-agent: *\nDisallow: /secret"), "/": redirect("/secret")})
    assert fleet.crawl(server.url()).record(server.url("/secret"))["reason"] == "robots"
    assert server.targets() == ["/robots.txt", "/"]


def test_robots_txt_is_followed_through_redirects_to_another_host(fleet, site):
    other = site({"/rules": text("User-agent: *\nDisallow: /2")})
    server = site(tree(3) | {"/robots.txt": redirect("/hop"), "/hop": redirect(other.url("/rules"))})
    outcome = fleet.crawl(server.url(), allow_private=True)
    assert titles(outcome.items) == [0, 1]
    assert outcome.status.discovered == 3 and other.targets() == ["/rules"]


@pytest.mark.parametrize(
    ("answer", "asked"),
    [
        (Reply(status=401), 1),
        (Reply("User-agent: *\nDisallow: /", 403), 1),
        (Reply(status=404), 1),
        (redirect("/robots.txt"), 6),
        (in_turn(Reply(status=500), HANG_UP, text("")), 3),
    ],
)
def test_a_missing_robots_txt_allows_everything(fleet, site, answer, asked):
    server = site(tree(3) | {"/robots.txt": answer})
    outcome = fleet.crawl(server.url(), max_pages=3)
    assert titles(outcome.items) == [0, 1, 2]
    assert len(server.hits_of("/robots.txt")) == asked
    assert {record["attempts"] for record in outcome.records} == {1}


def test_an_unreachable_robots_txt_fails_the_origins_pages_until_a_retry(fleet, site):
    server = site(tree(5) | {"/robots.txt": Reply(status=500)})
    name = fleet.seed(*(server.url(f"/{n}") for n in range(1, 5)), retries=2)
    assert fleet.finish(name).status.reasons["failed"] == {"robots_unreachable": 4}
    assert server.targets() == ["/robots.txt"] * 3

    server.routes["/robots.txt"] = text("")
    steering.retry(fleet.cluster, name)
    assert titles(fleet.finish(name).items) == list(range(5))


@SCHEDULERS
def test_crawl_delay_binds_even_without_a_rate(fleet, site, scheduler):
    server = site(tree(6) | {"/robots.txt": text("User-agent: *\nCrawl-delay: 0.4")})
    fleet.crawl(server.url(), scheduler=scheduler)
    # A request can reach the server late, which shortens the next gap but not their sum.
    assert len(server.hits) == 7 and span(server.hits) >= 6 * 0.4 - 0.2


@pytest.mark.parametrize("delay", ["86400", "1e30"])
def test_status_names_a_huge_crawl_delay_and_max_time_still_ends_the_crawl(fleet, site, delay):
    server = site(tree(3) | {"/robots.txt": text(f"User-agent: *\nCrawl-delay: {delay}")})
    name = fleet.seed(server.url())
    assert fleet.waits_for(name, "Crawl-delay").startswith(f"{server.address} is not due until ")
    steering.resume(fleet.cluster, name, max_time=0.1)
    assert fleet.finish(name).status.queued == 1
    assert page_hits(server) == []


def test_ignore_robots_lifts_a_crawl_delay_in_the_middle_of_a_run(fleet, site):
    server = site(tree(3) | {"/robots.txt": text("User-agent: *\nDisallow: /2\nCrawl-delay: 86400")})
    name = fleet.seed(server.url())
    fleet.waits_for(name, "Crawl-delay")
    steering.resume(fleet.cluster, name, ignore_robots=True)
    eventually(lambda: page_hits(server), "the first page", seconds=20)
    assert titles(fleet.finish(name).items) == [0, 1, 2]


@pytest.mark.parametrize(
    ("options", "agent", "fetched"),
    [
        ({}, f"crawlery/{__version__}", [0, 2]),
        ({"contact": "ops@example.test"}, f"crawlery/{__version__} (+ops@example.test)", [0, 2]),
        ({"user_agent": "Owl/2"}, "Owl/2", [0, 1]),
        ({"ignore_robots": True}, f"crawlery/{__version__}", [0, 1, 2]),
    ],
)
def test_the_user_agent_is_sent_and_picks_the_rules(fleet, site, options, agent, fetched):
    rules = "User-agent: Crawlery\nDisallow: /1\n\nUser-agent: owl\nDisallow: /2"
    server = site(tree(3) | {"/robots.txt": text(rules)})
    assert titles(fleet.crawl(server.url(), **options).items) == fetched
    assert {hit.headers["user-agent"] for hit in server.hits} == {agent}
    assert ("/robots.txt" in server.targets()) == ("ignore_robots" not in options)
