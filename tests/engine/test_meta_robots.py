"""Which pages "noindex" and "nofollow" hold back, in the memory frontier and in Redis alike."""

import json
import random

import pytest
from urllib3 import HTTPHeaderDict

from crawler import Request, testing
from crawler.engine.pipeline import process
from crawler.model.download import Response
from crawler.options import Options
from crawler.spiders.loading import site_spider
from tests.frontier.conftest import redis, scratch_redis  # noqa: F401
from tests.frontier.test_contract import A, B, InMemory, InRedis
from tests.support.server import links

HIDDEN = '<meta name="robots" content="noindex,nofollow">'
NOINDEX, NOFOLLOW = '<meta name="robots" content="noindex">', '<meta name="robots" content="nofollow">'


def marked(*hrefs):
    return links(*hrefs).replace("<a ", '<a rel="nofollow noopener" ')


class Pages:
    """A downloader. A page is its markup, or a URL to redirect to after "->"."""

    def __init__(self, pages):
        self.pages = {url if "://" in url else A + url: page for url, page in pages.items()}

    def fetch(self, request):
        page = self.pages.get(request.url, "")
        if page.startswith("->"):
            return Response(request.url, int(page[2:5]), HTTPHeaderDict(Location=page[6:]), b"", "text/html")
        return Response(request.url, 200, HTTPHeaderDict(), page.encode(), "text/html")


@pytest.fixture(params=[InMemory, InRedis])
def kept(request, redis):  # noqa: F811
    """The pages that have an item at the end. It checks that the frontier's counts agree with the records."""

    def crawl(pages, **flags):
        redis.client.flushall()
        redis.seeded_at.clear()
        harness, site = request.param(redis, [Request(A)], flags), Pages(pages)
        while task := harness.next_task():
            harness.after(task, process(task, harness.frontier, site, site_spider(), Options(**flags)))
        latest = {commit.record.id: commit for commit in harness.commits() if commit.record}
        urls = [json.loads(item)["url"] for commit in latest.values() for item in commit.items]
        counts = harness.counts()
        assert (counts["discovered"], counts["done"], counts["items"]) == (
            len(latest),
            len(latest),
            len(urls),
        )
        return sorted(url.removeprefix(A) for url in urls)

    return crawl


def test_a_page_that_an_ordinary_link_leads_to_is_content_whatever_it_says(kept):
    assert kept({"": HIDDEN + links("fresh"), "fresh": HIDDEN + links("next")}) == ["", "fresh", "next"]


@pytest.mark.parametrize(
    ("rules", "expected"),
    [(HIDDEN, [""]), (NOINDEX, ["", "old"]), (NOFOLLOW, ["", "log"]), ("", ["", "log", "old"])],
)
def test_a_page_behind_a_marked_link_is_held_to_its_own_rules(kept, rules, expected):
    assert kept({"": marked("log"), "log": rules + links("old")}) == expected


def test_the_links_of_a_page_that_was_held_back_count_as_marked(kept):
    assert kept({"": marked("log"), "log": NOINDEX + links("log", "old"), "old": NOINDEX + links("log")}) == [
        ""
    ]


def test_an_ordinary_link_on_the_same_page_outweighs_a_marked_one(kept):
    assert kept({"": marked("fresh") + links("fresh#top"), "fresh": HIDDEN}) == ["", "fresh"]


@pytest.mark.parametrize("rules", [HIDDEN, NOINDEX, NOFOLLOW])
@pytest.mark.parametrize("way", ["fresh", "moved", "detour"])
@pytest.mark.parametrize("home", [marked("fresh") + links("index"), links("index") + marked("fresh")])
def test_an_ordinary_link_frees_a_page_whether_it_comes_before_its_fetch_or_after(kept, home, way, rules):
    pages = {"": home, "index": links(way), "fresh": rules + links("next")}
    pages |= {"moved": "->301 /fresh", "detour": "->302 /fresh"}
    assert kept(pages) == ["", "fresh", "index", "next"]


def test_the_pages_that_are_kept_do_not_depend_on_the_order_of_the_links(kept):
    for seed in range(12):
        chance, names = random.Random(seed), ["", *map(str, range(9))]
        hidden = {name for name in names if chance.random() < 0.6}
        edges = {name: {to: chance.random() < 0.5 for to in chance.sample(names[1:], 3)} for name in names}
        pages = {
            name: HIDDEN * (name in hidden)
            + "".join((marked if mark else links)(to) for to, mark in out.items())
            for name, out in edges.items()
        }
        expected = [""]
        for name in expected:
            found = [to for to, mark in edges[name].items() if not (mark and to in hidden)]
            expected += [to for to in found if to not in expected]
        assert kept(pages) == sorted(expected), seed


def test_another_format_of_a_page_that_says_noindex_is_left_out_and_a_translation_is_not(kept):
    other = "".join(
        f"<link rel=alternate type=text/html {rest}>" for rest in ("href=plain", "hreflang=pt href=pt")
    )
    assert kept({"": other, "plain": NOINDEX, "pt": NOINDEX}) == ["", "pt"]


def test_rules_that_name_this_crawler_are_obeyed_anywhere(kept):
    assert kept({"": links("a"), "a": HIDDEN.replace("robots", "Crawlery") + links("b")}) == [""]


def test_only_strangers_sites_are_obeyed_under_any_host(kept):
    pages = {"": HIDDEN + links(B, "http://c.test/"), B: HIDDEN + links("more"), "http://c.test/": HIDDEN}
    assert kept(pages, any_host=True, allow_domain=("c.test",)) == ["", "http://c.test/"]


@pytest.mark.parametrize("flag", ["audit", "assets", "ignore_meta_robots"])
def test_an_audit_and_a_mirror_are_never_held_back(kept, flag):
    pages = {"": marked("log"), "log": HIDDEN.replace("robots", "crawlery") + links("old")}
    assert kept(pages, **{flag: True}) == ["", "log", "old"]


def test_a_users_spider_is_never_held_back(tmp_path):
    spider = tmp_path / "spider.py"
    spider.write_text(
        "def parse(page):\n yield {'url': page.url}\n yield from map(page.follow, page.links())"
    )
    pages = {
        A: marked("log"),
        A + "log": HIDDEN.replace("robots", "crawlery") + links("old"),
        A + "old": HIDDEN,
    }
    assert [item["url"] for item in testing.run(spider, pages).items] == list(pages)
