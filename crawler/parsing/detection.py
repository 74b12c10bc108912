"""A guess at the encoding of text that declares none."""

import re

from chardetng_py import EncodingDetector  # type: ignore[import-untyped]

from crawler.model.charsets import decode_as, encoding_named

_SAMPLE = 16 * 1024
_NOT_ASCII = re.compile(rb"[\x80-\xff]")
# These bytes are never part of a longer character.
_BREAKS = re.compile(rb"[<>\r\n]")
_CJK = ("gbk", "big5", "shift_jis", "euc-jp", "euc-kr")
# The detector gives the names of Python's codecs.
_NAMES = {"cp874": "windows-874", "gb18030": "gbk"}


def detect(body: bytes, plain: str = "windows-1252") -> str:
    """The WHATWG name of the likeliest encoding; `plain` if there is only ASCII to go by."""
    if utf16 := _utf16(body[:256]):
        return utf16
    if body.isascii():
        return "iso-2022-jp" if b"\x1b" in body and re.search(rb"\x1b\$[@B]", body) else plain
    if _is_utf8(body):
        return "utf-8"
    pieces = _sample(body)
    # One bad byte makes the detector rule an encoding out, yet old sites cut titles short in the
    # middle of a character. So each encoding is also tried on just the pieces that it can read.
    for encoding in _CJK:
        whole = [piece for piece in pieces if "\ufffd" not in decode_as(piece, encoding)]
        if len(whole) < len(pieces) and _size(whole) > _size(pieces) * 0.7 and _guess(whole) == encoding:
            return encoding
    return _guess(pieces)


def _utf16(start: bytes) -> str | None:
    """Markup and URLs are mostly ASCII, which leaves every other byte of UTF-16 zero."""
    even, odd = start[::2].count(0), start[1::2].count(0)
    if max(even, odd) * 4 > len(start) > 3 and min(even, odd) * 8 < max(even, odd):
        return "utf-16le" if odd > even else "utf-16be"
    return None


def _is_utf8(body: bytes) -> bool:
    """Legacy text is rarely valid UTF-8 by chance, so a few bad bytes among many good are forgiven."""
    try:
        body.decode()
    except UnicodeDecodeError:
        text = body.decode(errors="replace")
        bad = text.count("\ufffd")
        good = len(text) - len(text.encode("ascii", "ignore")) - bad
        return good >= 4 * bad
    return True


def _sample(body: bytes) -> list[bytes]:
    """The first runs of text that are not plain ASCII."""
    first = _NOT_ASCII.search(body)
    start = max(0, first.start() - 100) if first else 0
    pieces, room = [], _SAMPLE
    for piece in _BREAKS.split(body[start : start + 16 * _SAMPLE]):
        if room > 0 and not piece.isascii():
            pieces.append(piece[:_SAMPLE])
            room -= len(piece)
    return pieces


def _size(pieces: list[bytes]) -> int:
    return sum(map(len, pieces))


def _guess(pieces: list[bytes]) -> str:
    """Ask Firefox's detector, which does far better than charset-normalizer on short and Western text."""
    detector = EncodingDetector()
    # A full sample may end inside a character.
    detector.feed(b" ".join(pieces), last=_size(pieces) < _SAMPLE)
    name = detector.guess(tld=None, allow_utf8=False)
    return _NAMES.get(name) or encoding_named(name) or "windows-1252"
