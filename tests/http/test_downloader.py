import gzip
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest

from crawler.errors import CrawleryError
from crawler.http.downloader import HttpDownloader
from crawler.http.tls import read_ca_bundle
from crawler.options import Options
from tests.support.fetching import answer_to, downloader_with, failure, get, refusing_port
from tests.support.server import HANG_UP, RESET, Raw, Reply, Server, authority, ca_pem, html, redirect, text

OK = b"HTTP/1.1 200 OK\r\n"
BODY = b"Content-Length: 2\r\n\r\nhi"
CHUNKED = b"Transfer-Encoding: chunked\r\n\r\n"


@pytest.mark.parametrize("tls", [False, True])
def test_a_page_is_fetched(tls):
    with (
        Server({"/": html("hi")}, tls=tls) as server,
        downloader_with(contact="me@example.com") as downloader,
    ):
        response = get(downloader, server.url())
    assert (response.url, response.status, response.media_type) == (server.url(), 200, "text/html")
    assert response.body.endswith(b"<title>hi</title>")
    assert server.hits[0].headers["host"] == server.host
    assert server.hits[0].headers["user-agent"].endswith("(+me@example.com)")


def test_the_url_goes_on_the_wire_byte_for_byte_except_a_pipe_in_its_path():
    targets = ["/%7Ea%2f", "/100%/%20x", "/a[1]|^?q=[]{}|`\\", "/a?", "//a//b", "/%E9?%zz", "/a;b=c"]
    with Server() as server, downloader_with() as downloader:
        for target in targets:
            get(downloader, server.url(target))
    assert server.targets() == [target.replace("|^?", "%7C^?") for target in targets]


def test_a_redirect_is_returned_with_its_raw_location():
    response = answer_to(redirect(b"/caf\xe9\x85\xa0"))
    assert (response.status, response.headers["location"]) == (302, "/caf\xe9\x85\xa0")


def test_the_callers_headers_and_body_go_out_and_nothing_secret_is_added(tmp_path, monkeypatch):
    (tmp_path / "netrc").write_text("default login me password hunter2")
    monkeypatch.setenv("NETRC", str(tmp_path / "netrc"))
    headers = {"user-agent": "mine", "Cookie": "a=\xe9", "X-City": "北", "Content-Length": "99"}
    with Server() as server, downloader_with(auth="me:hunter2", header=("X-Key: hunter2",)) as downloader:
        get(downloader, server.url(), method="POST", headers=headers, body=b"a=1")
    [hit] = server.hits
    assert (hit.method, hit.body) == ("POST", b"a=1")
    assert [hit.headers[name] for name in ("user-agent", "cookie", "x-city")] == [
        "mine",
        "a=\xe9",
        "\xe5\x8c\x97",
    ]
    assert not {"authorization", "x-key"} & hit.headers.keys()


@pytest.mark.parametrize(
    ("target", "fields"),
    [
        ("/", {"headers": {"X-Key": "hunter2\r\nX-More: 1"}}),
        ("/", {"headers": {"X-Key: hunter2": ""}}),
        ("/", {"method": "GET /"}),
        ("/a b", {}),
        ("/é", {}),
    ],
)
def test_a_request_that_cannot_be_written_is_refused_before_connecting(target, fields):
    with Server() as server, downloader_with() as downloader:
        error = failure(downloader, server.url(target), **fields)
    assert (error.reason, error.retryable, server.connections) == ("bad_request", False, 0)
    assert "hunter2" not in str(error)


ODD_RESPONSES = {
    "early hints": b"HTTP/1.1 103 Early Hints\r\nLink: </a>\r\n\r\nHTTP/1.1 100 Go\r\n\r\n" + OK + BODY,
    "bare line feeds": b"HTTP/1.0 200\nContent-Length: 2\n\nhi",
    "blank line first": b"\r\n" + OK + BODY,
    "malformed headers": OK + b"no colon\r\nBad Name: x\r\n\xff: y\r\n: z\r\n" + BODY + b"junk",
    "space before colon": OK + b"Content-Length : 2\r\n\r\nhijunk",
    "many headers": OK + b"Set-Cookie: a=1\r\n" * 300 + BODY,
    "long header": OK + b"Content-Security-Policy: " + b"x" * 100_000 + b"\r\n" + BODY,
    "length twice": OK + b"Content-Length: 2\r\n" + BODY,
    "length invalid": OK + b"Content-Length: -1\r\n\r\nhi",
    "length and chunks": OK + b"Content-Length: 99\r\n" + CHUNKED + b"2;x=y\r\nhi\r\n0\r\nTrailer: 1\r\n\r\n",
    "chunked twice": OK + b"Transfer-Encoding: Chunked \r\n" + CHUNKED + b"2\r\nhi\r\n0\r\n\r\n",
    "gzip transfer": OK + b"Transfer-Encoding: gzip\r\n\r\n" + gzip.compress(b"hi"),
}


@pytest.mark.parametrize("name", ODD_RESPONSES)
def test_a_response_that_browsers_accept_is_accepted(name):
    response = answer_to(Raw(ODD_RESPONSES[name]))
    assert (response.status, response.body) == (200, b"hi")


def test_urllib3_logs_nothing_about_our_requests(caplog):
    caplog.set_level("DEBUG", "urllib3")
    assert answer_to(Raw(ODD_RESPONSES["length and chunks"])).body == b"hi"
    assert caplog.records == []


def test_folded_and_repeated_headers_are_kept():
    headers = answer_to(Raw(OK + b"A: 1\r\n\t2\r\nA: 3\x004\r\n" + BODY)).headers
    assert headers.getlist("a") == ["1 2", "3 4"]


@pytest.mark.parametrize(
    ("route", "reason", "retryable"),
    [
        (HANG_UP, "connection", True),
        (RESET, "connection", True),
        (Raw(OK + b"Content-Ty"), "cut_off", True),
        (Reply("part", length=900), "cut_off", True),
        (Raw(OK + CHUNKED + b"2\r\nhi\r\n"), "cut_off", True),
        (Raw(OK + CHUNKED + b"-" + b"f" * 30 + b"\r\nhi"), "cut_off", True),
        (Raw(OK + CHUNKED + b"-5\r\nhi\r\n0\r\n\r\n"), "cut_off", True),
        (Raw(OK + b"Content-Encoding: gzip\r\n\r\n" + gzip.compress(b"hi there")[:14]), "cut_off", True),
        (Reply(b"\0\1\2", headers=["Content-Encoding: gzip"]), "bad_encoding", False),
        (Raw(b"SSH-2.0-OpenSSH\r\n"), "bad_response", False),
        (Raw(OK + b"Content-Length: 1\r\n" + BODY), "bad_response", False),
        (Raw(OK + b"A: 1\r\n" * 50_000), "bad_response", False),
    ],
)
def test_a_broken_response_fails_by_name(route, reason, retryable):
    error = answer_to(route)
    assert (error.reason, error.retryable) == (reason, retryable)


def test_a_refused_connection_is_retryable():
    with refusing_port() as port, downloader_with() as downloader:
        error = failure(downloader, f"http://127.0.0.1:{port}/")
    assert (error.reason, error.retryable) == ("connection", True)


@pytest.mark.parametrize(("method", "status"), [("HEAD", 200), ("GET", 204), ("GET", 304)])
@pytest.mark.parametrize("chunked", [False, True])
def test_a_response_without_a_body_is_not_waited_for(method, status, chunked):
    with (
        Server({"/": Reply("x", status, chunked=chunked, headers=["Content-Encoding: gzip"])}) as server,
        downloader_with() as downloader,
    ):
        bodies = [get(downloader, server.url(), method=method).body for _ in range(2)]
    assert (bodies, server.connections) == ([b"", b""], 1)


def test_threads_that_share_a_downloader_each_get_their_own_answer():
    targets = [f"/{n}" for n in range(200)]
    routes = {"*": lambda hit: text(hit.target)}
    with Server(routes) as server, downloader_with() as downloader, ThreadPoolExecutor(8) as threads:
        assert (
            list(threads.map(lambda each: get(downloader, server.url(each)).body.decode(), targets))
            == targets
        )


def test_an_unknown_authority_is_refused_with_the_way_out():
    with Server(tls=True) as server, closing(HttpDownloader(Options())) as downloader:
        error = failure(downloader, server.url())
    assert (error.reason, error.retryable, server.hits) == ("tls", False, [])
    assert "--ca-bundle" in error.detail


def test_a_certificate_for_another_name_is_refused():
    with Server(tls=True, names=["other.example"]) as server, downloader_with() as downloader:
        assert failure(downloader, server.url()).reason == "tls"


def test_a_ca_bundle_travels_without_the_key_beside_it(tmp_path):
    path = tmp_path / "ca.pem"
    path.write_bytes("# Zürich\n".encode() + authority().private_key_pem.bytes() + ca_pem().encode())
    assert read_ca_bundle(str(path)) == ca_pem()
    path.write_text("nothing")
    with pytest.raises(CrawleryError, match="no valid certificate"):
        read_ca_bundle(str(path))
    with pytest.raises(CrawleryError, match="cannot read"):
        read_ca_bundle(str(tmp_path / "missing.pem"))
