"""What a download comes to. The step is a plain function, so these tests need no server."""

import pytest
from urllib3 import HTTPHeaderDict

from crawler import PageError, Request, Retry
from crawler.engine.interpret import interpret
from crawler.frontier.protocol import Claim
from crawler.model.download import Download, Response, Skipped
from crawler.model.queued_request import PageTask, QueuedRequest
from crawler.options import Options
from crawler.spiders.spider import Spider, SpiderOutput, SpiderSource

URL = "https://a.test/shop"
URLSET = "<urlset><url><loc>https://a.test/1</loc></url></urlset>"


class Echo(Spider):
    def _parse(self, request, page):
        if page.text() == "blocked":
            raise Retry("blocked")
        return SpiderOutput([f'"{page.text()}"'])

    def on_error(self, request, error, options):
        if error.status == 410:
            raise PageError("parser_error", "a bug")
        return SpiderOutput([f'"{error.reason}"'])


def response(body="", status=200, media_type="text/html", **headers):
    return Download(Response(URL, status, HTTPHeaderDict(headers), body.encode(), media_type))


def outcome(download, queued=None, claim=None, **options):
    queued = queued or QueuedRequest(URL)
    claim = Claim(PageTask("token", "run", 1, queued.url), queued, 5.0, **claim or {})
    return interpret(claim, download, Echo(SpiderSource("python")), Options(**options))


def ending(outcome):
    return outcome.record.outcome, outcome.record.reason, outcome.output.items


def test_a_page_goes_to_the_spider_and_spends_the_budget():
    page = outcome(response("hello"), QueuedRequest(URL, attempts=2))
    assert ending(page) == ("done", None, ['"hello"'])
    assert (page.record.attempts, page.record.size, page.record.fetched_at) == (3, 5, 5.0)
    assert page.spends_page_budget


@pytest.mark.parametrize(("status", "retried"), [(404, False), (408, True), (429, True), (503, True)])
def test_only_some_statuses_are_retried(status, retried):
    assert outcome(response(status=status)).should_retry == retried


def test_on_error_runs_only_after_the_last_try():
    assert outcome(response("blocked"), QueuedRequest(URL, attempts=2)).output.items == []
    last = outcome(response("blocked"), QueuedRequest(URL, attempts=3))
    assert (last.should_retry, *ending(last)) == (False, "failed", "retry_requested", ['"retry_requested"'])


def test_a_failed_record_can_be_queued_again_with_fresh_attempts():
    failed = outcome(response(status=404), QueuedRequest(URL, depth=2, attempts=1, crashes=1))
    assert QueuedRequest.decode(failed.record.request) == QueuedRequest(URL, depth=2)


def test_a_failing_on_error_is_added_to_the_detail():
    failed = outcome(response(status=410))
    assert (failed.record.reason, failed.record.detail) == (
        "http_410",
        "http_410; then on_error failed: a bug",
    )


def test_a_page_that_crashed_workers_does_not_reach_on_error():
    error = PageError("crashed")
    assert ending(outcome(Download(error=error), claim={"error": error})) == ("failed", "crashed", [])


@pytest.mark.parametrize("error", [Skipped("robots", "Disallow: /"), PageError("host_down")])
def test_a_request_that_ends_without_a_fetch_spends_no_attempt_and_no_budget(error):
    ended = outcome(Download(error=error), claim={"error": error})
    assert (ended.record.reason, ended.record.attempts, ended.spends_page_budget) == (error.reason, 0, False)


def test_a_redirect_gives_the_next_hop_and_spends_no_budget():
    post = QueuedRequest(URL, Request(URL).replace(body="a=1").extras(), depth=3)
    redirect = outcome(response(status=303, Location="/done"), post)
    [hop] = redirect.follow_ups
    assert (hop.url, hop.request.method, hop.depth, hop.chain) == ("https://a.test/done", "GET", 3, (URL,))
    assert (redirect.record.location, redirect.spends_page_budget) == (hop.url, False)


@pytest.mark.parametrize(
    ("headers", "chain", "reason"),
    [
        ({}, (), "bad_redirect"),
        ({"Location": URL}, [""], "redirect_loop"),
        ({"Location": "/b"}, "ab", "too_many_redirects"),
    ],
)
def test_a_redirect_that_leads_nowhere_fails_by_name(headers, chain, reason):
    queued = QueuedRequest(URL, chain=tuple(URL + name for name in chain))
    assert outcome(response(status=302, **headers), queued, max_redirects=2).record.reason == reason


def test_a_seed_without_https_is_tried_over_http():
    seed = QueuedRequest(URL, {"bare": True}, role="seed")
    skipped = outcome(Download(error=Skipped("no_https")), seed)
    assert ending(skipped) == ("skipped", "no_https", [])
    assert skipped.follow_ups == [QueuedRequest("http://a.test/shop", role="seed")]


@pytest.mark.parametrize(("role", "reason"), [("seed", "sitemap"), ("sitemap", "sitemap"), ("page", None)])
def test_a_sitemap_is_expanded_unless_a_link_led_to_it(role, reason):
    read = outcome(response(URLSET, media_type="application/xml"), QueuedRequest(URL, role=role))
    assert (read.record.reason, read.output.urls) == (reason, ["https://a.test/1"] if reason else [])


@pytest.mark.parametrize(
    ("role", "ended"), [("sitemap", ("failed", "http_404")), ("guess", ("skipped", "no_sitemap"))]
)
def test_a_missing_sitemap_is_a_failure_only_if_something_named_it(role, ended):
    assert ending(outcome(response(status=404), QueuedRequest(URL, role=role))) == (*ended, [])


@pytest.mark.parametrize(
    ("named", "url", "role"), [(["/map"], "/map", "sitemap"), ([], "/sitemap.xml", "guess")]
)
def test_a_seed_leads_to_its_sitemaps_even_if_it_fails(named, url, role):
    seed = QueuedRequest(URL, role="seed")
    [sitemap] = outcome(response(status=404), seed, {"sitemaps": named}, sitemaps=True).follow_ups
    assert (sitemap.url, sitemap.role) == (f"https://a.test{url}", role)


def test_a_sitemap_on_another_host_may_list_its_parts_under_any_name():
    urls = ["https://cdn.test/1.xml.gz", "https://a.test/page.xml", "https://cdn.test/page"]
    urlset = response(f"<urlset><loc>{'</loc><loc>'.join(urls)}</loc></urlset>", media_type="text/xml")
    queued = QueuedRequest("https://cdn.test/all", referrer="https://a.test/robots.txt", role="sitemap")
    read = outcome(urlset, queued)
    assert ([part.url for part in read.follow_ups], read.output.urls) == (urls[:1], urls[1:])
