import threading
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import pytest
from urllib3 import HTTPHeaderDict

from crawler.browser.asset_cache import AssetCache
from crawler.model.download import HttpRequest, Response
from crawler.model.session import SessionInfo

REQUEST = HttpRequest("http://a.test/app.js")


class Site:
    def __init__(self, headers):
        self.headers, self.asked = headers, []

    def __call__(self, request):
        self.asked.append(request.headers)
        status, body = (304, b"") if "if-none-match" in request.headers else (200, b"code")
        return Response(request.url, status, HTTPHeaderDict(self.headers), body, "text/javascript")


@pytest.mark.parametrize(
    ("headers", "second_request"),
    [
        ({"Cache-Control": "max-age=86400"}, []),
        ({"Cache-Control": "private, max-age=60", "Set-Cookie": "a=1"}, []),
        ({"Date": "Mon, 01 Jan 2001 00:00:00 GMT", "Expires": "Mon, 01 Jan 2001 01:00:00 GMT"}, []),
        ({"ETag": '"1"'}, []),
        ({"ETag": '"1"', "Cache-Control": "no-cache"}, [{"if-none-match": '"1"'}]),
        ({"ETag": '"1"', "Cache-Control": "max-age=60", "Age": "60"}, [{"if-none-match": '"1"'}]),
        ({"ETag": '"1"', "Expires": "0"}, [{"if-none-match": '"1"'}]),
        ({"ETag": '"1"', "Cache-Control": "no-store"}, [{}]),
        ({"ETag": '"1"', "Vary": "*"}, [{}]),
        ({}, [{}]),
    ],
)
def test_a_file_is_reused_while_its_headers_allow_and_then_revalidated(headers, second_request):
    cache, site = AssetCache(), Site(headers)
    responses = [cache.fetch(REQUEST, site) for _ in range(2)]
    assert site.asked[1:] == second_request
    assert (responses[1].status, responses[1].body) == (200, b"code")
    assert "set-cookie" not in responses[1].headers


@pytest.mark.parametrize("changes", [{"session": SessionInfo("other")}, {"headers": {"cookie": "a=1"}}])
def test_another_session_or_variant_gets_its_own_copy(changes):
    cache, site = AssetCache(), Site({"Cache-Control": "max-age=60", "Vary": "Cookie"})
    cache.fetch(REQUEST, site)
    cache.fetch(replace(REQUEST, **changes), site)
    assert len(site.asked) == 2


def test_pages_that_want_a_file_at_once_share_one_download():
    cache, site, together = AssetCache(), Site({"Cache-Control": "max-age=60"}), threading.Barrier(4)

    def slow_site(request):
        threading.Event().wait(0.05)
        return site(request)

    def load(_):
        together.wait()
        return cache.fetch(REQUEST, slow_site).body

    with ThreadPoolExecutor(4) as threads:
        assert list(threads.map(load, range(4))) == [b"code"] * 4
    assert len(site.asked) == 1
