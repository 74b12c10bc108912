"""Whole commands under --http2, against nginx."""

import pytest

from tests.support.http2 import nginx_before
from tests.support.server import Reply, ca_pem, html, links, redirect, text


def member_page(hit):
    if hit.headers.get("cookie") != "a=1; b=2":
        return text("who are you?", 403)
    if hit.headers.get("if-none-match") == '"1"':
        return Reply(status=304)
    return html(f"page {hit.target}", "", 'ETag: "1"')


@pytest.fixture
def shop(serve, shell, tmp_path):
    pages = links(*(f"/{number}" for number in range(20)), "/moved")
    backend = serve(
        {
            "/robots.txt": text("User-agent: *\nDisallow: /19"),
            "/": html("home", pages, "Set-Cookie: a=1", "Set-Cookie: b=2"),
            "/moved": redirect("/new"),
            "*": member_page,
        }
    )
    with nginx_before(backend, tmp_path) as origin:
        yield backend, (origin + "/", "--http2", "--ca-bundle", shell.write("ca.pem", ca_pem()))


def test_a_crawl_keeps_its_cookies_and_its_archive(shell, shop):
    backend, arguments = shop
    titles = sorted(["home", "page /new", *(f"page /{number}" for number in range(19))])
    for _ in range(2):
        assert sorted(item["title"] for item in shell.crawl(*arguments, "--archive")) == titles
    assert {hit.headers["x-protocol"] for hit in backend.hits} == {"HTTP/2.0"}
    assert [hit.headers.get("if-none-match") for hit in backend.hits_of("/0")] == [None, '"1"']


def test_parse_fetches_over_http2(shell, shop):
    backend, arguments = shop
    assert "home" in shell.run("parse", *arguments).stdout
    assert [hit.headers["x-protocol"] for hit in backend.hits] == ["HTTP/2.0"]
