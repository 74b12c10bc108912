"""XHTML, rewritten as the HTML that means the same, so that one parser and one guard serve both.

Only the syntax is rewritten, one tag at a time. So a page that is not well-formed keeps all of its content,
where an XML parser would stop at the first mistake.
"""

import html
import re

from crawler.errors import PageError
from crawler.http.media import XHTML_NAMESPACE, is_xml
from crawler.parsing.tag_scan import ATTRIBUTES
from crawler.parsing.xml.repair import split_prolog
from crawler.reasons import Reason

_VOID = frozenset(
    "area base basefont bgsound br col embed frame hr img input keygen link meta param source "  # noqa: SIM905
    "track wbr".split()
)
_ATTRIBUTES = ATTRIBUTES.decode()
# A section that lacks its end must not run on to the end of the next one.
_CDATA = r"<!\[CDATA\[(?P<cdata>(?:[^<\]]++|<(?!!\[CDATA\[)|](?!]>))*+)]]>"
_COMMENT_TO_ANY_END = r"(?P<comment><!(?=--).*?(?:--!?>|\Z))"
_INSTRUCTION = r"(?P<instruction><\?(?:[^?<]++|\?(?!>)|<(?!\?))*+\?>)"
_TAG = rf"<(?P<slash>/?)(?P<name>[A-Za-z_][^\s/>]*+)(?P<attributes>{_ATTRIBUTES})>?"
# HTML would take an unclosed CDATA section for a comment, and the "&copy" of "?a=1&copy=2" for an entity.
_TEXT_TO_ESCAPE = r"<!\[CDATA\[|&(?=\w++=)"
_TOKEN = re.compile("|".join((_CDATA, _COMMENT_TO_ANY_END, _INSTRUCTION, _TAG, _TEXT_TO_ESCAPE)), re.DOTALL)
# The HTML parser takes all that follows one of these start tags for text, up to the end tag.
_TEXT_UP_TO_END_TAG = {
    name: re.compile(
        rf"(?P<text>(?:[^<]++|{_CDATA}|<(?!/(?:[\w.-]++:)?{name}[\s>]))*+)</[^>]*+>", re.IGNORECASE
    )
    for name in ("script", "style", "title", "textarea", "iframe")
}
_ESCAPE = re.compile(rf"{_CDATA}|&#?\w++;")
_COMMENT = re.compile(r"<!--(?:[^-]++|-(?!-))*+-->")
_SELF_CLOSING = re.compile(r"""(?<![^\s"'])/\Z""")
_HTML_PREFIX = re.compile(
    r"""xmlns:([\w.-]++)\s*+=\s*+["']http://www\.w3\.org/(?:1999/xhtml|2000/svg|1998/Math/MathML)["']"""
)
_ROOT = re.compile(rf"<(?:(?P<prefix>[\w.-]++):)?(?P<name>[\w.-]++)(?P<attributes>{_ATTRIBUTES})")


def is_xhtml(media_type: str, text: str) -> bool:
    """Whether a browser shows this XML as a page. It goes by the root's namespace, under any XML type."""
    if media_type == "application/xhtml+xml":
        return True
    if not is_xml(media_type) or not (root := _ROOT.match(split_prolog(text)[1])):
        return False
    declaration = f"xmlns:{re.escape(root['prefix'])}" if root["prefix"] else "xmlns"
    return bool(re.search(rf"""\s{declaration}\s*=\s*["']{XHTML_NAMESPACE}["']""", root["attributes"]))


def has_html_root(text: str) -> bool:
    root = _ROOT.match(split_prolog(text)[1])
    return root is not None and root["name"].lower() == "html"


def as_html(source: str) -> str:
    """Raises PageError if a mistake would hide the rest of the page."""
    prolog, text = split_prolog(source)
    if "<!ENTITY" in prolog:
        # Only libxml2 expands entities, within its limits. lxml is slow to import, and seldom needed.
        from crawler.parsing.xml.document import well_formed

        text = well_formed(source)
    prefixes = set(_HTML_PREFIX.findall(text))
    parts, position, open_svgs = ["<!DOCTYPE html>"], 0, 0
    # A name is removed once its end tag has been searched for in vain, so that the search is not repeated.
    closable = dict(_TEXT_UP_TO_END_TAG)
    while token := _TOKEN.search(text, position):
        parts.append(text[position : token.start()])
        position = token.end()
        if not token["name"]:
            parts.append(_other_than_tag(token))
            continue
        if position == len(text) and token.end("attributes") == position and "<" in token["attributes"]:
            raise PageError(Reason.BAD_XML, "an unclosed quotation mark hides the rest of the page")
        prefix, _, local_name = token["name"].rpartition(":")
        name, attributes = (local_name if prefix in prefixes else token["name"]).lower(), token["attributes"]
        if token["slash"]:
            # HTML would take </br> for another <br>.
            parts.append("" if name in _VOID else f"</{name}>")
            open_svgs -= name == "svg" and open_svgs > 0
            continue
        parts.append(f"<{name}{attributes}>")
        if attributes.endswith("/") and _SELF_CLOSING.search(attributes):
            parts[-1] = f"<{name}{attributes[:-1]}>" + ("" if name in _VOID else f"</{name}>")
        elif name in _TEXT_UP_TO_END_TAG:
            if name in closable and (content := closable[name].match(text, position)):
                parts.append(_element_text(name, content["text"], in_svg=open_svgs > 0))
                position = content.end()
            else:
                # An element that is never closed is left empty, or it would hide the rest of the page.
                closable.pop(name, None)
            parts.append(f"</{name}>")
        else:
            open_svgs += name == "svg"
    return "".join(parts) + text[position:]


def _other_than_tag(token: re.Match[str]) -> str:
    if comment := token["comment"]:
        if not comment.endswith(("-->", "--!>")):
            raise PageError(Reason.BAD_XML, "a comment is never closed, which hides the rest of the page")
        return comment
    if token["instruction"]:
        return ""
    return html.escape(token[0] if token["cdata"] is None else token["cdata"], quote=False)


def _element_text(name: str, written: str, *, in_svg: bool) -> str:
    """The content of an element in which HTML sees no tags, written so that HTML reads the same text."""
    is_code = name in ("script", "style")
    text = _ESCAPE.sub(
        lambda found: html.unescape(found[0]) if found["cdata"] is None else found["cdata"],
        written if is_code or "<![CDATA[" in written else _COMMENT.sub("", written),
    )
    if in_svg or not is_code:
        # HTML drops a line break at the start of a <textarea>, and XML keeps it.
        return ("\n" if name == "textarea" else "") + html.escape(text, quote=False)
    # Entities mean nothing in a script or a style, so what would move its end gets a backslash escape.
    text = re.sub(rf"(?i)<(?=/{name})", r"<\\", text)
    return re.sub(r"(?i)<(?=script)", r"\\u003c", text) if "<!--" in text else text
