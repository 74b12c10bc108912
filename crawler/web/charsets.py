"""The encodings of the WHATWG Encoding Standard, on top of Python's codecs."""

from urllib.parse import quote_from_bytes

import webencodings

_QUERY_SAFE = bytes(byte for byte in range(0x21, 0x7F) if byte not in b"\"#<>'")


def encoding_named(label: str) -> str | None:
    encoding = webencodings.lookup(label) if label.isascii() else None
    return encoding.name if encoding else None


def decode_as(body: bytes, encoding: str) -> str:
    return str(
        webencodings.lookup("gb18030" if encoding == "gbk" else encoding).codec_info.decode(body, "replace")[
            0
        ]
    )


def encode_query(query: str, encoding: str) -> str:
    return quote_from_bytes(webencodings.encode(query, encoding, "xmlcharrefreplace"), _QUERY_SAFE)
