import gzip
import random
import sys
import time
import tracemalloc
import zlib

import brotli
import pytest

from crawler.http import bodies
from crawler.http.media import is_html
from tests.support.fetching import answer_to, downloader_with, get
from tests.support.server import Raw, Reply, Server, drip, endless

if sys.version_info >= (3, 14):
    from compression import zstd
else:
    from backports import zstd

GZIP = ["Content-Encoding: gzip"]
SMALL = {"max_body_mb": 0.01}
NOISE = b"<html>" + random.Random(0).randbytes(300_000).hex().encode()


@pytest.mark.parametrize(
    "reply",
    [
        Reply(bytes(10_001)),
        Reply(endless()),
        Reply(endless(), chunked=True),
        Reply(gzip.compress(bytes(10_001)), headers=GZIP),
        Raw(b"HTTP/1.1 200 OK\r\nContent-Length: 999999999999\r\n\r\n", "hang"),
    ],
)
def test_a_body_past_the_limit_fails_by_name(reply):
    error = answer_to(reply, SMALL)
    assert (error.reason, error.retryable, error.status) == ("too_large", False, 200)


def test_a_body_at_the_limit_passes_even_if_compression_made_it_longer():
    body = random.Random(0).randbytes(10_000)
    assert answer_to(Reply(body), SMALL).body == body
    assert answer_to(Reply(gzip.compress(body), headers=GZIP), SMALL).body == body


def test_an_endless_body_does_not_pile_up_in_memory():
    tracemalloc.start()
    try:
        assert answer_to(Reply(endless()), {"max_body_mb": 30}).reason == "too_large"
        assert tracemalloc.get_traced_memory()[1] < 10_000_000
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize("reply", [Reply(endless(NOISE)), Reply(endless(gzip.compress(NOISE)), headers=GZIP)])
def test_truncation_keeps_the_start_in_place_of_failing(reply):
    assert answer_to(reply, SMALL, truncate_at=20_000).body == NOISE[:20_000]


def test_truncation_does_not_excuse_a_body_that_was_cut_off():
    assert answer_to(Reply("Allow: /", length=99), truncate_at=500).reason == "cut_off"


@pytest.mark.parametrize(
    "reply", [Reply(endless(b"x", 1), type="audio/mpeg"), Reply(endless(b"ID3" * 999, 1), type=None)]
)
def test_an_unwanted_body_is_not_downloaded(reply):
    response = answer_to(reply, wants=is_html)
    assert (response.media_type, response.body, response.downloaded) == ("audio/mpeg", b"", False)


def test_a_missing_type_is_sniffed_through_compression():
    response = answer_to(Reply(gzip.compress(NOISE), type=None, headers=GZIP), wants=is_html)
    assert (response.media_type, response.body) == ("text/html", NOISE)


@pytest.mark.parametrize("status", [301, 503])
@pytest.mark.parametrize(
    "fault",
    [
        lambda: {"body": endless(), "chunked": True},
        lambda: {"body": drip(bytes(99_999)), "chunked": True},
        lambda: {"body": "part", "length": 900},
        lambda: {"body": b"\0\1", "headers": GZIP},
        lambda: {"body": gzip.compress(bytes(5_000_000)), "headers": GZIP},
    ],
    ids=["endless", "dripped", "cut off", "garbled", "bomb"],
)
def test_no_fault_in_its_body_spoils_a_redirect_or_an_error(status, fault, monkeypatch):
    monkeypatch.setattr(bodies, "OPTIONAL_BODY_SECONDS", 0.1)
    response = answer_to(Reply(status=status, **fault()), {"timeout": 3600})
    assert (response.status, response.body, response.downloaded) == (status, b"", False)


def test_a_status_that_is_to_be_parsed_gets_its_whole_body():
    assert answer_to(Reply("short", 404)).body == b"short"
    assert answer_to(Reply(NOISE, 404)).body == b""
    assert answer_to(Reply(NOISE, 404), {"parse_status": (404,)}).body == NOISE


PAGE = NOISE[:30_000]
COMPRESS = {"gzip": gzip.compress, "deflate": zlib.compress, "br": brotli.compress, "zstd": zstd.compress}
each_coding = pytest.mark.parametrize("coding", COMPRESS)
each_ending = pytest.mark.parametrize("then", ["close", "keep"])


@pytest.fixture
def short_silence(monkeypatch):
    monkeypatch.setattr(bodies, "SILENCE_SECONDS", 0.1)


def head(coding, length):
    return f"HTTP/1.1 200 OK\r\nContent-Encoding: {coding}\r\nContent-Length: {length}\r\n\r\n".encode()


@each_coding
@each_ending
@pytest.mark.parametrize("length", [100, len(PAGE), 10**12])
def test_a_whole_stream_is_whole_whatever_its_content_length(coding, then, length, short_silence):
    reply = Raw(head(coding, length) + COMPRESS[coding](PAGE), then)
    assert answer_to(reply, {"timeout": 2}, wants=is_html).body == PAGE


@each_coding
@pytest.mark.parametrize("missing", [3, 5000])
@pytest.mark.parametrize(("length", "then"), [(100, "close"), (100, "keep"), (len(PAGE), "close")])
def test_a_cut_stream_fails_whatever_its_content_length(coding, missing, length, then, short_silence):
    error = answer_to(Raw(head(coding, length) + COMPRESS[coding](PAGE)[:-missing], then))
    assert (error.reason, error.retryable) == ("cut_off", True)


@each_coding
def test_cut_text_that_is_only_labelled_as_compressed_fails(coding):
    assert answer_to(Raw(head(coding, len(PAGE)) + PAGE[:900])).reason == "cut_off"


def test_a_cut_stream_on_a_silent_connection_times_out(short_silence):
    reply = Raw(head("gzip", len(PAGE)) + gzip.compress(PAGE)[:900], "keep")
    assert answer_to(reply, {"timeout": 0.5}).reason == "timeout"


@pytest.mark.parametrize("length", [100, 10**6])
def test_a_wrong_content_length_does_not_lift_the_limit(length):
    assert answer_to(Raw(head("gzip", length) + gzip.compress(PAGE)), SMALL).reason == "too_large"


@pytest.mark.parametrize("tls", [False, True])
def test_a_pause_within_a_stream_is_waited_out_and_the_connection_is_kept(tls, short_silence):
    def with_a_pause(stream):
        yield head("gzip", len(stream)) + stream[:900]
        time.sleep(0.3)
        yield stream[900:]

    routes = {"/": lambda hit: Raw(with_a_pause(gzip.compress(PAGE)), "keep")}
    with Server(routes, tls=tls) as server, downloader_with() as downloader:
        assert [get(downloader, server.url()).body for _ in range(2)] == [PAGE, PAGE]
    assert server.connections == 1


@pytest.mark.parametrize("length", [100, len(PAGE)])
def test_a_connection_is_not_used_again_after_a_wrong_content_length(length, short_silence):
    routes = {"/": Raw(head("gzip", length) + gzip.compress(PAGE), "keep")}
    with Server(routes, tls=True) as server, downloader_with() as downloader:
        assert [get(downloader, server.url()).body for _ in range(2)] == [PAGE, PAGE]
    assert server.connections == 2


def chunked_head(coding):
    return f"HTTP/1.1 200 OK\r\nContent-Encoding: {coding}\r\nTransfer-Encoding: chunked\r\n\r\n".encode()


def chunk(data):
    return b"%x\r\n%b\r\n" % (len(data), data)


@each_coding
@pytest.mark.parametrize(("then", "missing"), [("close", 0), ("close", 2), ("keep", 0)])
def test_a_whole_stream_needs_no_last_chunk(coding, then, missing):
    stream = COMPRESS[coding](PAGE)
    sent = chunked_head(coding) + chunk(stream[:900]) + chunk(stream[900:])
    reply = Raw(sent[: len(sent) - missing], then)
    assert answer_to(reply, {"timeout": 1}, wants=is_html).body == PAGE


def test_a_connection_is_not_used_again_after_a_missing_last_chunk():
    routes = {"/": Raw(chunked_head("gzip") + chunk(gzip.compress(PAGE)), "keep")}
    with Server(routes, tls=True) as server, downloader_with(timeout=1) as downloader:
        assert [get(downloader, server.url()).body for _ in range(2)] == [PAGE, PAGE]
    assert server.connections == 2


@each_coding
@pytest.mark.parametrize("missing", [1, 5000])
def test_a_cut_stream_without_its_last_chunk_fails(coding, missing):
    error = answer_to(Raw(chunked_head(coding) + chunk(COMPRESS[coding](PAGE)[:-missing])))
    assert (error.reason, error.retryable) == ("cut_off", True)


@pytest.mark.parametrize("coding", [*COMPRESS, "identity"])
def test_plain_text_without_its_last_chunk_fails(coding):
    assert answer_to(Raw(chunked_head(coding) + chunk(PAGE))).reason == "cut_off"


def test_a_missing_last_chunk_does_not_lift_the_limit():
    assert answer_to(Raw(chunked_head("gzip") + chunk(gzip.compress(PAGE))), SMALL).reason == "too_large"


def members(coding):
    return [COMPRESS[coding](PAGE[start : start + 10_000]) for start in range(0, len(PAGE), 10_000)]


@pytest.mark.parametrize("coding", ["gzip", "zstd"])
def test_a_body_that_is_cut_between_its_members_fails(coding):
    first, second, third = members(coding)
    for sent in (
        head(coding, len(first + second + third)) + first + second,
        chunked_head(coding) + chunk(first) + chunk(second),
        chunked_head(coding) + chunk(first + second)[: -len(second) - 2],
        chunked_head(coding) + chunk(first + second[:1]),
    ):
        assert answer_to(Raw(sent)).reason == "cut_off"


@pytest.mark.parametrize("coding", ["gzip", "zstd"])
def test_a_pause_between_members_is_not_the_end(coding, short_silence):
    def with_pauses(parts):
        yield head(coding, sum(map(len, parts)))
        for part in parts:
            yield part
            time.sleep(0.3)

    assert answer_to(Raw(with_pauses(members(coding)), "keep")).body == PAGE
