"""Decompressing a body with urllib3's decoders, up to a limit, even when its server mislabels it."""

import zlib
from collections.abc import Sequence
from io import BytesIO
from typing import NamedTuple

from urllib3 import HTTPHeaderDict, HTTPResponse
from urllib3.response import BrotliDecoder, DeflateDecoder, GzipDecoder, ZstdDecoder

from crawler.errors import PageError
from crawler.http.failures import too_large
from crawler.http.media import looks_binary
from crawler.http.urllib3_internals import Decoder, reached_end_of_stream
from crawler.model.capture import zstd
from crawler.reasons import Reason

ACCEPT_ENCODING = "gzip, deflate, br, zstd"
MAX_CODINGS = 4
MAX_STREAMS = 10_000

# Other labels, such as "UTF-8" or "none", are mistakes that browsers ignore.
_CODINGS = {"gzip", "x-gzip", "deflate", "br", "zstd", "compress", "x-compress"}
# The decoder for each label, for data that has no magic number.
_DECODERS: dict[str, type[Decoder]] = {"br": BrotliDecoder, "deflate": DeflateDecoder, "zstd": ZstdDecoder}
_GZIP_MAGIC = b"\x1f\x8b\x08"
_NO_GZIP_FLAGS = b"\x00"
_GZIP_HEADER_BYTES = 10
_ZLIB_MAGIC = b"\x78"
_ZSTD_MAGIC = b"\x28\xb5\x2f\xfd"
_ZSTD_SKIPPABLE_MAGIC = b"\x2a\x4d\x18"
_DEFLATE_FLUSH_MARKER = b"\x00\x00\xff\xff"
_INPUT_STEP = 64 * 1024
_OUTPUT_STEP = 1024 * 1024


class _Output(NamedTuple):
    data: bytes
    # Whether the decoder reached the end of the compressed stream.
    ended: bool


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
        data, ended = _decompress_layer(data, coding, layer_limit)
        whole = whole and len(data) <= layer_limit and (ended or flushed)
    return data, whole


def whole_stream(data: bytes, coding: str, limit: int) -> bytes | None:
    """Decode data that ends as its format says it must. Unlike `decompress`, this forgives nothing."""
    _refuse_too_many_streams(data)
    decoder_class = GzipDecoder if data.startswith(_GZIP_MAGIC) else _decoder_class(data, coding)
    output = _run(decoder_class(), data, limit) if decoder_class else None
    if output and len(output.data) > limit:
        raise too_large(limit)
    return output.data if output and output.data and output.ended else None


def allows_more_members(data: bytes) -> bool:
    """In gzip and zstd, a body may be several complete streams in a row, which are called members."""
    return data.startswith((_GZIP_MAGIC, _ZSTD_MAGIC))


def has_several_members(data: bytes, limit: int) -> bool:
    """`data` must have passed `whole_stream`. The end of a later member does not show that it is the last."""
    if not allows_more_members(data):
        return False
    is_gzip = data.startswith(_GZIP_MAGIC)
    first = zlib.decompressobj(wbits=16 + zlib.MAX_WBITS) if is_gzip else zstd.ZstdDecompressor()
    first.decompress(data, limit + 1)
    # Some servers print a line or a comment after a gzip stream.
    return first.unused_data.startswith(_GZIP_MAGIC[:1]) if is_gzip else bool(first.unused_data)


def _decoder_class(data: bytes, coding: str) -> type[Decoder] | None:
    if data.startswith(_ZSTD_MAGIC):
        return ZstdDecoder
    return _DECODERS.get(coding, DeflateDecoder if data.startswith(_ZLIB_MAGIC) else None)


def _decompress_layer(data: bytes, coding: str, limit: int) -> _Output:
    # Labels are wrong more often than magic numbers are, so a magic number wins.
    if data.startswith(_GZIP_MAGIC):
        output = _gunzip(data, limit)
    elif data.startswith(_ZSTD_MAGIC):
        output = _run(ZstdDecoder(), data, limit)
    else:
        decoder_class = _decoder_class(data, coding)
        output = _run(decoder_class(), data, limit) if decoder_class else None
        # The start of a text can happen to be a valid, empty stream.
        succeeded = output and output.ended and (output.data or len(data) < 8)
        if not succeeded and not looks_binary(data[:1024]):
            # The body was never compressed, or a proxy has already decompressed it.
            return _Output(data[: limit + 1], ended=True)
    if output is None:
        raise PageError(Reason.BAD_ENCODING, f"the body is not valid {coding}")
    return output


def _gunzip(data: bytes, limit: int) -> _Output | None:
    output = _run(GzipDecoder(), data, limit)
    if output and (output.ended or len(output.data) > limit):
        return output
    # Browsers forgive a wrong or missing checksum, so try the deflate stream inside on its own.
    if data.startswith(_GZIP_MAGIC + _NO_GZIP_FLAGS) and data.count(_GZIP_MAGIC) == 1:
        return _run(DeflateDecoder(), data[_GZIP_HEADER_BYTES:], limit)
    return output


def _refuse_too_many_streams(data: bytes) -> None:
    """Millions of empty streams in a row would keep a worker busy without ever reaching the size limit."""
    magic_numbers = (_GZIP_MAGIC, _ZSTD_MAGIC, _ZSTD_SKIPPABLE_MAGIC)
    if len(data) > _INPUT_STEP and sum(map(data.count, magic_numbers)) > MAX_STREAMS:
        raise PageError(Reason.BAD_ENCODING, f"the body is more than {MAX_STREAMS:,} compressed streams")


def _run(decoder: Decoder, data: bytes, limit: int) -> _Output | None:
    """Decode up to `limit` + 1 bytes. Return None if the data is not in the decoder's format."""
    output = BytesIO()
    try:
        for start in range(0, len(data), _INPUT_STEP):
            piece = decoder.decompress(data[start : start + _INPUT_STEP], _OUTPUT_STEP)
            while piece:
                output.write(piece[: limit + 1 - output.tell()])
                if output.tell() > limit:
                    return _Output(output.getvalue(), ended=False)
                piece = decoder.decompress(b"", _OUTPUT_STEP)
    except HTTPResponse.DECODER_ERROR_CLASSES:
        return None
    return _Output(output.getvalue(), reached_end_of_stream(decoder))
