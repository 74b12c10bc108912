"""The one place where bytes become text, for pages and for users' files alike."""

from w3lib.encoding import html_to_unicode

# How far into a document its XML declaration is looked for.
_DECLARATION_BYTES = 4096
# w3lib gives the names of Python's codecs. Browsers and `page.encoding` use the Encoding Standard's.
_STANDARD_NAMES = {
    "big5hkscs": "big5",
    "cp866": "ibm866",
    "cp874": "windows-874",
    "cp932": "shift_jis",
    "cp949": "euc-kr",
    "euc_jp": "euc-jp",
    "iso2022_jp": "iso-2022-jp",
    "mac-cyrillic": "x-mac-cyrillic",
    "mac-roman": "macintosh",
    "utf-16-be": "utf-16be",
    "utf-16-le": "utf-16le",
    **{f"cp125{number}": f"windows-125{number}" for number in range(9)},
    **{f"iso8859-{number}": f"iso-8859-{number}" for number in range(2, 17)},
}


def decode(data: bytes, content_type: str | None = None) -> tuple[str, str]:
    """The text as a browser reads it, and the name of its encoding. Bad bytes become U+FFFD.

    A byte order mark decides first, then `content_type`, then a declaration in the markup. With none
    of those, the encoding is guessed from the bytes.
    """
    # w3lib 2.6 panics in Rust if there is nothing after a "<meta".
    padding = " " if data[-5:].lower() == b"<meta" else ""
    codec, text = html_to_unicode(content_type, data + padding.encode())
    return text.removesuffix(padding), _STANDARD_NAMES.get(codec, codec)


def decode_xml(data: bytes, content_type: str | None = None) -> tuple[str, str]:
    """Like `decode`, but the XML declaration also counts after a blank line or a warning from PHP."""
    start = data.find(b"<?xml ", 0, _DECLARATION_BYTES)
    if start > 0 and b"encoding" in data[start : data.find(b">", start)]:
        content_type = f"text/xml; charset={decode(data[start:], content_type)[1]}"
    return decode(data, content_type)
