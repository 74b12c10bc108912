"""Credentials in a response's headers stay out of the archive, and a reparse still gives the same items."""

import pytest
from urllib3 import HTTPHeaderDict

from crawler.features.archive.secret_headers import WITHHELD_VALUE, SecretHeaders
from crawler.http.headers import is_secret_header
from crawler.model.download import Rendering, Response
from crawler.spiders.spider import SpiderOutput
from tests.support.server import Reply, html


@pytest.mark.parametrize(
    "name",
    [
        *("X-Auth-Token", "X-Auth", "x_api_key", "ApiKey", "X-JWT", "Access-Token", "X-Session-Id", "X-Sid"),
        *("X-CSRF-Token", "Set-Cookie", "Proxy-Authentication-Info", "X-Session-Next-Token", "X-Async-Token"),
    ],
)
def test_a_name_that_suggests_a_credential_is_secret(name):
    assert is_secret_header(name)


@pytest.mark.parametrize(
    "name",
    [
        *(
            "ETag",
            "Link",
            "Location",
            "WWW-Authenticate",
            "X-Author",
            "X-Inside",
            "Keywords",
            "Surrogate-Key",
        ),
        *("X-Next-Page-Token", "NextPageToken", "X-Continuation-Token", "Access-Control-Allow-Credentials"),
    ],
)
def test_other_names_are_not_secret(name):
    assert not is_secret_header(name)


def test_the_replies_and_frames_of_a_rendered_page_lose_their_secrets_too():
    reply = Response("http://a.test/", 200, HTTPHeaderDict({"X-Auth-Token": "hunter2", "Age": "1"}), b"", "")
    page = Response("http://a.test/", 200, HTTPHeaderDict(), b"", "", rendering=Rendering([reply], [reply]))
    rendering = SecretHeaders(SpiderOutput()).withheld_from(page).rendering
    kept = [dict(one.headers) for one in (*rendering.responses, *rendering.frames)]
    assert kept == [{"X-Auth-Token": WITHHELD_VALUE, "Age": "1"}] * 2


SPIDER = """
from urllib.parse import urlencode

def parse(page):
    yield {"licence": page.headers["X-Licence-Key"]}
    yield page.follow("/private", title).replace(headers={"X-Auth-Token": page.headers["X-Auth-Token"]})
    yield page.follow("/more?" + urlencode({"after": page.headers["X-Scroll-Token"]}), title)
    yield page.follow("/search", title).replace(json={"csrf": page.headers["X-CSRF-Token"]})

def title(page):
    yield {"title": page.text("title")}
"""


def test_a_token_is_not_archived_and_a_reparse_and_a_recrawl_give_the_same_items(serve, shell):
    headers = ["X-Auth-Token: hunter2", "X-Licence-Key: GPL-3", "X-Scroll-Token: a+b=", "X-CSRF-Token: c5rf"]
    home = html("home", "", 'ETag: "1"', *headers)
    site = serve(
        {
            "/": lambda hit: Reply(status=304) if "if-none-match" in hit.headers else home,
            "/private": lambda hit: html("member" if hit.headers["x-auth-token"] == "hunter2" else "guest"),
            "/more?after=a%2Bb%3D": html("more"),
            "/search": html("found"),
        }
    )
    crawl = [shell.write("api.py", SPIDER), site.url(), "--name", "api", "--archive"]
    expected = [{"licence": "GPL-3"}, {"title": "found"}, {"title": "member"}, {"title": "more"}]

    assert sorted(shell.crawl(*crawl), key=str) == expected
    stored = b"".join(file.read_bytes() for file in shell.folder.rglob("results.*"))
    assert b"X-Auth-Token" in stored and b"hunter2" not in stored
    shell.run("reparse", "api")
    assert sorted(shell.items("api"), key=str) == expected
    assert sorted(shell.crawl(*crawl), key=str) == expected


def test_the_built_in_spider_still_revalidates_a_page_that_had_a_token(serve, shell):
    home = html("home", "", 'ETag: "1"', "X-Auth-Token: hunter2")
    site = serve({"/": lambda hit: Reply(status=304) if "if-none-match" in hit.headers else home})
    titles = [item["title"] for _ in range(2) for item in shell.crawl(site.url(), "--archive")]
    assert titles == ["home"] * 2 and "if-none-match" in site.hits_of("/")[-1].headers
