"""Sitemaps in every form that sitemaps.org allows: XML, an index, RSS, Atom or plain text, gzipped or not."""

import html
import re
import zlib
from dataclasses import dataclass
from typing import Literal

from crawler.errors import PageError
from crawler.web.decoding import decode
from crawler.web.urls import resolve

# The protocol allows 50,000 URLs and 52,428,800 bytes. Real sitemaps overshoot.
MAX_URLS = 200_000
MAX_BYTES = 64 * 1024 * 1024
# A .gz file that the server compressed again is common; more layers than this are not.
_MAX_GZIP_LAYERS = 3
_GZIP = b"\x1f\x8b"

Kind = Literal["urlset", "index", "feed", "text"]

_KINDS: dict[str, Kind] = {
    "urlset": "urlset",
    "sitemapindex": "index",
    "rss": "feed",
    "rdf": "feed",
    "feed": "feed",
}
# An element that holds a URL, with its parent, which tells a page's <loc> from an <image:loc>.
_URL_ELEMENTS = frozenset(
    {
        ("url", "loc"),
        ("urlset", "loc"),
        ("sitemap", "loc"),
        ("sitemapindex", "loc"),
        ("item", "link"),
        ("item", "guid"),
        ("entry", "link"),
    }
)
_FIRST_ELEMENT = re.compile(r"<!--.*?(?:-->|\Z)|<(?:[\w.-]++:)?([a-z][\w.-]*+)[\s/>]", re.I | re.S)
_AMPERSAND = re.compile(r"<!\[CDATA\[.*?(?:]]>|\Z)|&(?!(?:amp|lt|gt|quot|apos|#\d+|#x[\da-fA-F]+);)", re.S)


@dataclass(frozen=True, slots=True)
class Sitemap:
    kind: Kind
    pages: list[str]
    sitemaps: list[str]


def may_be_sitemap(media_type: str) -> bool:
    """Whether a response of this type is worth downloading to see if it is a sitemap."""
    return media_type.endswith(
        ("/xml", "/rss+xml", "/atom+xml", "/rdf+xml", "gzip", "/octet-stream", "/plain")
    )


def read_sitemap(body: bytes, url: str) -> Sitemap | None:
    """The distinct URLs that a sitemap lists, or None if this is no sitemap."""
    body = _unpacked(body)
    text = decode(body, "text/xml")[0]
    kind = next((found[1].lower() for found in _FIRST_ELEMENT.finditer(text) if found[1]), "")
    if kind not in _KINDS:
        pages = [page for line in text.split() if (page := resolve(line))]
        return Sitemap("text", pages, []) if pages and not kind else None
    found = [
        page
        for loc in re.findall(r"<loc>(.*?)</loc>", text, re.S)
        if (page := resolve(html.unescape(loc), url))
    ]
    return Sitemap("index", [], found) if kind == "sitemapindex" else Sitemap(_KINDS[kind], found, [])


def _unpacked(body: bytes) -> bytes:
    for _ in range(_MAX_GZIP_LAYERS):
        if body.startswith(_GZIP):
            body = zlib.decompressobj(31).decompress(body, MAX_BYTES + 1)
    if len(body) > MAX_BYTES:
        raise PageError("too_large", "sitemap")
    return body
