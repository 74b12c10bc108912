"""What the HTTP/2 downloader makes of frames that nginx does not send."""

import gzip
from itertools import chain, repeat

import pytest
from h2.errors import ErrorCodes
from hyperframe.frame import (
    ExtensionFrame,
    GoAwayFrame,
    HeadersFrame,
    PingFrame,
    PushPromiseFrame,
    RstStreamFrame,
)

from tests.support.fetching import failure, get
from tests.support.http2 import data, head, http2_downloader, sending_frames

WHOLE = [*head(), data(b"hi", ends=True)]
LENGTH = ("content-length", "2")
TRAILERS = HeadersFrame(1, b"\x00\x01a\x01b", flags=["END_HEADERS", "END_STREAM"])


@pytest.mark.parametrize(
    "frames",
    [
        [*head("103", ("link", "</a>")), *WHOLE],
        [*head(), data(b"h"), data(b""), PingFrame(), data(b"i"), TRAILERS],
        [GoAwayFrame(last_stream_id=1), *WHOLE],
        [*WHOLE, RstStreamFrame(1)],
    ],
    ids=["early hints", "trailers", "GOAWAY first", "reset afterwards"],
)
def test_other_frames_do_not_disturb_a_response(frames):
    with sending_frames(frames, "close") as url, http2_downloader() as downloader:
        responses = [get(downloader, url) for _ in range(2)]
    assert [(one.status, one.body, dict(one.headers)) for one in responses] == [(200, b"hi", {})] * 2


EXTENSIONS = {
    "ORIGIN": ExtensionFrame(12, 0, body=b"\x00\x0ehttps://a.test"),
    "a malformed ORIGIN": ExtensionFrame(12, 1, body=b"\xff"),
    "a malformed ALTSVC": ExtensionFrame(10, 0, body=b"\xff"),
    "PRIORITY_UPDATE": ExtensionFrame(16, 0, body=b"\x00\x00\x00\x01u=1"),
    "an unknown type": ExtensionFrame(0xF0, 1, flag_byte=0xFF, body=b"?"),
}


@pytest.mark.parametrize("frame", EXTENSIONS.values(), ids=EXTENSIONS)
def test_an_extension_frame_is_ignored_wherever_it_comes(frame):
    frames = [frame, *head(), frame, data(b"h"), frame, data(b"i", ends=True), frame]
    with sending_frames(frames, "close") as url, http2_downloader() as downloader:
        assert [get(downloader, url).body for _ in range(2)] == [b"hi"] * 2


def test_a_whole_compressed_body_needs_no_end_of_stream_but_a_cut_one_fails():
    start, stream = head("200", ("content-encoding", "gzip")), gzip.compress(b"hi" * 100)
    with sending_frames([*start, data(stream), RstStreamFrame(1)]) as url, http2_downloader() as downloader:
        assert get(downloader, url).body == b"hi" * 100
    with sending_frames([*start, data(stream[:-9])], "close") as url, http2_downloader() as downloader:
        assert failure(downloader, url).reason == "cut_off"


def test_only_the_malformed_headers_are_dropped():
    headers = [("a", "1\r\nSet-Cookie: x=1"), ("b c", "2"), ("transfer-encoding", "gzip"), ("Upper", " 3")]
    with sending_frames(head("200", *headers, ends=True)) as url, http2_downloader() as downloader:
        assert dict(get(downloader, url).headers) == {"Upper": "3"}


FAILURES = {
    "no answer": ([], "connection", "without an answer"),
    "a reset": ([RstStreamFrame(1, ErrorCodes.INTERNAL_ERROR)], "connection", "INTERNAL_ERROR"),
    "an unknown code": ([RstStreamFrame(1, 999)], "connection", "999"),
    "GOAWAY": ([GoAwayFrame(error_code=ErrorCodes.ENHANCE_YOUR_CALM)], "connection", "ENHANCE_YOUR_CALM"),
    "a reset in the body": ([*head(), data(b"h"), RstStreamFrame(1)], "cut_off", "after 1 bytes"),
    "a close in the body": ([*head(), data(b"h")], "cut_off", "after 1 bytes"),
    "a short body": ([*head("200", LENGTH), data(b"h", ends=True)], "cut_off", "broke off"),
    "no body": (head("200", LENGTH, ends=True), "cut_off", "after 0 bytes"),
    "a long body": ([*head("200", LENGTH), data(b"hi!", ends=True)], "bad_response", "Expected 2 bytes"),
    "two lengths": (head("200", LENGTH, ("content-length", "3")), "bad_response", "content-length"),
    "not HTTP/2": ([b"HTTP/1.1 200 OK\r\n\r\n"], "bad_response", "not valid HTTP/2"),
    "a bad status": (head("OK"), "bad_response", "no valid status"),
    "a body first": ([data(b"hi", ends=True)], "bad_response", "not valid HTTP/2"),
    "a push": ([PushPromiseFrame(1, 2, flags=["END_HEADERS"])], "bad_response", "pushed"),
    "long headers": (head("200", *[("a", "x" * 10_000)] * 30), "bad_response", "longer than 256 KiB"),
}


@pytest.mark.parametrize(("frames", "reason", "detail"), FAILURES.values(), ids=FAILURES)
def test_a_broken_answer_has_a_reason(frames, reason, detail):
    with sending_frames(frames, "close") as url, http2_downloader() as downloader:
        error = failure(downloader, url)
    assert (error.reason, error.retryable) == (reason, reason != "bad_response") and detail in error.detail


@pytest.mark.parametrize("frame", [data(b""), head("103")[0]], ids=["empty data", "early hints"])
def test_endless_frames_without_content_end_at_the_timeout(frame):
    frames = chain([] if isinstance(frame, HeadersFrame) else head(), repeat(frame.serialize() * 100))
    with sending_frames(frames) as url, http2_downloader(timeout=0.5) as downloader:
        assert failure(downloader, url).reason == "timeout"


@pytest.mark.parametrize(
    "frame",
    [RstStreamFrame(1, ErrorCodes.HTTP_1_1_REQUIRED), GoAwayFrame(error_code=ErrorCodes.HTTP_1_1_REQUIRED)],
)
def test_a_server_that_asks_for_http1_gets_it_from_then_on(frame):
    frames = [frame]
    with sending_frames(frames) as url, http2_downloader() as downloader:
        assert get(downloader, url).body == b"old"
        frames[:] = WHOLE
        assert get(downloader, url).body == b"old"
