"""Both frontiers count the duplicates whose arguments or headers differed from the request that they kept."""

import pytest

from crawler import Request
from crawler.engine.pipeline import process
from crawler.frontier.identity import Identity
from crawler.frontier.redis.status import read_status
from crawler.model.health import MAX_DIFFERING_DUPLICATES
from crawler.options import Options
from crawler.spiders.spider import Spider, SpiderOutput, SpiderSource
from tests.frontier.test_contract import A, InMemory, InRedis, Site

X = A + "x"


class Offering(Spider):
    def __init__(self, requests_by_page):
        super().__init__(SpiderSource("python"))
        self.requests_by_page = requests_by_page

    def _parse(self, request, page):
        return SpiderOutput(requests=self.requests_by_page.get(page.url, []))


def crawl(kind, redis, requests_by_page, seeds=(), pages=None, **flags):
    harness = kind(redis, [Request(A), *seeds], flags)
    site, spider = Site(pages or {}), Offering(requests_by_page)
    while task := harness.next_task():
        harness.after(task, process(task, harness.frontier, site, spider, Options(**flags)))
    return harness


def stored_fields(harness):
    return read_status(harness.redis, harness.run.id).fields


@pytest.fixture(params=[(InMemory, "set"), (InRedis, "set"), (InRedis, "bloom")])
def count(request, redis):
    def run(*given, **named):
        kind, dedup = request.param
        harness = crawl(kind, redis, *given, **named, dedup=dedup)
        if kind is InMemory:
            return harness.frontier.counts["differing_duplicates"]
        return stored_fields(harness).differing_duplicates

    return run


def with_headers(**headers):
    return Request(X).replace(headers=headers)


@pytest.mark.parametrize(
    ("first", "second", "expected"),
    [
        (Request(X, size="s"), Request(X, size="m"), 1),
        (Request(X), Request(X, size="m"), 1),
        (Request(X, size="s"), Request(X), 1),
        (with_headers(Signature="a"), with_headers(Signature="b"), 1),
        (with_headers(Accept="a"), with_headers(Accept="b"), 0),
        (Request(X), Request(X), 0),
        (Request(X, a=1, b=2), Request(X + "?utm_source=mail", b=2, a=1), 0),
        (with_headers(Accept="a"), with_headers(accept="a"), 0),
        (with_headers(Referer=A), with_headers(Referer=X), 0),
        (Request(X, size="s"), Request(X, size="m").replace(key="m"), 0),
    ],
)
def test_a_duplicate_counts_once_if_it_differs(count, first, second, expected):
    assert count({A: [first, Request(A + "next")], A + "next": [second], X: [first, second]}) == expected


def test_duplicates_count_on_one_page_and_among_seeds(count):
    seeds = [Request(A + "seed", city=city) for city in ("Oslo", "Rome", "Oslo")]
    assert count({A: [Request(X, size=size) for size in "sml"]}, seeds) == 3


def test_a_request_for_a_page_that_a_redirect_gave_does_not_count(count):
    requests = {A: [Request(A + "old", size="s")], X: [Request(X, size="s")]}
    assert count(requests, pages={A + "old": X}) == 0


def test_ordinary_links_add_only_their_fingerprints_to_the_seen_set(redis):
    links = [Request(f"{A}{number}") for number in range(20)]
    fields = stored_fields(crawl(InRedis, redis, {A: links, A + "1": links}))
    assert fields.seen == fields.discovered == 21


def test_the_count_ends_at_its_limit_and_so_does_its_cost(redis):
    many = [Request(X, came_from=number) for number in range(MAX_DIFFERING_DUPLICATES + 1000)]
    harness = crawl(InRedis, redis, {A: many})
    fields = stored_fields(harness)
    assert (fields.differing_duplicates, fields.differing_url) == (MAX_DIFFERING_DUPLICATES, X)
    assert fields.seen == MAX_DIFFERING_DUPLICATES + 4
    assert not harness.frontier._discovery.offers_variants


def test_a_run_of_the_first_release_has_no_variants_to_compare():
    assert Identity.V1.variant_of(Request(X, size="s"), 1) == ""
