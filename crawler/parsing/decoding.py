"""From a response's bytes to its text, in the HTML Standard's order: BOM, header, markup, detection."""

import re
from collections.abc import Iterator

from crawler.http.media import charsets, is_html, media_type
from crawler.model.charsets import decode_as, encoding_named
from crawler.parsing.detection import detect
from crawler.parsing.nesting import ATTRIBUTES

_BOMS = {b"\xef\xbb\xbf": "utf-8", b"\xff\xfe": "utf-16le", b"\xfe\xff": "utf-16be"}

# Browsers look ahead this far, but start again when their parser meets a later declaration.
_PRESCAN = 1024
_META_WITHIN = 1024 * 1024
_ATTRIBUTES = re.compile(rb"""([^\s/>][^\s/>=]*+)(?:\s*+=\s*+("[^"]*+"?|'[^']*+'?|[^\s>]*+))?""")
_MARKUP = re.compile(
    rb"<!(?=--).*?(?:-->|\Z)|<(?P<name>/?[a-z][^\s/>]*+)(?P<attributes>%b)(?P<closed>>)?|<[!/?][^>]*+"
    % ATTRIBUTES,
    re.DOTALL,
)
_CHARSET_IN_CONTENT = re.compile(rb"""charset\s*=\s*(?:"([^"]*)"|'([^']*)'|([^\s;"'][^\s;]*))?""")
_XML_DECLARATION = re.compile(rb"""\s*<\?xml[^>]*?encoding\s*=\s*["']([^"'>]*)["']""")
# Markup that was just read as ASCII cannot be in UTF-16.
_MEANT_IN_MARKUP = {"utf-16le": "utf-8", "utf-16be": "utf-8", "x-user-defined": "windows-1252"}


def decode(body: bytes, content_type: str | None) -> tuple[str, str]:
    """The text and the WHATWG name of its encoding, in lower case. Bad bytes become U+FFFD."""
    for bom, name in _BOMS.items():
        if body.startswith(bom):
            return decode_as(body[len(bom) :], name), name
    encoding = next(filter(None, _declarations(body, content_type)), None) or detect(body)
    return decode_as(body, encoding), encoding


def _declarations(body: bytes, content_type: str | None) -> Iterator[str | None]:
    """What each source says, strongest first; None where it is silent or names no known encoding."""
    yield from map(encoding_named, reversed(charsets(content_type)))
    kind = media_type(content_type, body) if content_type else "text/html"
    if kind.endswith("xml"):
        yield _xml_encoding(body)
    if is_html(kind):
        yield _meta_encoding(body[:_PRESCAN]) or _meta_encoding(body[:_META_WITHIN])
        yield _xml_encoding(body)
    if kind.endswith(("xml", "json")):
        yield detect(body, plain="utf-8")


def _xml_encoding(body: bytes) -> str | None:
    declaration = _XML_DECLARATION.match(body[:1024])
    return _named_in_markup(declaration[1]) if declaration else None


def _meta_encoding(start: bytes) -> str | None:
    """The standard's prescan, which steps over comments and the attributes of other tags."""
    start = start.lower()
    last_meta = start.rfind(b"<meta", 0, start.rfind(b"charset") + 1)
    position = script_end = 0
    while (tag := _MARKUP.search(start, position)) and tag.start() <= last_meta:
        position = tag.end()
        if _PRESCAN < position <= script_end or tag.start() < script_end < position:
            # Only the look-ahead takes the text of a script for markup.
            position = script_end
        elif tag["name"] in (b"script", b"style", b"textarea") and position > script_end:
            script_end = start.find(b"</" + tag["name"], position)
            script_end = script_end if script_end >= 0 else len(start)
        elif tag["name"] == b"meta" and tag["closed"] and (encoding := _declared_by(tag["attributes"])):
            return encoding
    return None


def _declared_by(meta: bytes) -> str | None:
    # Reversed, since the first of two attributes with one name counts.
    attributes = {
        name: value[1:-1] if value.startswith((b'"', b"'")) else value
        for name, value in reversed(_ATTRIBUTES.findall(meta))
    }
    if b"charset" in attributes:
        return _named_in_markup(attributes[b"charset"])
    found = _CHARSET_IN_CONTENT.search(attributes.get(b"content", b""))
    if found and attributes.get(b"http-equiv") == b"content-type":
        return _named_in_markup(b"".join(found.groups(b"")))
    return None


def _named_in_markup(label: bytes) -> str | None:
    name = encoding_named(label.decode("latin-1"))
    return _MEANT_IN_MARKUP.get(name, name) if name else None
