"""A page whose scripts or data hang or fail is retried where that helps, or else is kept and says so."""

import time
from contextlib import closing

import pytest

from crawler.browser import traffic
from crawler.browser.broken_urls import OWN_FAILURES
from crawler.http.downloader import HttpDownloader
from crawler.options import Options
from crawler.parsing.page import Page
from tests.support.rendering import failure, render, script, scripted, shown
from tests.support.server import HANG, HANG_UP, html, in_turn, text

LOAD = "fetch('/data').then(reply => reply.text()).then(text => document.querySelector('p').append(text))"
FILL = f"<p></p><script>{LOAD}</script>"
AT_ONCE = Options(retry_delay=0)


@pytest.mark.parametrize(
    "tag",
    [
        "<script async src={}></script>",
        "<script src={}></script>",
        "<link rel=stylesheet href={}>",
        "<iframe src={}></iframe>",
    ],
)
def test_a_page_is_read_although_another_site_never_answers(browser, site, other, tag, monkeypatch):
    monkeypatch.setattr(traffic, "OTHER_SITE_SHARE", 0.02)
    other.routes["*"] = HANG
    tags = "".join(tag.format(other.url(f"/{number}")) for number in range(8 if "async" in tag else 1))
    site.routes = {"/": html("page", tags + FILL), "/data": text("whole")}
    response = render(browser, site, will_retry=True)
    assert (Page(response).text("p"), response.rendering.cut_short) == ("whole", None)
    if "stylesheet" not in tag:
        assert response.rendering.failed_load.startswith(f"could not load {other.url()}")


def test_on_its_last_try_a_page_goes_on_without_its_own_script_that_hangs(browser, site):
    site.routes = {
        "/": html("page", "<script src=/a.js></script>" + FILL),
        "/a.js": HANG,
        "/data": text("whole"),
    }
    response = render(browser, site, Options(timeout=6))
    assert Page(response).text("p") == "whole"
    assert response.rendering.cut_short == f"could not load {site.url('/a.js')} (timeout)"


@pytest.mark.parametrize("fault", [text("", 503), HANG_UP])
def test_a_script_or_a_call_that_fails_once_is_retried(browser, site, fault):
    site.routes = {
        "/": html("page", "<p></p><script src=/a.js></script>"),
        "/a.js": in_turn(fault, script(LOAD)),
        "/data": in_turn(fault, text("whole")),
    }
    response = render(browser, site, AT_ONCE)
    assert (Page(response).text("p"), response.rendering.failed_load) == ("whole", None)


def test_a_call_that_keeps_failing_leaves_its_page_cut_short(browser, site):
    site.routes = {"/": html("page", FILL), "/data": text("", 500)}
    rendering = render(browser, site, AT_ONCE, will_retry=True).rendering
    assert rendering.cut_short == f"could not load {site.url('/data')} (http_500)"
    assert len(site.hits_of("/data")) == 1 + AT_ONCE.retries


def test_a_post_that_fails_is_left_to_the_pages_next_try(browser, site):
    site.routes = {"/": scripted("fetch('/query', {method: 'POST'})"), "/query": text("", 500)}
    error = failure(browser, site, AT_ONCE, will_retry=True)
    assert (error.reason, error.retryable, len(site.hits_of("/query"))) == ("http_500", True, 1)


def test_a_url_that_has_never_worked_is_soon_no_longer_retried(browser, site):
    site.routes = {"/": html("page", FILL), "/data": text("", 500)}
    with closing(HttpDownloader(AT_ONCE)) as client:
        for _ in range(OWN_FAILURES + 1):
            render(browser, site, AT_ONCE, client)
    assert len(site.hits_of("/data")) == OWN_FAILURES * (1 + AT_ONCE.retries) + 1


def test_polling_with_the_time_in_its_url_does_not_hold_the_page(browser, site):
    site.routes = {"/": scripted("setInterval(() => fetch('/tick?_=' + Date.now()), 100)"), "*": text("")}
    assert render(browser, site, will_retry=True).rendering.cut_short is None


@pytest.mark.long
def test_waiting_for_the_hosts_rate_does_not_use_up_the_pages_time(browser, site):
    def when_due(url, seconds, send):
        time.sleep(1)
        return send()

    site.routes = {"/": scripted("for (const n of '1234567') await fetch(n); show('whole')"), "*": text("")}
    assert shown(browser, site, options=Options(timeout=5), when_due=when_due, will_retry=True) == ["whole"]


def test_a_page_that_reaches_the_limit_on_requests_is_cut_short(browser, site, monkeypatch):
    monkeypatch.setattr(traffic, "MAX_REQUESTS", 3)
    site.routes = {"/": scripted("for (const n of '12345') await fetch(n)"), "*": text("")}
    assert "requests" in render(browser, site).rendering.cut_short


@pytest.mark.parametrize(
    ("code", "why"),
    [
        ("new WebSocket(`ws://${location.host}/gone`)", "WebSockets are blocked"),
        ("new EventSource('/gone')", "event streams are blocked"),
        ("add('script', {src: '/gone'})", "http_404"),
    ],
)
def test_what_a_page_does_not_get_is_named(browser, site, code, why):
    site.routes["/"] = scripted(code)
    assert render(browser, site).rendering.failed_load == f"could not load {site.url('/gone')} ({why})"
