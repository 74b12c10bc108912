"""Undoing Content-Encoding within a limit, for servers that get it right and for those that nearly do.

urllib3's decoders pass a cut-off gzip stream as whole, and refuse several slips that browsers forgive.
"""

import re
import sys
import zlib
from collections.abc import Callable, Generator, Sequence

import brotli

from crawler.errors import PageError
from crawler.reasons import Reason

if sys.version_info >= (3, 14):
    from compression import zstd
else:
    from backports import zstd

ACCEPT_ENCODING = "gzip, deflate, br, zstd"
MAX_LAYERS = 4
MAX_MEMBERS = 10_000

# Other labels, such as "UTF-8" or "none", are mistakes that browsers ignore.
_CODINGS = {"gzip", "x-gzip", "deflate", "br", "zstd", "compress", "x-compress"}
_GZIP = re.compile(rb"\x1f\x8b\x08")
_ZSTD = re.compile(rb"\x28\xb5\x2f\xfd|[\x50-\x5f]\x2a\x4d\x18")
_BINARY = re.compile(rb"[\x00-\x08\x0b\x0e-\x1a\x1c-\x1f]")
_FLUSH_MARK = b"\x00\x00\xff\xff"
_INPUT_STEP = 16_384
_OUTPUT_STEP = 1 << 20

# Yields decoded pieces, and returns where in the input the stream ended: None if it did not.
_Stream = Generator[bytes, None, int | None]


def is_compressed(codings: Sequence[str]) -> bool:
    return not _CODINGS.isdisjoint(codings)


def decompress(data: bytes, codings: Sequence[str], limit: int, *, framed: bool = True) -> tuple[bytes, bool]:
    """The decoded data, or its first `limit` + 1 bytes, and whether that is all of it.

    `framed` says that HTTP itself vouches that nothing of `data` is missing.
    """
    layers = [coding for coding in reversed(codings) if coding in _CODINGS]
    if len(layers) > MAX_LAYERS:
        raise PageError(Reason.BAD_ENCODING, f"the body is compressed {len(layers)} times over")
    whole = True
    for depth, coding in enumerate(layers, 1):
        # An inner layer is a little longer than its content when that would not compress.
        room = limit if depth == len(layers) else limit + limit // 100 + _INPUT_STEP
        decoded, ended = _undo(data, coding, room)
        # Some servers flush a deflate stream and never finish it.
        whole = whole and (ended or (framed and len(decoded) <= room and data.endswith(_FLUSH_MARK)))
        data = decoded
    return data, whole


def _undo(data: bytes, coding: str, limit: int) -> tuple[bytes, bool]:
    # Labels are wrong more often than signatures are, so a signature goes first.
    if _GZIP.match(data):
        attempts = [_gzip]
    elif _ZSTD.match(data):
        attempts = [_zstd]
    elif coding == "br":
        attempts = [_brotli, _brotli_before_junk]
    else:
        attempts = [_zlib, _raw_deflate] if coding == "deflate" else [_zlib]
    is_text = attempts[0] not in (_gzip, _zstd) and not _BINARY.search(data, 0, 1024)
    for attempt in attempts:
        try:
            decoded, ended = _collect(attempt(data), limit)
        except (zlib.error, zstd.ZstdError, brotli.error):
            continue
        if (ended and (decoded or len(data) < 8)) or not is_text:
            return decoded, ended
    if is_text:
        # It was never compressed, or something on the way has already undone it.
        return data[: limit + 1], len(data) <= limit
    raise PageError(Reason.BAD_ENCODING, f"the body is not valid {coding}")


def _collect(stream: _Stream, limit: int) -> tuple[bytes, bool]:
    pieces = []
    room = limit + 1
    try:
        while room > 0:
            pieces.append(next(stream)[:room])
            room -= len(pieces[-1])
    except StopIteration as stop:
        return b"".join(pieces), stop.value is not None
    return b"".join(pieces), False


def _members(data: bytes, signature: re.Pattern[bytes], member: Callable[[bytes, int], _Stream]) -> _Stream:
    """Streams laid end to end. What follows them, often a comment from a cache, is ignored."""
    position = 0
    for _ in range(MAX_MEMBERS):
        end = yield from member(data, position)
        if end is None or not signature.match(data, end):
            return end
        position = end
    raise PageError(Reason.BAD_ENCODING, f"the body is more than {MAX_MEMBERS:,} compressed streams")


def _raw_deflate(data: bytes, start: int = 0) -> _Stream:
    decoder = zlib.decompressobj(-zlib.MAX_WBITS)
    for position in range(start, len(data), _INPUT_STEP):
        piece = data[position : position + _INPUT_STEP]
        yield (decoded := decoder.decompress(piece, _OUTPUT_STEP))
        while len(decoded) == _OUTPUT_STEP and not decoder.eof:
            yield (decoded := decoder.decompress(decoder.unconsumed_tail, _OUTPUT_STEP))
        if decoder.eof:
            return position + len(piece) - len(decoder.unused_data)
    return None


def _zlib(data: bytes) -> _Stream:
    if len(data) < 2 or data[0] & 0x8F != 8 or int.from_bytes(data[:2]) % 31:
        raise zlib.error("no zlib header")
    return _raw_deflate(data, 2)


def _gzip(data: bytes) -> _Stream:
    return _members(data, _GZIP, _gzip_member)


def _gzip_member(data: bytes, start: int) -> _Stream:
    """RFC 1952. As in Chromium, the closing checksum may be wrong or missing."""
    flags = int.from_bytes(data[start + 3 : start + 4])
    position = start + 10
    if flags & 4:  # extra field
        position += 2 + int.from_bytes(data[position : position + 2], "little")
    for text_field in (8, 16):  # file name, comment
        if flags & text_field:
            position = data.find(b"\0", position) + 1 or len(data)
    if flags & 2:  # header checksum
        position += 2
    end = yield from _raw_deflate(data, position)
    return None if end is None else end + 8


def _zstd(data: bytes) -> _Stream:
    return _members(data, _ZSTD, _zstd_frame)


def _zstd_frame(data: bytes, start: int) -> _Stream:
    decoder = zstd.ZstdDecompressor()
    for position in range(start, len(data), _INPUT_STEP):
        piece = data[position : position + _INPUT_STEP]
        yield decoder.decompress(piece, _OUTPUT_STEP)
        while not (decoder.needs_input or decoder.eof):
            yield decoder.decompress(b"", _OUTPUT_STEP)
        if decoder.eof:
            return position + len(piece) - len(decoder.unused_data)
    return None


def _brotli(data: bytes, careful_from: int = sys.maxsize) -> _Stream:
    decoder = brotli.Decompressor()
    position = 0
    while position < len(data):
        step = 1 if position >= careful_from else min(_INPUT_STEP, careful_from - position)
        piece = decoder.process(data[position : position + step], output_buffer_limit=_OUTPUT_STEP)
        position += step
        while piece:
            yield piece
            piece = b"" if decoder.is_finished() else decoder.process(b"", output_buffer_limit=_OUTPUT_STEP)
        if decoder.is_finished():
            return position
    return None


def _brotli_before_junk(data: bytes) -> _Stream:
    """The library refuses input past the stream's end, so go a byte at a time where that may be."""
    return _brotli(data, careful_from=len(data) - _INPUT_STEP)
