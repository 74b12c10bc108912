"""Sitemaps in every form that sitemaps.org allows: XML, an index, RSS, Atom or plain text, gzipped or not.

The XML is scanned with regular expressions instead of parsed, because many real sitemaps are not
well-formed. lxml's recovery silently drops the URLs after a stray end tag, or after 2,000 entries that lack
theirs. A scanner also expands no entities and holds no tree, which bounds its memory.
"""

import gzip
import html
import io
import re
import zlib
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from html.entities import html5
from itertools import islice
from typing import Literal

from crawler.errors import PageError
from crawler.model.decoding import decode_xml
from crawler.model.urls import host_of, path_of, resolve
from crawler.reasons import Reason

# The protocol allows 50,000 URLs and 52,428,800 bytes. Real sitemaps exceed both, so ours are higher.
MAX_URLS = 200_000
MAX_BYTES = 64 * 1024 * 1024
_MAX_TAGS = 5_000_000
# A .gz file that the server compressed again is common; more layers than this are not.
_MAX_GZIP_LAYERS = 3
_CUT_SHORT = "the sitemap is cut short"

SitemapKind = Literal["urlset", "index", "feed", "text"]

_KIND_OF_ROOT: dict[str, SitemapKind] = {
    "urlset": "urlset",
    "sitemapindex": "index",
    "rss": "feed",
    "rdf": "feed",
    "feed": "feed",
}
# The elements that each stand for one URL.
_ENTRIES = ("url", "sitemap", "item", "entry")
# These may hold a <loc> or a <link> that is not the entry's own, so their content is skipped.
_SKIPPED_ELEMENTS = ("image", "video", "source", "content")

_COMMENT = r"<!--.*?(?:-->|\Z)"
_CDATA = r"<!\[CDATA\[.*?(?:]]>|\Z)"
# The attributes of a tag. A value in quotes may hold ">".
_TAG_ATTRIBUTES = r"""(?:[^<>"']++|"[^<"]*+"|'[^<']*+'|["'])*+"""
_ENTITY = r"""<!ENTITY[^<>"']*+(?:"[^"]*+|'[^']*+)"""
# Finds the root element, stepping over comments, entities, and the <br> and <b> of a PHP warning.
_ROOT = re.compile(
    rf"{_COMMENT}|{_ENTITY}|<(?!br?[\s/>])"
    rf"(?P<prefix>[\w.-]++:)?(?P<name>[a-z][\w.-]*+)(?=[\s/>])(?P<attributes>{_TAG_ATTRIBUTES})",
    re.IGNORECASE | re.DOTALL,
)
_ATTRIBUTE = re.compile(r"""\s([\w:.-]++)\s*+=\s*+(?:"([^"]*+)"|'([^']*+)')""")
_ESCAPED = re.compile(
    rf"{_COMMENT}|{_CDATA}|&(?:[a-zA-Z\d]{{2,32}}|#\d{{1,8}}|#x[\da-fA-F]{{1,8}});", re.DOTALL
)
_SITEMAP_PATH = re.compile(r"sitemap(?:s?/)?[^/]*\.xml(?:\.gz)?$", re.IGNORECASE)
_LINE = re.compile(r"\S[^\r\n]*")


@dataclass(frozen=True, slots=True)
class Sitemap:
    kind: SitemapKind
    pages: list[str]
    sitemaps: list[str]
    # Why some of its entries could not be read, if so.
    damage: str | None = None


def may_be_sitemap(media_type: str) -> bool:
    """Whether a response of this type is worth downloading to see if it is a sitemap."""
    return "gzip" in media_type or media_type.endswith(
        ("/xml", "/rss+xml", "/atom+xml", "/rdf+xml", "/x-gunzip", "/octet-stream", "/plain")
    )


def read_sitemap(body: bytes, url: str) -> Sitemap | None:
    """The distinct URLs that a sitemap lists, or None if this is not a sitemap."""
    body, is_archive_whole = _unpacked(body)
    text = decode_xml(body)[0]
    root = next((found for found in _ROOT.finditer(text, 0, 100_000) if found["name"]), None)
    if root is None or root["name"].lower() not in _KIND_OF_ROOT:
        return _read_text_sitemap(text, is_whole=is_archive_whole)
    if text.count("<") > _MAX_TAGS:
        raise PageError(Reason.TOO_LARGE, f"the sitemap has more than {_MAX_TAGS:,} tags")
    base = resolve(_attributes(root["attributes"]).get("xml:base", ""), url) or url
    entities = set(re.findall(r"<!ENTITY\s+([\w.-]+)", text[: root.start()]))
    pages: dict[str, None] = {}
    sitemaps: dict[str, None] = {}
    damage = None if _is_whole(text, root) else _CUT_SHORT
    for count, (entry, href, own_base) in enumerate(_entries(text, root), 1):
        _check_count(count)
        # Entities are never expanded, so a URL that uses one would come out wrong.
        if entities and entities.intersection(re.findall(r"&([\w.-]+);", href)):
            damage = "some of the sitemap's URLs use entities of its own, which are not expanded"
            continue
        if found := resolve(
            _repair_missing_scheme(href, url), (own_base and resolve(own_base, base)) or base
        ):
            is_sitemap = entry == "sitemap" or (entry == "url" and _is_named_like_a_sitemap(found))
            (sitemaps if is_sitemap else pages)[found] = None
    return Sitemap(_KIND_OF_ROOT[root["name"].lower()], list(pages), list(sitemaps), damage)


def _is_whole(text: str, root: re.Match[str]) -> bool:
    """Whether the root element has its end tag, and no open comment or CDATA section hides that."""
    if root["attributes"].endswith("/"):
        return True
    end_tag = rf"(?P<end></(?:[\w.-]++:)?{root['name']}\s*+>)"
    found = re.compile(rf"{_COMMENT}|{_CDATA}|{end_tag}", re.IGNORECASE | re.DOTALL).finditer(
        text, root.end()
    )
    return any(one["end"] for one in found)


def _is_named_like_a_sitemap(url: str) -> bool:
    """Some indexes are written as a <urlset>. An entry like "/post-sitemap.xml" is plainly no page."""
    return ".xml" in url and bool(_SITEMAP_PATH.search(path_of(url).partition("?")[0][-200:]))


def _unpacked(body: bytes) -> tuple[bytes, bool]:
    """The body without its layers of gzip, and whether they were whole."""
    is_whole = True
    for _ in range(_MAX_GZIP_LAYERS):
        if len(body) <= MAX_BYTES and body.startswith(b"\x1f\x8b"):
            body, is_whole = _gunzip(body)
    if len(body) > MAX_BYTES:
        raise PageError(
            Reason.TOO_LARGE, f"the sitemap is over {MAX_BYTES >> 20} MiB; the protocol allows 50"
        )
    return body, is_whole


def _gunzip(body: bytes) -> tuple[bytes, bool]:
    # The downloader's decompression is not used, since it would make every command import requests.
    unpacked = io.BytesIO()
    # If the archive is cut short or has junk after it, what was unpacked so far is still good.
    try:
        with suppress(gzip.BadGzipFile), gzip.GzipFile(fileobj=io.BytesIO(body)) as archive:
            while unpacked.tell() <= MAX_BYTES and (chunk := archive.read1(1 << 16)):
                unpacked.write(chunk)
    except (EOFError, zlib.error):
        return unpacked.getvalue(), False
    return unpacked.getvalue(), True


def _check_count(count: int) -> None:
    if count > MAX_URLS:
        raise PageError(
            Reason.TOO_LARGE, f"the sitemap lists over {MAX_URLS:,} URLs; the protocol allows 50,000"
        )


def _read_text_sitemap(text: str, *, is_whole: bool) -> Sitemap | None:
    """A text sitemap has one URL a line. Text in which most of the first lines are not URLs is not one."""
    first = [line[0] for line in islice(_LINE.finditer(text), 100) if not line[0].startswith("#")]
    urls = [line for line in first if _is_absolute(line) and resolve(line)]
    if not urls or len(urls) * 2 < len(first) or first[0].startswith("<"):
        return None
    pages: dict[str, None] = {}
    for count, line in enumerate(_LINE.finditer(text), 1):
        _check_count(count)
        is_cut = not is_whole and line.end() == len(text)
        if not is_cut and _is_absolute(line[0]) and (found := resolve(line[0])):
            pages[found] = None
    return Sitemap("text", list(pages), [], None if is_whole else _CUT_SHORT)


def _is_absolute(href: str) -> bool:
    return href[:8].lower().startswith(("http://", "https://"))


def _repair_missing_scheme(href: str, url: str) -> str:
    """Read "example.com/page" as a URL on the sitemap's own host, and not as a relative path."""
    if _is_absolute(href):
        return href
    return f"//{href}" if re.split("[:/]", href, maxsplit=1)[0] == host_of(url) else href


def _entries(text: str, root: re.Match[str]) -> Iterator[tuple[str, str, str]]:
    """The name of each entry, its URL as written, and any xml:base of its own."""
    kind = _KIND_OF_ROOT[root["name"].lower()]
    # A <loc> outside any entry is taken to be of the kind that the root element should hold.
    default_entry = {"urlset": "url", "index": "sitemap"}.get(kind, "")
    entry, skipping, link, permalink, base = default_entry, "", "", "", ""
    for is_end, name, attributes, content in _tags(text, root):
        if name in _ENTRIES and (kind == "feed") == (name in ("item", "entry")):
            if link or permalink:
                yield entry, link or permalink, base
            entry, skipping, link, permalink = default_entry if is_end else name, "", "", ""
            base = _attributes(attributes).get("xml:base", "") if attributes else ""
        elif is_end or skipping:
            skipping = "" if is_end and name == skipping else skipping
        elif name in _SKIPPED_ELEMENTS:
            skipping = "" if attributes.endswith("/") else name
        elif kind != "feed":
            if name == "loc" and (href := _unescaped(content)):
                yield entry, href, base
        elif entry and name == "link":
            given = _attributes(attributes)
            if given.get("rel", "alternate") == "alternate":
                link = link or given.get("href") or _unescaped(content)
        # An RSS item without a <link> may give its URL as its <guid>.
        elif entry and name == "guid" and _attributes(attributes).get("ispermalink") != "false":
            permalink = href if _is_absolute(href := _unescaped(content)) else ""
    if link or permalink:
        yield entry, link or permalink, base


def _tags(text: str, root: re.Match[str]) -> Iterator[tuple[bool, str, str, str]]:
    """For each tag that matters: whether it is an end tag, its name, its attributes and the text after it.

    Tags in other namespaces, such as <image:loc>, belong to extensions and are left out.
    """
    names = "|".join((*_ENTRIES, *_SKIPPED_ELEMENTS, "loc", "link", "guid"))
    pattern = re.compile(
        rf"<(?:{_COMMENT[1:]}|{_CDATA[1:]}|(/?)(?:{_own_prefixes(root)})?((?i:{names}))(?=[\s/>])"
        rf"({_TAG_ATTRIBUTES})>((?:[^<]++|{_CDATA}|{_COMMENT})*+))",
        re.DOTALL,
    )
    for tag in pattern.finditer(text, root.end()):
        slash, name, attributes, content = tag.groups()
        if name:
            # Text that runs to the end of the file was cut off.
            has_text = tag.end() < len(text) and not attributes.endswith("/")
            yield bool(slash), name.lower(), attributes, content if has_text else ""


def _own_prefixes(root: re.Match[str]) -> str:
    """A pattern for the root's prefix, and for a few others that name the same namespace."""
    prefix, declared = root["prefix"] or "", _attributes(root["attributes"])
    namespace = declared.get(f"xmlns:{prefix[:-1].lower()}" if prefix else "xmlns")
    same = [
        f"{name.removeprefix('xmlns:')}:"
        for name, value in declared.items()
        if name.startswith("xmlns:") and value == namespace
    ]
    return f"(?i:{'|'.join(map(re.escape, [prefix, *same[:5]]))})"


def _attributes(text: str) -> dict[str, str]:
    return {name.lower(): _unescaped(double or single) for name, double, single in _ATTRIBUTE.findall(text)}


def _unescaped(content: str) -> str:
    return _ESCAPED.sub(_unescape_one, content).strip()


def _unescape_one(escaped: re.Match[str]) -> str:
    if escaped[0].startswith("&"):
        # html.unescape would find "&copy" in "&copying;".
        return html.unescape(escaped[0]) if escaped[0][1] == "#" else html5.get(escaped[0][1:], escaped[0])
    return "" if escaped[0].startswith("<!--") else escaped[0].removeprefix("<![CDATA[").removesuffix("]]>")
