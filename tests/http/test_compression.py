import gzip
import io
import random
import sys
import tracemalloc
import zlib
from contextlib import suppress

import brotli
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from crawler.errors import PageError
from crawler.http.compression import decompress

if sys.version_info >= (3, 14):
    from compression import zstd
else:
    from backports import zstd

PAGE = b"<title>hi</title>" + random.Random(0).randbytes(40_000).hex().encode()
LIMIT = 1_000_000


def raw_deflate(data):
    return zlib.compress(data, wbits=-15)


def quick_brotli(data):
    return brotli.compress(data, quality=2)


def named_gzip(data):
    saved = io.BytesIO()
    with gzip.GzipFile("page.html", "wb", fileobj=saved) as file:
        file.write(data)
    return saved.getvalue()


CODECS = [
    ("gzip", gzip.compress),
    ("x-gzip", named_gzip),
    ("deflate", zlib.compress),
    ("deflate", raw_deflate),
    ("br", quick_brotli),
    ("zstd", zstd.compress),
]
each_codec = pytest.mark.parametrize(("coding", "compress"), CODECS)


@each_codec
@pytest.mark.parametrize("page", [PAGE, b"<p>", b"a" * 3_000_000], ids=len)
def test_each_coding_is_undone(coding, compress, page):
    assert decompress(compress(page), [coding], len(page)) == (page, True)


@pytest.mark.parametrize(("coding", "compress"), CODECS[:4])
@pytest.mark.parametrize("junk", [b"\n", b"\n<!-- 3ms -->"])
@pytest.mark.parametrize("page", [PAGE, b"<p>", b"a" * 3_000_000], ids=len)
def test_bytes_after_a_gzip_or_deflate_stream_are_ignored(coding, compress, junk, page):
    assert decompress(compress(page) + junk, [coding], len(page)) == (page, True)


@each_codec
def test_an_empty_page_stays_empty(coding, compress):
    assert decompress(compress(b""), [coding], LIMIT) == (b"", True)


@each_codec
def test_a_stream_that_stops_short_is_not_whole(coding, compress):
    assert not decompress(compress(PAGE)[:-100], [coding], LIMIT)[1]


@each_codec
def test_a_bomb_is_inflated_no_further_than_the_limit(coding, compress):
    bomb = compress(bytes(40_000_000))
    tracemalloc.start()
    try:
        body, whole = decompress(bomb, [coding], LIMIT)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert (len(body), whole) == (LIMIT + 1, False)
    assert peak < 10_000_000


@pytest.mark.parametrize("coding", ["gzip", "deflate", "br", "zstd", "utf-8", "identity"])
@pytest.mark.parametrize("page", [PAGE, b"{}", b";(function(){})()", b"3 is a number", b"\n<html>"], ids=len)
def test_text_that_was_never_compressed_passes(coding, page):
    assert decompress(page, [coding], LIMIT) == (page, True)


@pytest.mark.parametrize(
    ("coding", "compress"), [("deflate", gzip.compress), ("gzip", zlib.compress), ("br", gzip.compress)]
)
def test_the_signature_beats_a_wrong_label(coding, compress):
    assert decompress(compress(PAGE), [coding], LIMIT) == (PAGE, True)


@pytest.mark.parametrize("trailer", [b"", bytes(8)])
def test_a_missing_or_wrong_gzip_checksum_is_forgiven(trailer):
    assert decompress(gzip.compress(PAGE)[:-8] + trailer, ["gzip"], LIMIT) == (PAGE, True)


@pytest.mark.parametrize("complete", [True, False])
def test_a_flushed_but_unfinished_stream_is_whole_only_if_http_says_so(complete):
    encoder = zlib.compressobj(wbits=31)
    data = encoder.compress(PAGE) + encoder.flush(zlib.Z_SYNC_FLUSH)
    assert decompress(data, ["gzip"], LIMIT, complete=complete) == (PAGE, complete)


@pytest.mark.parametrize(("coding", "compress"), [("gzip", gzip.compress), ("zstd", zstd.compress)])
def test_streams_end_to_end_are_joined(coding, compress):
    assert decompress(compress(PAGE) + compress(b"!"), [coding], LIMIT) == (PAGE + b"!", True)


def test_a_cut_in_a_later_gzip_stream_is_noticed():
    assert not decompress(gzip.compress(PAGE) + gzip.compress(PAGE)[:-100], ["gzip"], LIMIT)[1]


def test_layers_are_undone_last_first():
    assert decompress(quick_brotli(raw_deflate(PAGE)), ["deflate", "br"], LIMIT) == (PAGE, True)
    assert decompress(gzip.compress(PAGE), ["gzip", "gzip"], LIMIT) == (PAGE, True)


@pytest.mark.parametrize(
    ("data", "codings"),
    [
        (gzip.compress(PAGE)[:10] + b"\xff" * 50, ["gzip"]),
        (quick_brotli(PAGE), ["gzip"]),
        (b"\x1f\x9d\x90\x00\x01", ["compress"]),
        (gzip.compress(b"") * 10_001, ["gzip"]),
        (gzip.compress(PAGE), ["gzip"] * 5),
    ],
    ids=["corrupt", "brotli labelled gzip", "unsupported", "endless members", "endless layers"],
)
def test_what_cannot_be_decoded_fails_by_name(data, codings):
    with pytest.raises(PageError, match="bad_encoding"):
        decompress(data, codings, LIMIT)


@settings(derandomize=True, deadline=None, max_examples=200)
@given(st.sampled_from(CODECS), st.integers(0, 60), st.binary(max_size=40))
def test_damage_never_raises_anything_but_a_page_error(codec, cut, junk):
    coding, compress = codec
    with suppress(PageError):
        assert len(decompress(compress(PAGE[:80])[:cut] + junk, [coding], 50)[0]) <= 51
