"""Names here are answered by a stand-in for DNS, and lead only to the test's own servers."""

import socket
import ssl
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

import pytest

from crawler.http import adapter, connections, dns, urllib3_internals
from tests.support.fetching import downloader_with, failure, get
from tests.support.server import HANG_UP, RESET, Raw, Reply, Server, held, in_turn, redirect, text
from tests.support.waiting import eventually


class Zone(dict):
    asked = 0

    def lookup(self, host):
        self.asked += 1
        if host not in self:
            raise socket.gaierror(socket.EAI_NONAME, "Name or service not known")
        return self[host]


@pytest.fixture
def zone(monkeypatch):
    zone = Zone()
    monkeypatch.setattr(dns, "system_lookup", zone.lookup)
    dns.RESOLVER.clear()
    yield zone
    dns.RESOLVER.clear()


@pytest.fixture
def downloader():
    with downloader_with() as downloader:
        yield downloader


@pytest.fixture
def twins():
    """Two servers on one port, and a URL whose host can be pointed at either."""
    with (
        Server({"*": Reply("first", close=True)}, address="127.0.0.2") as first,
        Server({"*": Reply("second", close=True)}, address="127.0.0.3", port=first.port) as second,
    ):
        yield first, second, f"http://site.example:{first.port}/"


@pytest.mark.parametrize("host", ["127.0.0.1", "[::ffff:7f00:1]", "innocent.example"])
def test_a_private_address_is_refused_without_connecting(downloader, zone, host):
    zone["innocent.example"] = ["127.0.0.1"]
    with Server() as server:
        error = failure(downloader, f"http://{host}:{server.port}/", allow_private=False)
    assert (error.reason, error.retryable, server.connections) == ("private_address", False, 0)


def test_an_idle_connection_is_no_way_past_the_guard(downloader):
    with Server() as server:
        get(downloader, server.url())
        assert failure(downloader, server.url(), allow_private=False).reason == "private_address"
    assert len(server.hits) == 1


def test_only_an_address_that_passed_the_guard_is_connected_to(downloader, zone, twins, monkeypatch):
    private, public, url = twins
    monkeypatch.setattr(connections, "is_public", lambda ip: ip == public.address)
    monkeypatch.setattr(dns, "TTL_SECONDS", 0)
    zone["site.example"] = [private.address, public.address]
    assert get(downloader, url, allow_private=False).body == b"second"
    zone["site.example"] = [private.address]
    assert failure(downloader, url, allow_private=False).reason == "private_address"
    assert private.connections == 0


@pytest.mark.parametrize(("keep", "answer", "lookups"), [(60, b"first", 1), (0, b"second", 2)])
def test_dns_is_cached_until_it_expires(downloader, zone, twins, monkeypatch, keep, answer, lookups):
    first, second, url = twins
    monkeypatch.setattr(dns, "TTL_SECONDS", keep)
    for server in (first, second):
        zone["site.example"] = [server.address]
        body = get(downloader, url).body
    assert (body, zone.asked) == (answer, lookups)


def test_an_address_that_is_down_gives_way_to_the_next(downloader, zone, twins):
    first, second, url = twins
    first.close()
    zone["site.example"] = [first.address, second.address]
    assert get(downloader, url).body == b"second"
    assert dns.RESOLVER.addresses("site.example", 1) == [second.address, first.address]


def test_an_unknown_host_is_retryable(downloader, zone):
    error = failure(downloader, "http://nowhere.example/")
    assert (error.reason, error.retryable) == ("dns", True)


def test_the_systems_resolver_finds_localhost(downloader):
    with Server({"/": text("here")}, tls=True) as server:
        assert get(downloader, f"https://localhost:{server.port}/").body == b"here"


@pytest.mark.parametrize("tls", [False, True])
def test_one_connection_carries_pages_redirects_and_errors(downloader, tls):
    routes = {"/": text("a"), "/moved": redirect("/"), "/chunks": Reply("b", chunked=True)}
    with Server(routes, tls=tls) as server:
        statuses = [get(downloader, server.url(target)).status for target in [*routes, "/missing", "/"]]
    assert (statuses, server.connections) == ([200, 302, 200, 404, 200], 1)


@pytest.mark.parametrize("tls", [False, True])
@pytest.mark.parametrize("staleness", [HANG_UP, RESET, Reply(status=408, close=True), None])
def test_a_stale_connection_is_not_a_failure(downloader, tls, staleness):
    with Server({"/": in_turn(text("1"), *filter(None, [staleness]), text("2"))}, tls=tls) as server:
        get(downloader, server.url())
        if staleness is None:
            server.drop_connections()
        assert get(downloader, server.url()).body == b"2"


def test_a_post_is_never_sent_twice(downloader):
    with Server({"/": text("form"), "/buy": HANG_UP}) as server:
        get(downloader, server.url())
        assert failure(downloader, server.url("/buy"), method="POST", body=b"1").reason == "connection"
    assert [(hit.target, hit.connection) for hit in server.hits] == [("/", 1), ("/buy", 2)]


def test_an_answer_that_nobody_asked_for_is_not_taken_for_the_next(downloader):
    # The first is longer than the reader's buffer, which leaves the second waiting in the socket.
    first = b"HTTP/1.1 200 OK\r\nContent-Length: 20000\r\n\r\n" + bytes(20_000)
    unasked = b"HTTP/1.1 200 OK\r\nContent-Length: 5\r\n\r\nwrong"
    with Server({"/": Raw(first + unasked, "keep"), "/next": text("right")}) as server:
        get(downloader, server.url())
        assert get(downloader, server.url("/next")).body == b"right"


@pytest.fixture
def limit_pools(monkeypatch):
    def limit(**constants):
        for name, value in constants.items():
            monkeypatch.setattr(adapter, name, value)
        monkeypatch.setattr(adapter, "POOLS", adapter.PoolCache())

    return limit


def test_idle_connections_are_bounded_over_all_hosts_and_end_with_their_downloader(downloader, limit_pools):
    limit_pools(MAX_IDLE_CONNECTIONS=3)
    with ExitStack() as stack:
        servers = [stack.enter_context(Server()) for _ in range(8)]
        for server in servers:
            get(downloader, server.url())
        eventually(lambda: [server.open_connections for server in servers] == [0] * 5 + [1] * 3)
        downloader.close()
        eventually(lambda: not any(server.open_connections for server in servers), seconds=10)


def test_the_bound_counts_every_connection_of_a_host_and_of_every_crawl(downloader, limit_pools):
    limit_pools(MAX_IDLE_CONNECTIONS=3)
    all_arrived = threading.Event()
    with Server({"/": held(all_arrived, text("hi"))}) as busy, Server() as other, downloader_with() as second:
        with ThreadPoolExecutor(3) as threads:
            for count in (1, 2, 3):
                threads.submit(get, downloader, busy.url())
                eventually(lambda count=count: len(busy.hits) == count)
            all_arrived.set()
        assert busy.open_connections == 3
        get(second, other.url())
        eventually(lambda: (busy.open_connections, other.open_connections) == (0, 1))


def test_an_idle_hosts_connection_is_closed_when_another_host_is_fetched(downloader, limit_pools):
    limit_pools(IDLE_SECONDS=0.2)
    with Server() as idle, Server() as busy:
        get(downloader, idle.url())
        eventually(lambda: get(downloader, busy.url()) and idle.open_connections == 0, seconds=10)


def test_an_old_connection_is_replaced(downloader, monkeypatch):
    monkeypatch.setattr(urllib3_internals, "CONNECTION_LIFETIME_SECONDS", 0)
    with Server() as server:
        for _ in range(2):
            get(downloader, server.url())
        eventually(lambda: (server.connections, server.open_connections) == (2, 1))


def test_the_authorities_are_not_loaded_again_for_each_connection(downloader, monkeypatch):
    loads = []
    with Server({"/": Reply(close=True)}, tls=True) as server:
        get(downloader, server.url())
        monkeypatch.setattr(ssl.SSLContext, "load_verify_locations", lambda *args, **_: loads.append(args))
        get(downloader, server.url())
    assert (server.connections, loads) == (2, [])
