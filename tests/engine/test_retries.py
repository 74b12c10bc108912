"""A form is not sent twice unasked."""

import socket

import pytest

from crawler import CrawleryError, Request
from tests.support.crawling import crawl
from tests.support.fetching import refusing_port
from tests.support.server import HANG, HANG_UP, RESET, Raw, Reply, html, redirect


def submit(serve, routes, request="page.submit('form', {}, done)", action="/order", done="pass", **options):
    site = serve({"/": html("", f"<form method=post action={action}><input name=n value=1>"), **routes})
    spider = f"import crawler\ndef parse(page):\n    yield {request}\ndef done(page):\n    {done}"
    return site, crawl(site.url(), spider=spider, retries=2, **options)[-1].record


@pytest.mark.parametrize(
    "answer",
    [Reply(status=500), Reply(status=502), Reply(status=504), HANG, HANG_UP, RESET, Reply("cut", length=9)],
)
def test_a_form_that_may_have_been_processed_fails_and_says_why(serve, answer):
    site, record = submit(serve, {"/order": answer}, timeout=1)
    assert (len(site.hits_of("/order")), record.outcome) == (1, "failed")
    assert ".replace(retries=N)" in record.detail


@pytest.mark.parametrize("status", [408, 429, 503])
def test_a_form_that_was_turned_away_is_retried(serve, status):
    site, record = submit(serve, {"/order": Reply(status=status)})
    assert (len(site.hits_of("/order")), record.detail) == (3, None)


def test_a_form_is_retried_if_the_connection_was_refused(serve):
    with refusing_port() as port:
        _, record = submit(serve, {}, action=f"http://127.0.0.1:{port}/", allow_domain=("127.0.0.1",))
    assert (record.reason, record.attempts) == ("connection", 3)


def test_a_form_is_retried_if_the_tls_handshake_never_ended(serve):
    with socket.create_server(("127.0.0.1", 0)) as silent:
        action = f"https://127.0.0.1:{silent.getsockname()[1]}/"
        _, record = submit(serve, {}, action=action, allow_domain=("127.0.0.1",), timeout=0.5)
    assert (record.reason, record.attempts) == ("timeout", 3)


def test_a_form_is_not_retried_after_it_went_over_tls(serve):
    secure = serve({"/": Raw(then="close")}, tls=True)
    _, record = submit(serve, {}, action=secure.url(), allow_domain=("127.0.0.1",))
    assert (record.reason, len(secure.hits)) == ("connection", 1)


@pytest.mark.parametrize(
    ("request_source", "times"),
    [
        ("page.submit('form', {}, done).replace(retries=4)", 5),
        ("page.submit('form', {}, done).replace(priority=1)", 1),
        ("page.follow('/order', done).replace(json={})", 3),
        ("page.follow('/order', done).replace(body='n=1')", 3),
        ("page.follow('/order', done).replace(json={}, retries=0)", 1),
        ("page.follow('/order', done).replace(retries=1)", 2),
    ],
)
def test_other_requests_keep_their_retries_and_any_can_set_its_own(serve, request_source, times):
    site, _ = submit(serve, {"/order": Reply(status=504)}, request_source)
    assert len(site.hits_of("/order")) == times


@pytest.mark.parametrize(("status", "methods"), [(303, ["GET"] * 3), (307, ["POST"]), (308, ["POST"])])
def test_a_redirect_that_keeps_the_body_keeps_the_rule(serve, status, methods):
    site, _ = submit(serve, {"/order": redirect("/next", status=status), "/next": Reply(status=504)})
    assert (len(site.hits_of("/order")), [hit.method for hit in site.hits_of("/next")]) == (1, methods)


def test_a_parser_may_ask_for_its_form_to_be_sent_again(serve):
    site, _ = submit(serve, {"/order": html("blocked")}, done="raise crawler.Retry()")
    assert len(site.hits_of("/order")) == 3


@pytest.mark.parametrize("retries", [-1, 1001, 1.5, True, "3"])
def test_retries_must_be_a_small_whole_number(retries):
    with pytest.raises(CrawleryError, match="must be a whole number from 0 to 1000"):
        Request("https://a.test/").replace(retries=retries)
