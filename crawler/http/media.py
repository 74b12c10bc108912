"""A response's media type, from its Content-Type or else its first bytes (the MIME Sniffing Standard)."""

import re
from functools import lru_cache

from crawler.http.headers import TOKEN
from crawler.model.decoding import decode

# How much of a body the standard looks at.
SNIFF_BYTES = 1445
XHTML_NAMESPACE = "http://www.w3.org/1999/xhtml"

_TYPE_AND_SUBTYPE = re.compile(rf"[ \t]*({TOKEN}/{TOKEN})(?:[ \t;]|$)")
_COMMA_SEPARATED = re.compile(r'(?:"(?:[^"\\]|\\.)*+"?|[^,"])++')
_UNKNOWN_TYPES = frozenset({"unknown/unknown", "application/unknown", "*/*"})

# The standard's list of tags, plus others that real pages without a type start with.
_HTML = re.compile(
    rb"<(?:!doctype\s+html|html|head|script|iframe|h[1-6]|div|font|table|a|style|title|b|body|br|p"
    rb"|meta|link|base|frameset|center|span|ul|img|form|main|nav|header|section|article)[\s/>]|<!--",
    re.IGNORECASE,
)
_XML_ROOT = re.compile(rb"(?:<!--.*?-->\s*)*+<(?:\?xml|urlset|sitemapindex|rss|feed)\b", re.DOTALL)
_XHTML = re.compile(rb"<(?:!doctype\s+)?html[\s>]", re.IGNORECASE)
_BINARY = re.compile(rb"[\x00-\x08\x0b\x0e-\x1a\x1c-\x1f]")
_MAGIC_NUMBERS = {
    b"%PDF-": "application/pdf",
    b"%!PS-Adobe-": "application/postscript",
    b"GIF87a": "image/gif",
    b"GIF89a": "image/gif",
    b"\x89PNG\r\n\x1a\n": "image/png",
    b"\xff\xd8\xff": "image/jpeg",
    b"\x1f\x8b\x08": "application/x-gzip",
    b"PK\x03\x04": "application/zip",
    b"ID3": "audio/mpeg",
    b"OggS\x00": "application/ogg",
}


def media_type(content_type: str | None, body: bytes) -> str:
    """Return the type in lower case, without parameters. `body` is read only if the header names none."""
    return _declared(content_type) or _sniffed(body[:SNIFF_BYTES])


def needs_sniffing(content_type: str | None) -> bool:
    return _declared(content_type) is None


def is_html(media_type: str) -> bool:
    return media_type in ("text/html", "application/xhtml+xml")


def is_xml(media_type: str) -> bool:
    return media_type.endswith(("/xml", "+xml"))


def looks_binary(data: bytes) -> bool:
    return _BINARY.search(data) is not None


@lru_cache(maxsize=64)
def _declared(content_type: str | None) -> str | None:
    # Repeated headers arrive joined by commas, and the Fetch Standard takes the last valid one.
    for value in reversed(_COMMA_SEPARATED.findall(content_type or "")):
        if (match := _TYPE_AND_SUBTYPE.match(value)) and (name := match[1].lower()) not in _UNKNOWN_TYPES:
            return name
    return None


def _sniffed(start: bytes) -> str:
    for magic, name in _MAGIC_NUMBERS.items():
        if start.startswith(magic):
            return name
    if start.startswith((b"\xef\xbb\xbf", b"\xff\xfe", b"\xfe\xff")):
        start = decode(start)[0].encode()
    text = start.lstrip()
    if _XML_ROOT.match(text):
        if not _XHTML.search(text):
            return "text/xml"
        return "application/xhtml+xml" if XHTML_NAMESPACE.encode() in text else "text/html"
    if _HTML.match(text):
        return "text/html"
    return "application/octet-stream" if looks_binary(start) else "text/plain"
