"""Crawls of sites that never end, and of sites that must not be mistaken for them."""

import json
from functools import partial

import pytest

from tests.support import trap_sites
from tests.support.server import Reply, html

long = partial(pytest.param, marks=pytest.mark.long)


def real_titles(outcome):
    return {item["title"] for item in outcome.items if item["title"].startswith("Real")}


@pytest.mark.parametrize(
    "make",
    [
        trap_sites.faceted,
        trap_sites.with_sessions,
        partial(trap_sites.calendar, days=2),
        long(trap_sites.calendar),
        long(partial(trap_sites.with_sessions, path_of="/read?id={}&".format), id="sessions_with_ids"),
        long(
            partial(trap_sites.with_sessions, path_of=lambda n: f"/{'a' * n}-post?"), id="sessions_with_slugs"
        ),
    ],
)
def test_a_trap_ends_with_every_real_page_in_a_few_hundred_more_requests(fleet, site, make):
    routes, real_pages = make()
    server = site(routes)
    outcome = fleet.crawl(server.url(), max_pages=3000)
    assert (len(real_titles(outcome)), outcome.status.queued) == (real_pages, 0)
    assert len(server.hits) <= real_pages + 500
    assert outcome.status.reasons["skipped"]["trap"] > 0


@pytest.mark.parametrize(
    "make",
    [
        partial(trap_sites.archive, 220),
        partial(trap_sites.near_identical_shop, 300),
        long(partial(trap_sites.archive, 2000)),
        long(partial(trap_sites.archive, 2000, "/archive/{}")),
    ],
)
def test_pages_that_differ_only_in_a_number_are_all_kept(fleet, site, make):
    routes, real_pages = make()
    outcome = fleet.crawl(site(routes).url())
    assert (len(real_titles(outcome)), outcome.status.skipped) == (real_pages, 0)


def endless_list(hit):
    number = int(hit.target.partition("=")[2] or 0)
    return html("List", f'<p>No more entries.</p><a href="/list?page={number + 1}">Next</a>')


def test_a_trap_is_named_with_its_override_and_can_be_taken_up_again(fleet, site):
    server, shell = site({"*": endless_list, "/robots.txt": Reply(status=404)}), fleet.shell
    name = fleet.seed(server.url("/list"))
    (skipped,) = [record for record in fleet.finish(name).records if record["outcome"] == "skipped"]
    advice = f"as at {skipped['url']}; it was skipped as a trap, which --not-trap '/list\\?.*page=' overrides"
    assert advice in shell.run("wait", name).stderr
    assert advice in shell.run("why", name, skipped["url"]).stdout
    assert shell.status(name)["traps"] == [
        {"pattern": f"{server.host}/list?page=*", "example": skipped["url"]}
    ]

    assert "Queued 1 skipped request" in shell.run("retry", name, "--reason", "trap").stderr
    again = fleet.finish(name)
    assert (again.record(skipped["url"])["outcome"], again.status.skipped) == ("done", 1)

    overridden = fleet.crawl(server.url("/list"), not_trap=[r"/list\?.*page="], max_pages=120)
    assert (overridden.status.done, overridden.status.skipped) == (120, 0)


def test_a_users_spider_is_only_warned_and_status_shows_what_fills_its_queue(fleet, site):
    server = site({"*": endless_list, "/robots.txt": Reply(status=404)})
    spider = fleet.shell.write("lists.py", "def parse(page):\n    yield from map(page.follow, page.links())")
    name = fleet.seed(spider, server.url("/list"), max_pages=120)
    assert fleet.finish(name).status.done == 120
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
