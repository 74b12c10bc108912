"""Names here are answered by a stand-in for DNS, and lead only to the test's own servers."""

import socket
from contextlib import ExitStack

import pytest

from crawler.http import connections, dns, pool
from tests.support.fetching import client_with, failure, get
from tests.support.server import HANG_UP, RESET, Raw, Reply, Server, in_turn, redirect, text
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
def client():
    with client_with() as client:
        yield client


@pytest.fixture
def twins():
    """Two servers on one port, and a URL whose host can be pointed at either."""
    with (
        Server({"*": Reply("first", close=True)}, address="127.0.0.2") as first,
        Server({"*": Reply("second", close=True)}, address="127.0.0.3", port=first.port) as second,
    ):
        yield first, second, f"http://site.example:{first.port}/"


@pytest.mark.parametrize("host", ["127.0.0.1", "[::ffff:7f00:1]", "innocent.example"])
def test_a_private_address_is_refused_without_connecting(client, zone, host):
    zone["innocent.example"] = ["127.0.0.1"]
    with Server() as server:
        error = failure(client, f"http://{host}:{server.port}/", allow_private=False)
    assert (error.reason, error.retryable, server.connections) == ("private_address", False, 0)


def test_an_idle_connection_is_no_way_past_the_guard(client):
    with Server() as server:
        get(client, server.url())
        assert failure(client, server.url(), allow_private=False).reason == "private_address"
    assert len(server.hits) == 1


def test_only_an_address_that_passed_the_guard_is_dialled(client, zone, twins, monkeypatch):
    private, public, url = twins
    monkeypatch.setattr(connections, "is_public", lambda ip: ip == public.address)
    monkeypatch.setattr(dns, "KEEP_SECONDS", 0)
    zone["site.example"] = [private.address, public.address]
    assert get(client, url, allow_private=False).body == b"second"
    zone["site.example"] = [private.address]
    assert failure(client, url, allow_private=False).reason == "private_address"
    assert private.connections == 0


@pytest.mark.parametrize(("keep", "answer", "lookups"), [(60, b"first", 1), (0, b"second", 2)])
def test_dns_is_cached_until_it_expires(client, zone, twins, monkeypatch, keep, answer, lookups):
    first, second, url = twins
    monkeypatch.setattr(dns, "KEEP_SECONDS", keep)
    for server in (first, second):
        zone["site.example"] = [server.address]
        body = get(client, url).body
    assert (body, zone.asked) == (answer, lookups)


def test_an_address_that_is_down_gives_way_to_the_next(client, zone, twins):
    first, second, url = twins
    first.close()
    zone["site.example"] = [first.address, second.address]
    assert get(client, url).body == b"second"
    assert dns.RESOLVER.addresses("site.example", 1) == [second.address, first.address]


def test_an_unknown_host_is_retryable(client, zone):
    error = failure(client, "http://nowhere.example/")
    assert (error.reason, error.retryable) == ("dns", True)


def test_the_systems_resolver_finds_localhost(client):
    with Server({"/": text("here")}, tls=True) as server:
        assert get(client, f"https://localhost:{server.port}/").body == b"here"


@pytest.mark.parametrize("tls", [False, True])
def test_one_connection_carries_pages_redirects_and_errors(client, tls):
    routes = {"/": text("a"), "/moved": redirect("/"), "/chunks": Reply("b", chunked=True)}
    with Server(routes, tls=tls) as server:
        statuses = [get(client, server.url(target)).status for target in [*routes, "/missing", "/"]]
    assert (statuses, server.connections) == ([200, 302, 200, 404, 200], 1)


@pytest.mark.parametrize("tls", [False, True])
@pytest.mark.parametrize("staleness", [HANG_UP, RESET, Reply(status=408, close=True), None])
def test_a_stale_connection_is_not_a_failure(client, tls, staleness):
    with Server({"/": in_turn(text("1"), *filter(None, [staleness]), text("2"))}, tls=tls) as server:
        get(client, server.url())
        if staleness is None:
            server.drop_connections()
        assert get(client, server.url()).body == b"2"


def test_a_post_is_never_sent_twice(client):
    with Server({"/": text("form"), "/buy": HANG_UP}) as server:
        get(client, server.url())
        assert failure(client, server.url("/buy"), method="POST", body=b"1").reason == "connection"
    assert [(hit.target, hit.connection) for hit in server.hits] == [("/", 1), ("/buy", 2)]


def test_an_answer_that_nobody_asked_for_is_not_taken_for_the_next(client):
    # The first is longer than the reader's buffer, which leaves the second waiting in the socket.
    first = b"HTTP/1.1 200 OK\r\nContent-Length: 20000\r\n\r\n" + bytes(20_000)
    unasked = b"HTTP/1.1 200 OK\r\nContent-Length: 5\r\n\r\nwrong"
    with Server({"/": Raw(first + unasked, "keep"), "/next": text("right")}) as server:
        get(client, server.url())
        assert get(client, server.url("/next")).body == b"right"


def test_idle_connections_are_bounded_over_all_hosts_and_end_with_their_client(client, monkeypatch):
    monkeypatch.setattr(pool.POOL, "_room", 3)
    with ExitStack() as stack:
        servers = [stack.enter_context(Server()) for _ in range(8)]
        for server in servers:
            get(client, server.url())
        eventually(lambda: [server.open_connections for server in servers] == [0] * 5 + [1] * 3)
        client.close()
        eventually(lambda: not any(server.open_connections for server in servers), seconds=10)


@pytest.mark.parametrize("limit", ["IDLE_SECONDS", "LIFETIME_SECONDS"])
def test_a_connection_expires(client, monkeypatch, limit):
    monkeypatch.setattr(pool, limit, 0)
    with Server() as server:
        get(client, server.url())
        eventually(lambda: server.open_connections == 0, seconds=10)
