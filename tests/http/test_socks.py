import os
import socket
import threading
from contextlib import contextmanager, suppress
from itertools import product

import pytest

from crawler.errors import CrawleryError
from crawler.http import connections, dns
from crawler.options import validate_options
from tests.support.chains import issue, sending, trusted_root
from tests.support.fetching import downloader_with, failure, get, refusing_port
from tests.support.programs import need
from tests.support.server import HANG, Reply, drip, html, text
from tests.support.socks import socks_proxy

WELCOME = b"\x05\x00"


@pytest.fixture(scope="module")
def proxy(tmp_path_factory):
    with socks_proxy(tmp_path_factory.mktemp("socks"), "me", "hunter2:/") as (address, log):
        yield f"me:hunter2%3A%2F@{address}", log


@pytest.fixture
def addresses(monkeypatch):
    """What every name resolves to here. The proxy has its own resolver."""
    found = []
    monkeypatch.setattr(dns, "system_lookup", lambda host: found)
    dns.RESOLVER.clear()
    yield found
    dns.RESOLVER.clear()


@contextmanager
def faulty_proxy(*answers, then="hang"):
    """Gives one answer to each message of one connection, and forwards nothing."""

    def serve():
        with suppress(OSError), listener.accept()[0] as connection:
            for answer in answers:
                connection.recv(1024)
                for piece in drip(answer, 0.001):
                    connection.sendall(piece)
            while connection.recv(1024) and then == "hang":
                pass

    with socket.create_server(("127.0.0.1", 0)) as listener:
        threading.Thread(target=serve, daemon=True).start()
        yield f"socks5h://127.0.0.1:{listener.getsockname()[1]}"


@pytest.mark.parametrize("tls", [False, True])
@pytest.mark.parametrize(("scheme", "asked_for"), [("socks5", "127.0.0.1"), ("socks5h", "localhost")])
def test_pages_come_through_one_tunnel_to_a_name_or_an_address(proxy, serve, tls, scheme, asked_for):
    site = serve({"*": text("hi")}, tls=tls)
    url = site.url("/%7e?").replace("127.0.0.1", "localhost")
    with downloader_with(proxy=(f"{scheme}://{proxy[0]}",)) as downloader:
        assert [get(downloader, url).body for _ in range(2)] == [b"hi"] * 2
    assert (site.targets(), site.connections) == (["/%7e?"] * 2, 1)
    assert "proxy-authorization" not in site.hits[0].headers
    assert f"connected to {asked_for}:{site.port}" in proxy[1].read_text()


def test_all_proxy_may_name_one_that_wants_no_login(tmp_path, serve, monkeypatch):
    site = serve({"/": text("hi")})
    with socks_proxy(tmp_path) as (address, log):
        for name in ("http_proxy", "HTTP_PROXY", "no_proxy", "NO_PROXY"):
            monkeypatch.delenv(name, raising=False)
        monkeypatch.setenv("all_proxy", f"socks5://{address}")
        with downloader_with() as downloader:
            assert get(downloader, site.url()).body == b"hi"
    assert site.host in log.read_text()


@pytest.mark.parametrize("login", ["", "me:hunter2@"])
def test_a_refused_login_is_the_proxys_failure_and_shows_no_password(proxy, serve, login):
    site = serve()
    with downloader_with(proxy=(f"socks5://{login}{proxy[0].partition('@')[2]}",)) as downloader:
        error = failure(downloader, site.url())
    assert (error.reason, error.retryable, error.was_not_sent, site.connections) == ("proxy", True, True, 0)
    assert "socks5://USER:PASSWORD" in error.detail and "hunter2" not in str(error)


def test_a_site_that_refuses_the_connection_is_not_the_proxys_failure(proxy):
    with refusing_port() as port, downloader_with(proxy=(f"socks5://{proxy[0]}",)) as downloader:
        error = failure(downloader, f"http://127.0.0.1:{port}/")
    assert (error.reason, error.retryable, error.was_not_sent) == ("connection", True, True)


@pytest.mark.parametrize(
    ("answers", "then", "reason", "detail"),
    [
        ([], "hang", "proxy", "did not answer as a SOCKS5 proxy"),
        ([], "close", "proxy", "closed the connection"),
        ([b"HTTP/1.1 400 Bad Request\r\n\r\n"], "hang", "proxy", "does not speak SOCKS5"),
        ([WELCOME, b"\x05\x02"], "hang", "proxy", "its rules do not allow"),
        ([WELCOME], "close", "proxy", "opened no tunnel"),
        # The proxy may be waiting for the site.
        ([WELCOME], "hang", "timeout", "--timeout"),
    ],
)
def test_a_faulty_proxy_fails_by_name_within_the_deadline(serve, answers, then, reason, detail):
    site = serve()
    with faulty_proxy(*answers, then=then) as url, downloader_with(proxy=(url,), timeout=1) as downloader:
        error = failure(downloader, site.url())
    assert (error.reason, error.retryable, site.connections) == (reason, True, 0)
    assert detail in error.detail


@pytest.mark.parametrize("bound", [b"\x03\x05proxy", b"\x04" + bytes(16)])
def test_the_proxy_may_name_its_own_end_in_any_form(serve, bound):
    answers = WELCOME, b"\x05\x00\x00" + bound + b"\0\0", b"HTTP/1.1 204 No Content\r\n\r\n"
    with faulty_proxy(*answers) as url, downloader_with(proxy=(url,)) as downloader:
        assert get(downloader, serve().url()).status == 204


def test_a_silent_proxy_leaves_time_for_the_next(proxy, serve):
    with faulty_proxy() as silent, downloader_with(proxy=(silent, f"socks5://{proxy[0]}"), timeout=2) as both:
        assert get(both, serve({"/": text("hi")}).url()).body == b"hi"


def test_the_deadline_holds_inside_the_tunnel(proxy, serve):
    with downloader_with(proxy=(f"socks5://{proxy[0]}",), timeout=0.5) as downloader:
        assert failure(downloader, serve({"/": HANG}).url()).reason == "timeout"


PRIVATE_HOSTS = [
    *(
        "127.0.0.1",
        "127.1",
        "0x7f.0.0.1",
        "0177.0.0.1",
        "2130706433",
        "127.0.0.1..",
        "[::1]",
        "[::ffff:7f00:1]",
    ),
    *("localhost", "localhost..", "app.localhost", "localhost4.localdomain4", "wiki", "db.internal"),
]


@pytest.mark.parametrize(
    ("scheme", "host"), [("socks5", "inside.example"), *product(["socks5", "socks5h"], PRIVATE_HOSTS)]
)
def test_the_address_guard_holds(serve, addresses, scheme, host):
    addresses.append("127.0.0.1")
    unused = serve()
    with downloader_with(proxy=(f"{scheme}://{unused.host}",)) as downloader:
        error = failure(downloader, f"http://{host}:{unused.port}/", allow_private=False)
    assert (error.reason, unused.connections) == ("private_address", 0)


@pytest.fixture
def lookups(monkeypatch):
    """The names that reach this machine's resolver, which knows none."""
    names = []
    monkeypatch.setattr(dns, "system_lookup", lambda host: names.append(host) or [])
    dns.RESOLVER.clear()
    yield names
    dns.RESOLVER.clear()


def test_socks5h_keeps_a_public_name_from_the_resolver(lookups):
    answers = WELCOME, b"\x05\x00\x00\x01" + bytes(6), b"HTTP/1.1 204 No Content\r\n\r\n"
    with faulty_proxy(*answers) as url, downloader_with(proxy=(url,)) as downloader:
        assert get(downloader, "http://site.example/", allow_private=False).status == 204
    assert lookups == []


def test_a_missing_certificate_is_fetched_through_its_pages_socks5h_proxy(proxy, serve, lookups, monkeypatch):
    middle = issue("middle", trusted_root())
    store = serve({"/issuer": Reply(middle.der)})
    certificate = issue("site", middle, f"http://localhost:{store.port}/issuer", address="127.0.0.1")
    site = serve({"/": text("hi")}, tls=sending(certificate))
    for name in [name for name in os.environ if name.lower().endswith("_proxy")]:
        monkeypatch.delenv(name)
    monkeypatch.setenv("https_proxy", f"socks5h://{proxy[0]}")
    with downloader_with(allow_private=True) as downloader:
        assert get(downloader, site.url()).body == b"hi"
    assert lookups == [] and f"connected to localhost:{store.port}" in proxy[1].read_text()


def test_socks5_is_given_each_checked_address_in_turn(proxy, serve, addresses, monkeypatch):
    site = serve({"/": text("hi")}, address="127.0.0.3")
    addresses += ["127.0.0.2", site.address]
    monkeypatch.setattr(connections, "is_public", lambda address: address in addresses)
    with (
        socket.socket() as not_listening,
        downloader_with(proxy=(f"socks5://{proxy[0]}",)) as downloader,
    ):
        not_listening.bind((addresses[0], site.port))
        assert get(downloader, f"http://site.example:{site.port}/", allow_private=False).body == b"hi"


def test_a_login_that_socks_cannot_carry_is_refused_at_once():
    options = validate_options({"proxy": f"socks5h://me:{'hunter2' * 40}@127.0.0.1"})
    with pytest.raises(CrawleryError, match="255 bytes") as caught:
        downloader_with(**options)
    assert "hunter2" not in str(caught.value)


def test_a_crawl_sends_robots_txt_and_all_that_a_rendered_page_loads_through_it(proxy, serve, shell):
    need("chromium")
    scripts = serve({"/title.js": text("document.title = 'rendered'")})
    site = serve({"/": html("plain", f"<script src='{scripts.url('/title.js')}'></script>")})
    items = shell.crawl(site.url(), "--render", "--proxy", f"socks5h://{proxy[0]}")
    assert [item["title"] for item in items] == ["rendered"]
    for server in (site, scripts):
        assert "/robots.txt" in server.targets()
        assert proxy[1].read_text().count(f"connected to {server.host}") == server.connections
