"""What a response really holds, when its server has labelled it with a default type.

Browsers ignore the label of an image, a font or a script, and on old pages that of a style sheet. So a script
that serves such files without setting a type works, and nobody notices that it calls them text/html.
"""

import re

from crawler.http.media import SNIFF_BYTES, looks_binary, media_type

DEFAULT_TYPES = frozenset({"text/html", "text/plain", "application/octet-stream"})

# These add to the signatures that `media_type` knows.
_SIGNATURES = {
    "image/webp": re.compile(rb"RIFF....WEBP", re.DOTALL),
    "image/avif": re.compile(rb"....ftypavi[fs]", re.DOTALL),
    "image/bmp": re.compile(rb"BM....\0\0\0\0", re.DOTALL),
    "image/x-icon": re.compile(rb"\0\0\x01\0"),
    "video/mp4": re.compile(rb"\0...ftyp", re.DOTALL),
    "video/webm": re.compile(rb"\x1a\x45\xdf\xa3"),
    "font/woff": re.compile(rb"wOFF"),
    "font/woff2": re.compile(rb"wOF2"),
    "font/ttf": re.compile(rb"\0\x01\0\0"),
    "font/otf": re.compile(rb"OTTO\0"),
}
_TEXT_TYPES = ("text/html", "text/plain", "text/xml", "application/xhtml+xml")
_BOM = rb"(?:\xef\xbb\xbf)?"
# The other byte order marks are those of UTF-16, which only pages use.
_STARTS_WITH_TAG = re.compile(rb"%b\s*<|\xff\xfe|\xfe\xff" % _BOM)
# A page may also have some text before its first tags, such as a warning from PHP.
_FIRST_TAGS = re.compile(rb"<(?:!doctype|html|head|body|title)[\s>]", re.IGNORECASE)
# After any comments, a style sheet starts with an at-rule, or with a selector and its first declaration.
_CSS = re.compile(
    rb"%b(?:\s+|/\*.*?\*/)*+(?:@(?:charset|import|font-face|media|layer|supports|keyframes)\b"
    rb"|[-\w\s.#*:,>+~]++\{\s*[-\w]+\s*:)" % _BOM,
    re.DOTALL,
)


def binary_type(label: str, body: bytes) -> str:
    """The type that the body's signature names, if the label says HTML. Otherwise the label."""
    if label != "text/html":
        return label
    start = body[:SNIFF_BYTES]
    sniffed = media_type(None, start)
    if sniffed not in (*_TEXT_TYPES, "application/octet-stream"):
        return sniffed if looks_binary(start) or sniffed == "application/pdf" else label
    return next((name for name, signature in _SIGNATURES.items() if signature.match(start)), label)


def asset_type(label: str, url: str, body: bytes) -> str:
    """The type of something that a page loads. It is text/html only if the body is markup."""
    if label not in DEFAULT_TYPES:
        return label
    if (found := binary_type(label, body)) != label:
        return found
    start = body[:SNIFF_BYTES]
    if _STARTS_WITH_TAG.match(start):
        return label
    if looks_binary(start):
        return "application/octet-stream"
    is_script = url.partition("?")[0].lower().endswith(".js")
    if has_css_name(url) or (not is_script and _CSS.match(body)):
        return "text/css"
    is_page = not is_script and _FIRST_TAGS.search(start)
    return "text/plain" if label == "text/html" and not is_page else label


def has_css_name(url: str) -> bool:
    return url.partition("?")[0].lower().endswith(".css")
