"""The HTTP/2 downloader against nginx."""

import gzip
import os
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from urllib.parse import urlsplit

import psutil
import pytest

from crawler.errors import PageError
from crawler.http import dns
from crawler.http.http2.protocol import WINDOW_BYTES
from tests.support.chains import issue, trusted_root
from tests.support.fetching import downloader_with, failure, get
from tests.support.http2 import http2_downloader, nginx_before
from tests.support.proxies import behind_tls, running_tinyproxy
from tests.support.server import HANG, Raw, Reply, Server, drip, endless, redirect, text
from tests.support.socks import socks_proxy
from tests.support.waiting import eventually

H2 = "HTTP/2.0"
GZIP = ["Content-Encoding: gzip"]
PAGE = b"<!doctype html>" + b"<p>tea" * 5000


@pytest.fixture
def backend(serve):
    return serve({"*": text("hi")})


@pytest.fixture
def start_nginx(backend, tmp_path):
    with ExitStack() as stack:
        yield lambda *args, **kwargs: stack.enter_context(nginx_before(backend, tmp_path, *args, **kwargs))


@pytest.fixture
def url(start_nginx):
    return start_nginx() + "/"


@pytest.fixture
def downloader():
    with http2_downloader() as downloader:
        yield downloader


def seen(backend, header="x-protocol"):
    return [hit.headers[header] for hit in backend.hits]


def outcome(downloader, url, **fields):
    try:
        response = get(downloader, url, **fields)
    except PageError as error:
        return error.reason, error.status, error.retryable, error.was_not_sent
    headers = [(name.lower(), value) for name, value in response.headers.items()]
    kept = sorted(one for one in headers if one[0] not in ("date", "connection", "transfer-encoding"))
    return response.status, response.body, response.media_type, response.downloaded, kept


@pytest.fixture(scope="module")
def shared_site(tmp_path_factory):
    with Server() as backend, nginx_before(backend, tmp_path_factory.mktemp("site")) as origin:
        yield backend, origin + "/"


CASES = {
    "a page": (Reply(PAGE, headers=["Set-Cookie: a=1", "Set-Cookie: b=\xe9"]), {}, 200),
    "no length": (Reply(PAGE, chunked=True), {}, 200),
    "no type": (Reply(PAGE, type=None), {}, 200),
    "empty": (Reply(), {}, 200),
    "no content": (Raw(b"HTTP/1.1 204 No Content\r\n\r\n"), {}, 204),
    "not modified": (Raw(b"HTTP/1.1 304 Not Modified\r\nContent-Length: 9\r\n\r\n"), {}, 304),
    "HEAD": (Reply(PAGE), {"method": "HEAD"}, 200),
    "a redirect": (redirect("/next"), {}, 302),
    "an endless error page": (Reply(endless(), 500), {}, 500),
    "gzip": (Reply(gzip.compress(PAGE), headers=GZIP), {}, 200),
    "gzip without a length": (Reply(gzip.compress(PAGE), headers=GZIP, chunked=True), {}, 200),
    "an unwanted type": (Reply(endless(), type="video/mp4"), {"wants": lambda kind: False}, 200),
    "truncated": (Reply(endless()), {"truncate_at": 100}, 200),
    "half a gzip stream": (Reply(gzip.compress(PAGE)[:40], headers=GZIP), {}, "cut_off"),
    "a short body": (Reply(PAGE, length=len(PAGE) + 1), {}, "cut_off"),
    "a large length": (Reply(bytes(2_000_000)), {}, "too_large"),
    "an endless body": (Reply(endless()), {}, "too_large"),
    "a gzip bomb": (Reply(gzip.compress(bytes(9_000_000)), headers=GZIP), {}, "too_large"),
}


@pytest.mark.parametrize(("route", "fields", "expected"), CASES.values(), ids=CASES)
def test_the_outcome_is_the_same_as_over_http1(shared_site, route, fields, expected):
    backend, url = shared_site
    backend.routes["/"] = route
    with downloader_with(max_body_mb=1) as old, http2_downloader(max_body_mb=1) as new:
        before, after = outcome(old, url, **fields), outcome(new, url, **fields)
    assert before == after and after[0] == expected
    assert seen(backend)[-2:] == ["HTTP/1.1", H2]


@pytest.mark.parametrize("route", [HANG, Reply(drip(PAGE))], ids=["silence", "a byte at a time"])
def test_the_timeout_covers_the_whole_request_and_spares_the_next(backend, url, route):
    backend.routes["/slow"] = route
    with http2_downloader(timeout=1) as downloader:
        assert failure(downloader, url + "slow").reason == "timeout"
        assert get(downloader, url).body == b"hi"


@pytest.mark.parametrize(("method", "body"), [("GET", None), ("POST", None), ("PUT", b"x")])
def test_a_site_gets_the_same_request_as_over_http1(backend, url, downloader, method, body):
    headers = {
        "Cookie": "a=1; b=" + "2" * 30_000,
        "X-Name": "é",
        "Host": "shop.test",
        "Connection": "keep-alive",
    }
    with downloader_with() as old:
        for each in (old, downloader):
            get(each, url + "a%2fb?q=%7E", method=method, body=body, headers=headers | {"TE": "gzip"})
    first, second = backend.hits
    assert (second.method, second.target, second.body) == (method, "/a%2fb?q=%7E", body or b"")
    assert second.headers == first.headers | {
        "x-protocol": H2,
        "x-connection": second.headers["x-connection"],
    }


def test_bodies_larger_than_the_flow_control_windows_pass_both_ways(backend, url, downloader):
    backend.routes["/"], body = lambda hit: Reply(hit.body), os.urandom(2 * WINDOW_BYTES + 1)
    assert get(downloader, url, method="POST", body=body).body == body


def test_an_answer_that_comes_before_the_upload_has_ended_is_kept(start_nginx, downloader):
    url = start_nginx("client_max_body_size 1k;") + "/"
    assert get(downloader, url, method="POST", body=bytes(5_000_000)).status == 413


def test_one_connection_carries_more_than_its_window_over_many_pages(backend, url, downloader):
    backend.routes["/"] = Reply(bytes(100_000))
    assert {len(get(downloader, url).body) for _ in range(100)} == {100_000}
    assert len(set(seen(backend, "x-connection"))) == 1


def test_the_last_response_of_a_connection_arrives_and_is_not_asked_for_twice(
    start_nginx, backend, downloader
):
    url = start_nginx("keepalive_requests 2;") + "/"
    assert [get(downloader, url).body for _ in range(6)] == [b"hi"] * 6
    assert (len(backend.hits), len(set(seen(backend, "x-connection")))) == (6, 3)


def test_a_connection_that_the_server_closed_while_idle_is_replaced(start_nginx, backend, downloader):
    url = start_nginx("keepalive_timeout 50ms;") + "/"
    get(downloader, url)
    closed = ("CLOSE_WAIT", ("127.0.0.1", urlsplit(url).port))
    eventually(lambda: closed in [(one.status, one.raddr) for one in psutil.Process().net_connections()])
    assert get(downloader, url).body == b"hi" and len(set(seen(backend, "x-connection"))) == 2


def test_threads_get_their_own_responses(backend, url, downloader):
    backend.routes["*"], names = lambda hit: text(hit.target * 2000), [str(number) for number in range(100)]
    with ThreadPoolExecutor(8) as pool:
        bodies = list(pool.map(lambda name: get(downloader, url + name).body.decode(), names))
    assert bodies == [f"/{name}" * 2000 for name in names] and set(seen(backend)) == {H2}


@pytest.mark.parametrize("tls", [False, True])
def test_a_site_without_http2_is_fetched_over_http1(serve, downloader, tls):
    site = serve({"/": text("hi")}, tls=tls)
    assert [get(downloader, site.url()).body for _ in range(2)] == [b"hi"] * 2 and site.connections == 1


def test_the_address_guard_holds_even_with_an_open_connection(backend, url, downloader, monkeypatch):
    monkeypatch.setattr(dns, "system_lookup", lambda host: ["127.0.0.1"])
    get(downloader, url)
    for each in (url, url.replace("127.0.0.1", "http2-guard.example.com")):
        assert failure(downloader, each, allow_private=False).reason == "private_address"
    assert len(backend.hits) == 1


@pytest.mark.parametrize(
    ("issuer", "address"),
    [(issue("stranger"), "127.0.0.1"), (trusted_root(), "127.0.0.2")],
    ids=["CA", "name"],
)
def test_a_bad_certificate_is_accepted_only_under_no_verify(
    start_nginx, backend, downloader, issuer, address
):
    url = start_nginx(certificate=issue("site", issuer, address=address)) + "/"
    assert failure(downloader, url).reason == "tls"
    with http2_downloader(no_verify=("127.0.0.1",)) as trusting:
        assert get(trusting, url).body == b"hi" and seen(backend) == [H2]


def test_a_missing_intermediate_is_fetched(start_nginx, backend, downloader, serve):
    middle = issue("middle", trusted_root())
    own = issue("site", middle, serve({"/": Reply(middle.der)}).url(), address="127.0.0.1")
    assert get(downloader, start_nginx(certificate=own) + "/").body == b"hi" and seen(backend) == [H2]


@pytest.mark.parametrize("scheme", ["http", "https", "socks5", "socks5h"])
def test_http2_runs_through_a_proxy_that_gets_the_right_login(backend, url, tmp_path, scheme):
    with ExitStack() as stack:
        if scheme.startswith("socks"):
            address, _ = stack.enter_context(socks_proxy(tmp_path, "me", "right"))
        else:
            address, _ = stack.enter_context(running_tinyproxy(tmp_path, "BasicAuth me right"))
        if scheme == "https":
            address = stack.enter_context(behind_tls(address, connections=2))
        with http2_downloader(proxy=(f"{scheme}://me:wrong@{address}",)) as downloader:
            assert failure(downloader, url).reason == "proxy"
        with http2_downloader(proxy=(f"{scheme}://me:right@{address}",)) as downloader:
            assert [get(downloader, url).proxy for _ in range(2)] == [address] * 2
    assert seen(backend) == [H2] * 2 and len(set(seen(backend, "x-connection"))) == 1
