"""A new connection resumes the TLS session of an earlier one, where that is safe and the server allows it."""

import ssl
from socket import MSG_PEEK

import pytest

from crawler.http import resumption
from tests.support.chains import issue, sending, trusted_root
from tests.support.fetching import downloader_with, failure, get
from tests.support.proxies import running_tinyproxy
from tests.support.server import Reply

ROOT = trusted_root()
HERE = "127.0.0.1"
CLOSING = {"/": Reply("hi", close=True)}


class Handshakes:
    """Stands in for a server's TLS context, and notes whether each connection was resumed."""

    def __init__(self, context, refuses_sessions=False, stalls=False):
        self.context, self.resumed = context, []
        self._refuses_sessions, self._stalls = refuses_sessions, stalls

    def wrap_socket(self, connection, server_side):
        is_offered = b"\x00\x29" in _extension_types(connection.recv(4096, MSG_PEEK))
        if is_offered and self._refuses_sessions:
            self.resumed.append("refused")
            while self._stalls and connection.recv(4096):
                pass
            raise OSError
        connection = self.context.wrap_socket(connection, server_side=server_side)
        self.resumed.append(connection.session_reused)
        return connection


def _extension_types(client_hello):
    """In TLS 1.3, the type 0x0029 is the offer of a session."""
    position = 43
    # The session id, the ciphers and the compression methods each begin with their length.
    for size in (1, 2, 1):
        position += size + int.from_bytes(client_hello[position : position + size])
    position, types = position + 2, []
    while position < len(client_hello):
        types.append(client_hello[position : position + 2])
        position += 4 + int.from_bytes(client_hello[position + 2 : position + 4])
    return types


def handshakes(**how):
    return Handshakes(sending(issue("site", ROOT, address=HERE)), **how)


def fetch(site, times, **options):
    with downloader_with(**options) as downloader:
        assert [get(downloader, site.url()).body for _ in range(times)] == [b"hi"] * times


@pytest.mark.parametrize("version", [ssl.TLSVersion.TLSv1_2, ssl.TLSVersion.TLSv1_3])
def test_later_connections_resume_the_first_ones_session(serve, version):
    tls = handshakes()
    tls.context.maximum_version = version
    fetch(serve(CLOSING, tls=tls), 2)
    assert tls.resumed == [False, True]


def test_another_crawl_begins_a_session_of_its_own(serve):
    site = serve(CLOSING, tls=(tls := handshakes()))
    fetch(site, 1)
    fetch(site, 1)
    assert tls.resumed == [False, False]


def test_no_session_is_resumed_through_a_proxy(serve, tmp_path):
    site = serve(CLOSING, tls=(tls := handshakes()))
    with running_tinyproxy(tmp_path) as (proxy, _):
        fetch(site, 2, proxy=(proxy,))
    assert tls.resumed == [False, False]


def test_an_old_session_gives_way_to_a_check_of_the_certificate(serve, monkeypatch):
    monkeypatch.setattr(resumption, "LONGEST_SECONDS", 0)
    fetch(serve(CLOSING, tls=(tls := handshakes())), 2)
    assert tls.resumed == [False, False]


def test_a_stranger_that_takes_the_servers_place_is_refused(serve):
    site = serve(CLOSING, tls=(tls := handshakes()))
    with downloader_with() as downloader:
        get(downloader, site.url())
        tls.context = sending(issue("stranger", address=HERE))
        assert failure(downloader, site.url()).reason == "tls"


def test_a_server_that_breaks_off_at_a_session_loses_no_page_and_is_not_offered_another(serve):
    fetch(serve(CLOSING, tls=(tls := handshakes(refuses_sessions=True))), 3)
    assert tls.resumed == [False, "refused", False, False]


def test_a_server_that_stalls_at_a_session_is_not_offered_one_on_the_next_try(serve):
    site = serve(CLOSING, tls=handshakes(refuses_sessions=True, stalls=True))
    with downloader_with() as downloader:
        get(downloader, site.url())
        assert failure(downloader, site.url(), timeout=0.5).retryable
        assert get(downloader, site.url(), timeout=10).body == b"hi"


def test_a_session_whose_chain_was_completed_is_resumed(serve):
    issuer = issue("issuer", ROOT)
    store = serve({"/issuer": Reply(issuer.der)})
    tls = Handshakes(sending(issue("site", issuer, store.url("/issuer"), address=HERE)))
    fetch(serve(CLOSING, tls=tls), 2)
    assert tls.resumed == [False, True]
