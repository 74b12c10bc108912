"""Decompressing a body up to a limit, even when its server mislabels it."""

import zlib
from collections.abc import Callable, Sequence
from functools import partial
from io import BytesIO
from typing import Any, NamedTuple

import brotli
from urllib3 import HTTPHeaderDict

from crawler.errors import PageError
from crawler.http.failures import too_large
from crawler.http.media import looks_binary
from crawler.model.capture import zstd
from crawler.reasons import Reason

ACCEPT_ENCODING = "gzip, deflate, br, zstd"
MAX_CODINGS = 4
MAX_STREAMS = 10_000

# Other labels, such as "UTF-8" or "none", are mistakes that browsers ignore.
_CODINGS = {"gzip", "x-gzip", "deflate", "br", "zstd", "compress", "x-compress"}
_GZIP_MAGIC = b"\x1f\x8b\x08"
_NO_GZIP_FLAGS = b"\x00"
_GZIP_HEADER_BYTES = 10
_ZLIB_MAGIC = b"\x78"
_ZSTD_MAGIC = b"\x28\xb5\x2f\xfd"
_ZSTD_SKIPPABLE_MAGIC = b"\x2a\x4d\x18"
_DEFLATE_FLUSH_MARKER = b"\x00\x00\xff\xff"
_INPUT_STEP = 64 * 1024
_OUTPUT_STEP = 1024 * 1024
_GZIP, _ZLIB, _BARE_DEFLATE = 16 + zlib.MAX_WBITS, zlib.MAX_WBITS, -zlib.MAX_WBITS


class _Output(NamedTuple):
    data: bytes
    # Whether the decoder reached the end of the compressed stream.
    ended: bool
    members: int = 1


def codings_of(headers: HTTPHeaderDict) -> list[str]:
    """Return the compressions that the server says it applied, in order."""
    labels = ",".join(headers.getlist("content-encoding") + headers.getlist("transfer-encoding"))
    return [coding for label in labels.split(",") if (coding := label.strip().lower()) in _CODINGS]


def max_compressed_size(size: int) -> int:
    # Compression makes some data a little longer, and zstd gives no output before the end of a block.
    return size + size // 100 + 132 * 1024


def decompress(
    data: bytes, codings: Sequence[str], limit: int, *, complete: bool = True
) -> tuple[bytes, bool]:
    """Return the decoded data, cut to `limit` + 1 bytes, and whether it was decoded to its end.

    `complete` says that Content-Length or chunking proves that none of `data` is missing.
    """
    if len(codings) > MAX_CODINGS:
        raise PageError(Reason.BAD_ENCODING, f"the body is compressed {len(codings)} times over")
    whole = True
    for number, coding in enumerate(reversed(codings), 1):
        layer_limit = limit if number == len(codings) else max_compressed_size(limit)
        _refuse_too_many_streams(data)
        # Some servers flush a deflate stream and never finish it.
        flushed = complete and data.endswith(_DEFLATE_FLUSH_MARKER)
        data, ended, _ = _decompress_layer(data, coding, layer_limit)
        whole = whole and len(data) <= layer_limit and (ended or flushed)
    return data, whole


def whole_stream(data: bytes, coding: str, limit: int) -> bytes | None:
    """Decode data that ends as its format says it must. Unlike `decompress`, this forgives nothing."""
    _refuse_too_many_streams(data)
    output = _decoded(data, coding, limit)
    if output and len(output.data) > limit:
        raise too_large(limit)
    return output.data if output and output.data and output.ended else None


def allows_more_members(data: bytes) -> bool:
    """In gzip and zstd, a body may be several complete streams in a row, which are called members."""
    return data.startswith((_GZIP_MAGIC, _ZSTD_MAGIC))


def has_several_members(data: bytes, limit: int) -> bool:
    """`data` must have passed `whole_stream`. The end of a later member does not show that it is the last."""
    output = _decoded(data, "", limit) if allows_more_members(data) else None
    return output is not None and output.members > 1


def _decompress_layer(data: bytes, coding: str, limit: int) -> _Output:
    # Labels are wrong more often than magic numbers are, so a magic number wins.
    if data.startswith(_GZIP_MAGIC):
        output = _gunzip(data, limit)
    elif data.startswith(_ZSTD_MAGIC):
        output = _decoded(data, coding, limit)
    else:
        output = _decoded(data, coding, limit)
        # The start of a text can happen to be a valid, empty stream.
        succeeded = output and output.ended and (output.data or len(data) < 8)
        if not succeeded and not looks_binary(data[:1024]):
            # The body was never compressed, or a proxy has already decompressed it.
            return _Output(data[: limit + 1], ended=True)
    if output is None:
        raise PageError(Reason.BAD_ENCODING, f"the body is not valid {coding}")
    return output


def _gunzip(data: bytes, limit: int) -> _Output | None:
    output = _decoded(data, "gzip", limit)
    if output and (output.ended or len(output.data) > limit):
        return output
    # Browsers forgive a wrong or missing checksum, so try the deflate stream inside on its own.
    if data.startswith(_GZIP_MAGIC + _NO_GZIP_FLAGS) and data.count(_GZIP_MAGIC) == 1:
        return _inflated(data[_GZIP_HEADER_BYTES:], _BARE_DEFLATE, limit)
    return output


def _refuse_too_many_streams(data: bytes) -> None:
    """Millions of empty streams in a row would keep a worker busy without ever reaching the size limit."""
    magic_numbers = (_GZIP_MAGIC, _ZSTD_MAGIC, _ZSTD_SKIPPABLE_MAGIC)
    if len(data) > _INPUT_STEP and sum(map(data.count, magic_numbers)) > MAX_STREAMS:
        raise PageError(Reason.BAD_ENCODING, f"the body is more than {MAX_STREAMS:,} compressed streams")


def _decoded(data: bytes, coding: str, limit: int) -> _Output | None:
    """Decode up to `limit` + 1 bytes. Return None if the data is not in the format that it seems to be."""
    if data.startswith(_GZIP_MAGIC):
        # Some servers print a line or a comment after a gzip stream.
        return _members(data, partial(zlib.decompressobj, _GZIP), limit, _GZIP_MAGIC)
    if data.startswith(_ZSTD_MAGIC) or coding == "zstd":
        return _members(data, zstd.ZstdDecompressor, limit, b"")
    if coding == "br":
        return _unbrotlied(data, limit)
    if coding == "deflate" or data.startswith(_ZLIB_MAGIC):
        return _inflated(data, _ZLIB, limit) or _inflated(data, _BARE_DEFLATE, limit)
    return None


def _inflated(data: bytes, form: int, limit: int) -> _Output | None:
    return _members(data, partial(zlib.decompressobj, form), limit, None)


def _members(data: bytes, new_decoder: Callable[[], Any], limit: int, magic: bytes | None) -> _Output | None:
    """What follows a stream is another if it begins like `magic`, and is otherwise ignored."""
    output, position, count = BytesIO(), 0, 0
    try:
        while True:
            decoder, count = new_decoder(), count + 1
            while not decoder.eof and position < len(data) and output.tell() <= limit:
                piece = data[position : position + _INPUT_STEP]
                output.write(decoder.decompress(piece, limit + 1 - output.tell()))
                position += len(piece) - len(decoder.unused_data)
            if not decoder.eof or output.tell() > limit:
                return _Output(output.getvalue(), False, count)
            if (
                magic is None
                or position == len(data)
                or not magic.startswith(data[position : position + len(magic)])
            ):
                return _Output(output.getvalue(), True, count)
    except (zlib.error, zstd.ZstdError):
        return None


def _unbrotlied(data: bytes, limit: int) -> _Output | None:
    decoder, output = brotli.Decompressor(), BytesIO()
    try:
        while output.tell() <= limit and (piece := decoder.process(data, output_buffer_limit=_OUTPUT_STEP)):
            output.write(piece[: limit + 1 - output.tell()])
            data = b""
    except brotli.error:
        return None
    return _Output(output.getvalue(), decoder.is_finished() and output.tell() <= limit)
