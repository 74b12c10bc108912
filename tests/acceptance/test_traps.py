"""Crawls of sites that never end, and of sites that must not be mistaken for them."""

import json
from collections import Counter
from dataclasses import replace
from itertools import pairwise

import pytest

from tests.features.traps import endless_sites, finite_sites
from tests.support.server import Reply, html
from tests.support.trap_sites import Site, anchors, page, together, word

MOST_REQUESTS = 1500
QUICK = {"an image named after the date", "months with a request id", "session ids in a path parameter"}
# The other sites take a quarter of an hour together, so they make a soak of their own.
LONG = {
    "tide times",
    "one number",
    "an image named after the id",
    "a pager with twenty adverts",
    "facets in the path",
}


def cases(sites):
    marks = dict.fromkeys(QUICK, ()) | dict.fromkeys(LONG, pytest.mark.long)
    return [
        pytest.param(make, id=name, marks=marks.get(name, pytest.mark.soak)) for name, make in sites.items()
    ]


@pytest.mark.parametrize("make", cases(finite_sites.SITES))
def test_a_finite_site_loses_no_page(fleet, site, make):
    pages = make()
    server = site(pages.routes)
    outcome = fleet.crawl(server.url())
    assert (pages.lost(server, outcome.items), outcome.status.skipped) == ([], 0)
    assert len(server.hits) - len(set(server.targets())) < len(pages.real) / 20


@pytest.mark.parametrize("make", cases(endless_sites.SITES))
def test_an_endless_site_ends_with_every_real_page(fleet, site, make):
    pages = make()
    server = site(pages.routes)
    outcome = fleet.crawl(server.url(), max_pages=MOST_REQUESTS + 1)
    assert (pages.lost(server, outcome.items), outcome.status.queued) == ([], 0)
    assert len(server.hits) <= MOST_REQUESTS


def empty_list(length):
    return finite_sites.chain(finite_sites.by_page, lambda _: "<p>No entries.</p>", length)


def test_a_trap_is_named_with_its_override_and_a_retry_takes_up_all_of_it(fleet, site):
    pages, shell = empty_list(800), fleet.shell
    server = site(pages.routes)
    name = fleet.seed(server.url())
    (skipped,) = [record for record in fleet.finish(name).records if record["outcome"] == "skipped"]
    advice = f"as at {skipped['url']}; it was skipped as a trap, which --not-trap '/list\\?' overrides"
    assert advice in shell.run("wait", name).stderr
    assert advice in shell.run("why", name, skipped["url"]).stdout
    assert shell.status(name)["traps"] == [{"pattern": f"{server.host}/list?*", "example": skipped["url"]}]

    assert "Queued 1 skipped request" in shell.run("retry", name, "--reason", "trap").stderr
    again = fleet.finish(name)
    assert (pages.lost(server, again.items), again.status.skipped) == ([], 0)


@pytest.mark.long
def test_nothing_that_not_trap_names_is_skipped(fleet, site):
    pages = empty_list(800)
    server = site(pages.routes)
    assert pages.lost(server, fleet.crawl(server.url(), not_trap=[r"/list\?"]).items) == []


@pytest.mark.long
def test_a_skipped_url_is_fetched_once_a_page_with_new_content_links_to_it(fleet, site):
    empty = empty_list(800)

    def answer(target):
        if target == "/news":
            return page("News", anchors({skipped["url"]: "More", "/later?id=1": "Later"}))
        return (
            page(word(target), anchors({skipped["url"]: "More"}))
            if "later" in target
            else empty.answer(target)
        )

    server = site(replace(empty, answer=answer).routes)
    name = fleet.seed(server.url())
    (skipped,) = [record for record in fleet.finish(name).records if record["outcome"] == "skipped"]
    fleet.seed(server.url("/news"), name=name)
    assert fleet.finish(name).record(skipped["url"])["outcome"] == "done"


@pytest.mark.long
def test_a_year_long_gap_is_crossed_after_another_trap_has_ended(fleet, site):
    real = finite_sites.chain(finite_sites.by_id, lambda n: word(n) * (n < 800 or n == 1166), 1167)
    pages = together(endless_sites.pager(), real)
    server = site(pages.routes)
    assert pages.lost(server, fleet.crawl(server.url()).items) == []


def test_a_second_fetch_waits_for_the_hosts_only_connection_and_keeps_its_cookie(fleet, site):
    chain = finite_sites.chain(finite_sites.by_id, word, 45)
    replies = Counter()

    def answer(target):
        replies["all"] += 1
        reply = chain.answer(target)
        return reply and replace(reply, headers=[f"Set-Cookie: turn={replies['all']}; Path=/"])

    server = site(Site(answer, chain.real).routes)
    outcome = fleet.crawl(server.url(), host_concurrency=1)
    pages = [hit for hit in server.hits if hit.target != "/robots.txt"]
    assert (len(outcome.items), len(pages), max(hit.at_once for hit in pages)) == (46, 47, 1)
    assert all(one.headers.get("cookie") != other.headers["cookie"] for one, other in pairwise(pages))


def test_a_users_spider_is_only_warned_and_status_shows_what_fills_its_queue(fleet, site):
    server = site(empty_list(800).routes)
    spider = fleet.shell.write("lists.py", "def parse(page):\n    yield from map(page.follow, page.links())")
    name = fleet.seed(spider, server.url(), max_pages=121)
    assert fleet.finish(name).status.done == 121
    assert len(server.hits) == len(set(server.targets()))
    status = fleet.shell.run("status", name).stdout
    assert "it may be a trap, which --exclude" in status
    assert f"100%   {server.host}/list?page=*  {server.url('/list?page=120')}" in status


def test_ignored_and_sorted_parameters_make_one_page_also_for_why_and_reparse(fleet, site):
    hrefs = ["/a?x=1&y=2&v=7", "/a?y=2&v=8&x=1", "/a?x=2&y=2"]
    server = site({"/": html("home", "".join(f'<a href="{href}"></a>' for href in hrefs)), "*": html("a")})
    name = fleet.seed(server.url(), ignore_param=["v"], sort_params=True, archive=True)
    urls = sorted(item["url"] for item in fleet.finish(name).items)
    assert urls == [server.url(path) for path in ("/", hrefs[0], hrefs[2])]
    assert f"{server.url(hrefs[0])}: done" in fleet.shell.run("why", name, server.url(hrefs[1])).stdout
    reparsed = fleet.shell.run("reparse", name, "-o", "-").stdout.splitlines()
    assert sorted(json.loads(line)["url"] for line in reparsed) == urls


@pytest.mark.parametrize(
    ("www_differs", "titles"), [(False, ["/", "/a", "/b"]), (True, ["/", "/a", "www/", "www/b"])]
)
def test_a_page_under_www_and_the_bare_host_gives_one_item_if_it_is_the_same(
    fleet, site, www_differs, titles
):
    def proxy(hit):
        host, _, path = hit.target.removeprefix("http://").partition("/")
        if path == "robots.txt":
            return Reply(status=404)
        is_other = www_differs and host.startswith("www.")
        links = [f"http://www.{name}/", f"http://www.{name}/b"] + ([] if is_other else ["/a"])
        return html(f"{'www' * is_other}/{path}", "".join(f'<a href="{href}"></a>' for href in links))

    name = f"orchard-{www_differs}.test".lower()
    outcome = fleet.crawl(f"http://{name}/", proxy=[site({"*": proxy}).url()], allow_private=True)
    assert sorted(item["title"] for item in outcome.items) == titles
