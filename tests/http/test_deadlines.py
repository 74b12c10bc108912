"""Each stall here would last for minutes, past the tests' own limit, if the deadline missed it."""

import json
import socket
import subprocess
import sys
import threading
from contextlib import ExitStack, contextmanager, suppress
from itertools import chain

import pytest

from tests.support.fetching import downloader_with, failure, get
from tests.support.server import HANG, Raw, Reply, Server, ca_pem, drip, endless, text

PROGRAM = """
import json, os, sys
pool, urls, pem = json.load(sys.stdin)
if pool == "gevent":
    from gevent import monkey
    monkey.patch_all()
import time
from concurrent.futures import ThreadPoolExecutor
from crawler.errors import PageError
from crawler.http import dns
from crawler.http.downloader import HttpDownloader
from crawler.model.download import HttpRequest
from crawler.options import Options

dns.system_lookup = lambda host: time.sleep(600)
downloader = HttpDownloader(Options(timeout=0.5), pem)

def outcome(url):
    try:
        seconds = 30 if url.endswith("/fine") else None
        return downloader.fetch(HttpRequest(url, allow_private=True), seconds).status
    except PageError as error:
        return error.reason

if pool == "prefork":
    outcome(urls[-1])
    if child := os.fork():
        sys.exit(os.waitpid(child, 0)[1])
with ThreadPoolExecutor(len(urls)) as threads:
    print(json.dumps(list(threads.map(outcome, urls))))
"""
CHUNKED_HEAD = b"HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n"
STALLS = {
    "/silent": HANG,
    "/headers": lambda hit: Raw(drip(b"HTTP/1.1 200 OK\r\nA: " + b"x" * 99_999)),
    "/body": lambda hit: Reply(drip(b"x" * 99_999), length=99_999),
    "/unframed": lambda hit: Reply(drip(b"x" * 99_999)),
    "/chunks": lambda hit: Reply(drip(b"x" * 99_999), chunked=True),
    "/flood": lambda hit: Raw(chain([CHUNKED_HEAD], endless(b"1\r\nx\r\n" * 10_000))),
    "/continues": lambda hit: Raw(endless(b"HTTP/1.1 100 Continue\r\n\r\n", 0.05)),
}


@contextmanager
def dripped_handshake():
    def serve():
        with suppress(OSError), listener.accept()[0] as connection:
            for byte in drip(b"\x16\x03\x03\x3f\x00" + bytes(16_000)):
                connection.sendall(byte)

    with socket.create_server(("127.0.0.1", 0)) as listener:
        threading.Thread(target=serve, daemon=True).start()
        yield f"https://127.0.0.1:{listener.getsockname()[1]}/"


@pytest.mark.parametrize("pool", ["threads", "gevent", "prefork"])
def test_the_deadline_ends_every_kind_of_stall_and_spares_the_rest(pool):
    with ExitStack() as stack:
        routes = {**STALLS, "/fine": text("fine")}
        servers = [stack.enter_context(Server(routes, tls=tls)) for tls in (False, True)]
        expected = {server.url(target): "timeout" for server in servers for target in STALLS}
        expected[stack.enter_context(dripped_handshake())] = "timeout"
        expected[f"http://slow-dns.test:{servers[0].port}/"] = "dns"
        expected |= {server.url("/fine"): 200 for server in servers}
        task = json.dumps([pool, list(expected), ca_pem()])
        run = subprocess.run(
            [sys.executable, "-c", PROGRAM], input=task, capture_output=True, text=True, timeout=60
        )
    assert run.stderr == ""
    assert dict(zip(expected, json.loads(run.stdout), strict=True)) == expected


@pytest.mark.parametrize("tls", [False, True])
def test_the_deadline_holds_on_a_reused_connection(tls):
    with Server({"/silent": HANG}, tls=tls) as server, downloader_with(timeout=1) as downloader:
        get(downloader, server.url())
        assert failure(downloader, server.url("/silent")).reason == "timeout"
    assert server.connections == 1
