import os
import subprocess
from contextlib import closing

import pytest

from crawler.errors import CrawleryError
from crawler.http import dns, proxies
from crawler.http.downloader import HttpDownloader
from crawler.http.proxies import Proxies
from crawler.options import Options
from tests.support.chains import issue, sending, trusted_root
from tests.support.fetching import downloader_with, failure, get, refusing_port
from tests.support.programs import need
from tests.support.proxies import behind_tls
from tests.support.server import HANG, HANG_UP, Reply, Server, text
from tests.support.waiting import eventually

both_schemes = pytest.mark.parametrize("tls", [False, True])


@pytest.fixture(autouse=True)
def no_proxy_variables(monkeypatch):
    for name in list(os.environ):
        if name.lower().endswith("_proxy"):
            monkeypatch.delenv(name)


@pytest.fixture(scope="module")
def tinyproxy(tmp_path_factory):
    """A real proxy that wants the login me:hunter2. Gives its host and port, and its log."""
    folder = tmp_path_factory.mktemp("tinyproxy")
    with refusing_port() as port:
        (folder / "conf").write_text(f"Port {port}\nListen 127.0.0.1\nLogLevel Info\nBasicAuth me hunter2\n")
    log = folder / "log"
    command = [need("tinyproxy"), "-d", "-c", folder / "conf"]
    with log.open("w") as output, subprocess.Popen(command, stdout=output, stderr=output) as process:
        try:
            eventually(lambda: "Accepting connections" in log.read_text())
            yield f"127.0.0.1:{port}", log
        finally:
            process.kill()


@both_schemes
def test_a_page_comes_through_a_real_proxy_which_keeps_its_login(tinyproxy, tls):
    address, log = tinyproxy
    with (
        Server({"*": text("hi")}, tls=tls) as site,
        downloader_with(proxy=(f"me:hunter%32@{address}",)) as downloader,
    ):
        assert [get(downloader, site.url("/100%/%7e?")).body for _ in range(2)] == [b"hi", b"hi"]
    assert site.targets() == ["/100%/%7e?"] * 2
    assert "proxy-authorization" not in site.hits[0].headers
    assert (f"CONNECT {site.host}" if tls else f"GET {site.origin}") in log.read_text()


@both_schemes
def test_the_proxy_itself_may_be_reached_over_tls(tinyproxy, tls):
    with (
        behind_tls(tinyproxy[0]) as address,
        Server({"/": text("hi")}, tls=tls) as site,
        downloader_with(proxy=(f"https://me:hunter2@{address}",)) as downloader,
    ):
        assert get(downloader, site.url()).body == b"hi"


@both_schemes
def test_a_missing_intermediate_is_fetched_through_the_proxy(tinyproxy, serve, tls):
    address, log = tinyproxy
    middle = issue("middle", trusted_root())
    store = serve({"/middle": Reply(middle.der)})
    own = issue("site", middle, store.url("/middle"), address="127.0.0.1")
    site = serve({"/": text("hi")}, tls=sending(own))
    with behind_tls(address, connections=3 * tls) as front:
        proxy = f"https://me:hunter2@{front}" if tls else f"me:hunter2@{address}"
        with downloader_with(proxy=(proxy,)) as downloader:
            assert get(downloader, site.url()).body == b"hi"
    assert f"GET {store.url('/middle')}" in log.read_text()


def test_certificates_are_verified_through_a_tunnel(tinyproxy):
    options = Options(proxy=(f"me:hunter2@{tinyproxy[0]}",))
    with Server(tls=True) as site, closing(HttpDownloader(options)) as downloader:
        assert failure(downloader, site.url()).reason == "tls"


@both_schemes
def test_a_refused_login_is_the_proxys_failure(tinyproxy, tls):
    with Server(tls=tls) as site, downloader_with(proxy=(tinyproxy[0],)) as downloader:
        error = failure(downloader, site.url())
    assert (error.reason, error.retryable, site.hits) == ("proxy", True, [])
    assert "login" in error.detail


def test_a_tunnel_is_kept_for_the_next_request(tinyproxy):
    with (
        behind_tls(tinyproxy[0]) as address,
        Server({"/": text("hi")}, tls=True) as site,
        downloader_with(proxy=(f"https://me:hunter2@{address}",), timeout=5) as downloader,
    ):
        assert [get(downloader, site.url()).body for _ in range(3)] == [b"hi"] * 3
    assert site.connections == 1


def test_a_refused_tunnel_fails_with_the_proxys_status():
    with Server({"*": Reply(status=403)}) as proxy, downloader_with(proxy=(proxy.origin,)) as downloader:
        error = failure(downloader, "https://[::1]:8443/")
    assert (error.reason, error.retryable) == ("proxy", True)
    assert "403" in error.detail
    assert [(hit.target, hit.headers["host"]) for hit in proxy.hits] == [("[::1]:8443", "[::1]:8443")]


@both_schemes
def test_a_proxy_with_a_bad_certificate_hands_its_request_to_the_next(tinyproxy, tls):
    with (
        Server(tls=True, names=["other.example"]) as bad,
        Server({"/": text("hi")}, tls=tls) as site,
        downloader_with(proxy=(bad.origin, f"me:hunter2@{tinyproxy[0]}")) as downloader,
    ):
        assert get(downloader, site.url()).body == b"hi"
    assert (bad.connections, bad.hits) == (1, [])


def test_a_post_that_may_have_arrived_is_not_handed_to_the_next_proxy():
    with (
        Server({"*": HANG_UP}) as first,
        Server() as second,
        downloader_with(proxy=(first.origin, second.origin)) as downloader,
    ):
        assert failure(downloader, second.url(), method="POST", body=b"1").reason == "connection"
    assert (len(first.hits), second.hits) == (1, [])


@both_schemes
def test_the_usual_variables_choose_the_proxy(tinyproxy, tls, monkeypatch):
    address, log = tinyproxy
    monkeypatch.setenv("HTTPS_PROXY" if tls else "http_proxy", f"http://me:hunter2@{address}")
    monkeypatch.setenv("NO_PROXY", "example.com, 127.0.0.2")
    with (
        Server(tls=tls) as far,
        Server(address="127.0.0.2", tls=tls) as near,
        downloader_with() as downloader,
    ):
        assert [get(downloader, site.url()).status for site in (far, near)] == [404, 404]
    assert far.host in log.read_text()
    assert near.host not in log.read_text()


@pytest.mark.parametrize(
    ("host", "direct"),
    [("example.com", True), ("a.example.com", True), ("badexample.com", False), ("10.1.2.3", True)],
)
def test_no_proxy_matches_whole_labels_and_networks(monkeypatch, host, direct):
    monkeypatch.setenv("ALL_PROXY", "proxy.example:3128")
    monkeypatch.setenv("NO_PROXY", "example.com,10.0.0.0/8")
    assert (Proxies(Options()).choices(f"https://{host}") == [None]) == direct
    assert Proxies(Options(proxy=("own.example:1",))).choices(f"https://{host}") != [None]


def test_a_proxy_that_cannot_be_used_is_never_bypassed_or_shown(monkeypatch):
    monkeypatch.setenv("ALL_PROXY", "socks4://me:hunter2@proxy.example:1080")
    with Server() as site, downloader_with() as downloader:
        error = failure(downloader, site.url())
    assert (error.reason, site.connections) == ("proxy", 0)
    assert "ALL_PROXY" in error.detail
    with pytest.raises(CrawleryError, match="--proxy") as caught:
        HttpDownloader(Options(proxy=("me:hunter2@proxy.example:port",)))
    assert "hunter2" not in f"{error} {caught.value}"


def test_proxies_take_turns_and_one_that_fails_is_skipped(monkeypatch):
    with Server({"*": text("a")}) as a, Server({"*": text("b")}) as b, Server() as site:
        with downloader_with(proxy=(a.origin, b.origin)) as downloader:
            assert [get(downloader, site.url()).body for _ in range(4)] == [b"a", b"b", b"a", b"b"]
            a.routes["*"] = Reply(status=407)
            assert {get(downloader, site.url()).body for _ in range(6)} == {b"b"}
        assert len(a.hits) == 3
        monkeypatch.setattr(proxies, "MAX_BACKOFF_SECONDS", 0)
        with downloader_with(proxy=(a.origin, b.origin)) as downloader:
            get(downloader, site.url())
            a.routes["*"] = text("a")
            assert {get(downloader, site.url()).body for _ in range(2)} == {b"a", b"b"}


def test_a_proxy_that_only_ever_times_out_is_skipped():
    with (
        Server({"*": HANG}) as stuck,
        Server() as site,
        downloader_with(proxy=(stuck.origin,), timeout=0.1) as downloader,
    ):
        [proxy] = downloader._proxies.choices(site.origin)
        for _ in range(proxies.MAX_UNCLEAR_FAILURES):
            assert not proxy.skipped_until
            failure(downloader, site.url())
        assert proxy.skipped_until


def test_with_every_proxy_down_nothing_goes_directly():
    with (
        refusing_port() as port,
        Server() as site,
        downloader_with(proxy=(f"me:hunter2@127.0.0.1:{port}",)) as downloader,
    ):
        errors = [failure(downloader, site.url()) for _ in range(2)]
    assert [(error.reason, error.retryable) for error in errors] == [("proxy", True)] * 2
    assert "hunter2" not in str(errors)
    assert site.connections == 0


def test_the_address_guard_holds_behind_a_proxy(monkeypatch):
    monkeypatch.setattr(dns, "system_lookup", lambda host: ["127.0.0.1"] if host == "inside.example" else [])
    # This stand-in answers for itself and forwards nothing.
    with Server({"*": text("hi")}) as proxy, downloader_with(proxy=(proxy.origin,)) as downloader:
        for host in ("127.0.0.1", "localhost", "wiki", "inside.example"):
            assert (
                failure(downloader, f"http://{host}:{proxy.port}/", allow_private=False).reason
                == "private_address"
            )
        get(downloader, "http://known-to-the-proxy.example/", allow_private=False)
    assert proxy.targets() == ["http://known-to-the-proxy.example/"]
