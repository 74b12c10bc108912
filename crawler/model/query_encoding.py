"""Escaping a URL's query in the encoding of the page that links to it, as browsers do."""

from functools import cache
from itertools import product
from urllib.parse import quote_from_bytes

from crawler.model.decoding import decode

_NOT_ESCAPED = bytes(byte for byte in range(0x21, 0x7F) if byte not in b"\"#<>'")
# The first bytes of two-byte characters. Browsers read some more than these, but never write them.
_LEAD_BYTES = {
    "big5": range(0xA1, 0xFF),
    "euc-jp": range(0x8E, 0xFF),
    "euc-kr": range(0x81, 0xFF),
    "gbk": range(0x81, 0xFF),
    "shift_jis": [*range(0x81, 0xED), *range(0xFA, 0xFD)],
}
# The Encoding Standard replaces these characters, although Python's codecs could write them.
_REPLACEMENTS = {
    "gb18030": {0xE5E5: "%26%2358853%3B"},
    "iso-2022-jp": dict.fromkeys(b"\x0e\x0f\x1b", "\ufffd"),
}


def encode_query(query: str, encoding: str) -> str:
    """The query, percent-escaped. A character that the encoding lacks is sent as "&#number;"."""
    if encoding in ("gb18030", "iso-2022-jp"):
        # One has four-byte characters and the other has escape sequences, so neither fits a table.
        allowed = query.translate(_REPLACEMENTS[encoding])
        text = "".join(char if char.encode(encoding, "ignore") else _reference(char) for char in allowed)
        return quote_from_bytes(text.encode(encoding), _NOT_ESCAPED)
    if query.isascii() or encoding.startswith("utf-") or encoding == "replacement":
        # These queries are sent as UTF-8, which the URL parser escapes by itself.
        return query
    table = _encoding_table(encoding)
    encoded = b"".join(table.get(char) or _reference(char).encode() for char in query)
    return quote_from_bytes(encoded, _NOT_ESCAPED)


def _reference(char: str) -> str:
    return f"%26%23{ord(char)}%3B"


@cache
def _encoding_table(encoding: str) -> dict[str, bytes]:
    """Each character's bytes, found by running the decoder over every sequence.

    Python's own codecs lack some characters that pages use, and write others with different bytes.
    """
    single_bytes = product(range(256))
    pairs = product(_LEAD_BYTES.get(encoding, ()), range(0x40, 0xFF))
    table: dict[str, bytes] = {}
    for sequence in map(bytes, (*single_bytes, *pairs)):
        char, _ = decode(sequence, f"text/plain; charset={encoding}")
        # Where two sequences mean one character, the standard takes the first, except for six in Big5.
        if char not in table or (encoding == "big5" and char in "═╞╡╪十卅"):
            table[char] = sequence
    table.pop("\ufffd", None)
    if encoding in ("shift_jis", "euc-jp"):
        table |= {"¥": b"\\", "‾": b"~", "−": table["－"]}
    return table
