"""What kind of thing a response is: its Content-Type, or its first bytes (the MIME Sniffing Standard)."""

import re

import webencodings

_TOKEN = r"[\w!#$%&'*+.^`|~-]+"
_ESSENCE = re.compile(rf"[ \t]*({_TOKEN}/{_TOKEN})(?:[ \t;]|$)", re.ASCII)
_VALUES = re.compile(r'(?:"(?:[^"\\]|\\.)*+"?|[^,"])++')
_CHARSET = re.compile(r"""[;,\s]charset\s*=\s*["']?\s*([^\s"';,]+)|"[^"]*\"""", re.IGNORECASE)
_UNKNOWN = frozenset({"unknown/unknown", "application/unknown", "*/*"})

# The standard's list, and the other tags that pages without a type are seen to start with.
_HTML = re.compile(
    rb"<(?:!doctype\s+html|html|head|script|iframe|h[1-6]|div|font|table|a|style|title|b|body|br|p"
    rb"|meta|link|base|frameset|center|span|ul|img|form|main|nav|header|section|article)[\s/>]|<!--",
    re.IGNORECASE,
)
_XML_ROOT = re.compile(rb"(?:<!--.*?-->\s*)*+<(?:\?xml|urlset|sitemapindex|rss|feed)\b", re.DOTALL)
_XHTML = re.compile(rb"<(?:!doctype\s+)?html[\s>]", re.IGNORECASE)
_BINARY = re.compile(rb"[\x00-\x08\x0b\x0e-\x1a\x1c-\x1f]")
_SIGNATURES = {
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


def media_type(content_type: str | None, start: bytes) -> str:
    """The type in lower case, without parameters. `start` is read only if the header names none."""
    return _declared(content_type) or _sniffed(start[:1445])


def needs_sniffing(content_type: str | None) -> bool:
    return _declared(content_type) is None


def is_html(media_type: str) -> bool:
    return media_type in ("text/html", "application/xhtml+xml")


def charsets(content_type: str | None) -> list[str]:
    """The charset labels in the header, which has several when a server sent it twice."""
    return [label for label in _CHARSET.findall(f";{content_type or ''}") if label]


def _declared(content_type: str | None) -> str | None:
    # Repeated headers arrive joined by commas, and the Fetch Standard takes the last valid one.
    for value in reversed(_VALUES.findall(content_type or "")):
        if (essence := _ESSENCE.match(value)) and (name := essence[1].lower()) not in _UNKNOWN:
            return name
    return None


def _sniffed(start: bytes) -> str:
    for signature, name in _SIGNATURES.items():
        if start.startswith(signature):
            return name
    if start.startswith((b"\xef\xbb\xbf", b"\xff\xfe", b"\xfe\xff")):
        start = webencodings.decode(start, "utf-8")[0].encode()
    text = start.lstrip()
    if _XML_ROOT.match(text):
        return "text/html" if _XHTML.search(text) else "text/xml"
    if _HTML.match(text):
        return "text/html"
    return "application/octet-stream" if _BINARY.search(start) else "text/plain"
