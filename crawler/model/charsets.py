"""The encodings of the WHATWG Encoding Standard, on top of Python's codecs.

Browsers read more than Python does under the same names: vendor additions, later editions, and
bytes that Windows leaves undefined. This module adds those.
"""

import codecs
import re
import unicodedata
from functools import cache
from itertools import groupby, product
from urllib.parse import quote_from_bytes

import webencodings

_MULTIBYTE = {
    "gbk": "gb18030",
    "gb18030": "gb18030",
    "big5": "big5hkscs",
    "euc-jp": "euc_jp",
    "shift_jis": "cp932",
    "euc-kr": "cp949",
}
_SINGLE_BYTE_CHANGES = {"koi8-u": {0xAE: "ў", 0xBE: "Ў"}, "windows-1255": {0xCA: "\u05ba"}}
# Characters as Python's codec gives them, and as the standard has them.
_CHANGES = {
    "gb18030": (
        "\ue5e5\ue78d\ue78e\ue78f\ue790\ue791\ue792\ue793\ue794\ue795\ue796"
        "\ue7c7\u1e3f\ue81e\ue826\ue82b\ue82c\ue832\ue843\ue854\ue864",
        "\u3000\ufe10\ufe12\ufe11\ufe13\ufe14\ufe15\ufe16\ufe17\ufe18\ufe19"
        "\u1e3f\ue7c7\u9fb4\u9fb5\u9fb6\u9fb7\u9fb8\u9fb9\u9fba\u9fbb",
    ),
    "big5hkscs": ("•､‾∼♁☉¥¢£", "‧﹑¯～⊕⊙￥￠￡"),
    "euc_jp": ("〜‖−¢£¬", "～∥－￠￡￢"),
    "cp932": ("\uf8f0\uf8f1\uf8f2\uf8f3", "\ufffd" * 4),
}
# What the standard's index-big5 has beyond HKSCS-2004: a code, and the characters from there on.
_BIG5_ADDITIONS = """
877a㡵𡵓𣚞𦀡㻬 87a1𥣞㫵竼龗𤅡𨤍𣇪𠪊𣉞䌊蒄龖鐯䤰蘓墖靊鈘秐稲晠権袝瑌篅枂稬剏遆㓦珄𥶹瓆鿇垳䤯
87c5呌䄱𣚎堘穲𧭥讏䚮𦺈䆁𥶙箮𢒼鿈𢓁𢓉𢓌鿉蔄𣖻䂴鿊䓡𪷿拁灮鿋 8e69箸 8e6f簆 8e7e糎 8eab緒 8eb4縝 8ecd者
8ed0耨 8f57菁 8f69蒨 8f6e萏 8fcb覦覩 8ffe起 906d都 907a銹 90dc靜 90f1響 91bf鼖 9244蔃 92af兙兛兝兞
92c8鍮 92d1瑹 9447浧 94ca禛 95d9邗 9644靝 96ed瀞 96fc嬨 9b76爁 9b78矗 9b7b纇 9bc6駖 9bde釔 9bec惞 9bf6澶
9c42輶 9c53侻 9c62營 9c68鄄 9c6b鷰 9c77菏 9cbc尐秣 9cd0婧 9d57輋 9d5a筑 9dc4拐 9ea9恢 9eef痹 9efd汊
9f60鬮 9f66鼗 9fcb僭 9fd8弌 a063蠏 a077拎 a0d5瑨 a0df煢 a0e4牐 a3c0␀␁␂␃␄␅␆␇␈␉␊␋␌␍␎␏␐␑␒␓␔␕␖␗␘␙␚␛␜␝␞␟␡€
c6cf廴 c6d3无 c6d5癶 c6d7隶 c6de〃仝 fa5f倩 fa66偽 fabd包 fac5卄 fad5卿 fb48嘅 fbb8婷 fbf3幵 fbf9廐
fc4f彘 fc6c悤 fcb9撐 fce2晴 fcf1杞 fdb7沜渝 fdbb港 fdf1煮 fe52猪 fe6f瑜 feaa瓩 fedd砉
"""
# Text with more bad bytes than this is not text, and mending each in Python would take long.
_MOST_REPAIRS = 100_000

_QUERY_SAFE = bytes(byte for byte in range(0x21, 0x7F) if byte not in b"\"#<>'")
_JIS_ESCAPE = re.compile(rb"\x1b(\([BJI]|\$[@B])")
_JIS_TO_EUC = bytes(byte | 0x80 if 0x21 <= byte <= 0x7E else byte for byte in range(256))


def encoding_named(label: str) -> str | None:
    """The encoding that a label means, in lower case: "gbk" for "GB2312"."""
    encoding = webencodings.lookup(label) if label.isascii() else None
    return encoding.name if encoding else None


def decode_as(body: bytes, encoding: str) -> str:
    """Decode as a browser does. Bad bytes become U+FFFD."""
    if encoding.startswith("utf-"):
        return body.decode(encoding, "replace")
    if encoding in _MULTIBYTE:
        return _decode_multibyte(body, _MULTIBYTE[encoding])
    if encoding == "iso-2022-jp":
        return _decode_jis(body)
    if encoding == "replacement":
        return "\ufffd" if body else ""
    return codecs.charmap_decode(body, "replace", _characters(encoding))[0]


@cache
def _characters(encoding: str) -> str:
    known = webencodings.lookup(encoding).codec_info.decode(bytes(range(256)), "replace")[0]
    changes = _SINGLE_BYTE_CHANGES.get(encoding, {})
    return "".join(
        changes.get(byte, chr(byte) if char == "\ufffd" and byte < 0xA0 else char)
        for byte, char in enumerate(known)
    )


def _decode_multibyte(body: bytes, codec: str) -> str:
    text = body.decode(codec, "replace")
    if 0 < text.count("\ufffd") <= _MOST_REPAIRS:
        text = body.decode(codec, "crawlery-repair")
    theirs, ours = _CHANGES.get(codec, ("", ""))
    return text.translate(str.maketrans(theirs, ours)) if any(char in text for char in theirs) else text


def _repair(error: UnicodeError) -> tuple[str, int]:
    """Read what Python's codec does not know, or else skip as many bytes as the standard does."""
    assert isinstance(error, UnicodeDecodeError)
    codec, start = error.encoding, error.start
    pair = error.object[start : start + 2]
    if codec == "gb18030" and pair[0] == 0x80:
        return "€", start + 1
    if addition := _additions(codec).get(pair):
        return addition, start + 2
    if codec == "euc_jp" and re.match(rb"\x8f[\xa1-\xfe][\x80-\xff]", error.object[start : start + 3]):
        return "\ufffd", start + 3
    is_lead = 0xA1 <= pair[0] < 0xFF or (
        pair[0] in b"\x8e\x8f" if codec == "euc_jp" else 0x80 < pair[0] < 0xFF
    )
    # An ASCII byte after a bad lead is kept, since it may be the "<" of a tag.
    return "\ufffd", start + (2 if is_lead and not pair[1:].isascii() else 1)


codecs.register_error("crawlery-repair", _repair)


@cache
def _additions(codec: str) -> dict[bytes, str]:
    additions: dict[bytes, str] = {}
    if codec == "big5hkscs":
        for run in _BIG5_ADDITIONS.split():
            additions |= {code.to_bytes(2): char for code, char in enumerate(run[4:], int(run[:4], 16))}
    if codec == "euc_jp":
        # NEC's and IBM's rows (①, ㈱, 髙), which Python has only in their Shift_JIS form.
        for row, cell in product((12, 88, 89, 90, 91), range(94)):
            lead, trail = divmod(row * 94 + cell, 188)
            shifted = bytes(
                [lead + (0x81 if lead < 0x1F else 0xC1), trail + (0x40 if trail < 0x3F else 0x41)]
            )
            if "\ufffd" not in (char := shifted.decode("cp932", "replace")):
                additions[bytes([row + 0xA1, cell + 0xA1])] = char
    return additions


def _decode_jis(body: bytes) -> str:
    """ISO-2022-JP is EUC-JP without the high bit, between escapes."""
    pieces = [b"(B", *_JIS_ESCAPE.split(body)]
    text = []
    for mode, piece in zip(pieces[::2], pieces[1::2], strict=True):
        if mode.startswith(b"$"):
            text.append(_decode_multibyte(piece.translate(_JIS_TO_EUC), "euc_jp"))
        elif mode == b"(I":
            text.append(_decode_multibyte(piece.translate(_JIS_TO_EUC), "cp932"))
        else:
            roman = piece.decode("ascii", "replace")
            text.append(roman.replace("\\", "¥").replace("~", "‾") if mode == b"(J" else roman)
    return "".join(text)


def encode_query(query: str, encoding: str) -> str:
    """A URL's query, escaped as a browser does on a page in this encoding."""
    if encoding == "iso-2022-jp":
        return quote_from_bytes(_encode_jis(query), _QUERY_SAFE)
    # The URL parser escapes ASCII and UTF-8 itself.
    if query.isascii() or encoding.startswith("utf-") or encoding == "replacement":
        return query
    return quote_from_bytes(b"".join(_encode(char, encoding) for char in query), _QUERY_SAFE)


def _encode(char: str, encoding: str) -> bytes:
    if code := _codes(encoding).get(char):
        return code
    if encoding == "gb18030" and char != "\ue5e5":
        return char.encode("gb18030", "replace")
    return _reference(char)


def _reference(char: str) -> bytes:
    return b"%%26%%23%d%%3B" % ord(char)


@cache
def _codes(encoding: str) -> dict[str, bytes]:
    """Each character's bytes, found by decoding every sequence. The first of several wins."""
    sequences = [bytes([byte]) for byte in range(256) if byte != 0x80 or encoding != "gb18030"]
    if encoding in _MULTIBYTE:
        # Read but never written: Hong Kong's additions, and Shift_JIS's duplicate and private rows.
        unwritten = {"big5": range(0x81, 0xA1), "shift_jis": range(0xED, 0xFA)}.get(encoding, ())
        leads = [lead for lead in range(0x81, 0xFF) if lead not in unwritten]
        sequences += map(bytes, product(leads, range(0x40, 0xFF)))
    codes = {}
    for code in sequences:
        char = decode_as(code, encoding)
        if (
            len(char) == 1
            and char != "\ufffd"
            and (char not in codes or (encoding == "big5" and char in "═╞╡╪十卅"))
        ):
            codes[char] = code
    if encoding in ("shift_jis", "euc-jp"):
        codes |= {"¥": b"\\", "‾": b"~", "−": codes["－"]}
    return codes


def _encode_jis(query: str) -> bytes:
    encoded = b""
    mode = b"(B"
    for mode_of_run, run in groupby(map(_jis_code, query), key=lambda coded: coded[0]):
        escape = b"" if mode_of_run == mode else b"\x1b" + mode_of_run
        encoded += escape + b"".join(code for _, code in run)
        mode = mode_of_run
    return encoded if mode == b"(B" else encoded + b"\x1b(B"


def _jis_code(char: str) -> tuple[bytes, bytes]:
    if char in "\x0e\x0f\x1b":
        return b"(B", _reference("\ufffd")
    if "｡" <= char <= "ﾟ":
        char = {"ﾞ": "゛", "ﾟ": "゜"}.get(char) or unicodedata.normalize("NFKC", char)
    code = _encode(char, "euc-jp")
    if not code.isascii():
        return b"$B", bytes(byte & 0x7F for byte in code)
    return b"(J" if char in "¥‾" else b"(B", code
