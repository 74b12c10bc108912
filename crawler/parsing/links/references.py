"""Every URL that a page or a style sheet refers to. The same functions list them and rewrite them."""

import re
from collections.abc import Callable, Iterable, Iterator
from typing import Literal

from selectolax.lexbor import LexborHTMLParser, LexborNode

from crawler.errors import PageError
from crawler.model.decoding import decode
from crawler.model.download import Response
from crawler.options import DEFAULTS
from crawler.parsing.html.markup_guard import parse_html
from crawler.parsing.links.anchors import link_target
from crawler.parsing.links.css_urls import CssUrl, property_of, replace_css_urls

# An "asset" is loaded to show the page. A "link" is one that a reader can follow. A "hint" is neither,
# such as a form's action or a canonical URL. A "mask" is an asset that a browser loads only from the page's
# own origin or with its server's consent, and so never from disk.
Kind = Literal["asset", "mask", "link", "hint"]
# Takes a URL as it is written, and returns what is to stand in its place.
Visit = Callable[[str, Kind], str]

_ASSET_ATTRIBUTES = {
    **dict.fromkeys(("img", "source"), ("src", "srcset", "data-src", "data-srcset")),
    **dict.fromkeys(("script", "audio", "track", "embed", "input"), ("src",)),
    **dict.fromkeys(("body", "table", "td", "th"), ("background",)),
    **dict.fromkeys(("image", "use"), ("href", "xlink:href")),
    "video": ("src", "poster"),
    "object": ("data",),
}
_LINK_ATTRIBUTES = {"a": ("href", "xlink:href"), "area": ("href",), "iframe": ("src",), "frame": ("src",)}
_ASSET_RELATIONS = {
    "stylesheet",
    "icon",
    "apple-touch-icon",
    "mask-icon",
    "manifest",
    "preload",
    "modulepreload",
}
_SELECTOR = (
    "img, source, script[src], audio, track, embed, input[type=image i], [background], image, use, video,"
    " object, a, area, iframe, frame, link[href], form[action], meta[http-equiv], style, [style]"
)
# One image of a srcset: its URL, which may have commas inside it, and then its descriptors.
_SRCSET_IMAGE = re.compile(r"([\s,]*+)(\S*[^\s,])(,++|[^,]*+)")
# A custom property, such as --icon, may be used as a mask elsewhere.
_MASK_PROPERTY = re.compile(r"(?:-webkit-)?mask(?:-.+)?|shape-outside|clip-path|filter|--.+")
# Each level parses the text of the levels inside it again.
_MAX_SRCDOC_DEPTH = 3
_CSS_CHARSET = re.compile(rb'@charset "([\w-]{1,40})";')


def visit_html(tree: LexborHTMLParser, visit: Visit, depth: int = 0) -> None:
    """The tree is changed only where `visit` returns another URL."""
    for node in find_shown(tree, _SELECTOR):
        tag, attributes = node.tag or "", node.attributes
        for name, kind in _url_attributes(tag, attributes):
            if (written := attributes.get(name) or "").strip():
                is_srcset = name.endswith("srcset")
                _set(
                    node,
                    name,
                    written,
                    _visit_srcset(written, visit) if is_srcset else _visit_url(written, kind, visit),
                )
        if style := attributes.get("style"):
            _set(node, "style", style, visit_css(style, visit))
        if tag == "iframe" and (markup := attributes.get("srcdoc")) and depth < _MAX_SRCDOC_DEPTH:
            _set(node, "srcdoc", markup, _visit_srcdoc(markup, visit, depth + 1))
        if tag == "meta" and (target := link_target(node)):
            content = attributes["content"] or ""
            _set(node, "content", content, visit(target, "link").join(content.rsplit(target, 1)))
        text = node.first_child if tag == "style" else None
        if text and (css := text.text_content) and (changed := visit_css(css, visit)) != css:
            text.replace_with(changed)


def _visit_srcdoc(markup: str, visit: Visit, depth: int) -> str:
    """The links in a frame's own markup start from the base of the page around it, unless it has another."""
    try:
        tree = parse_html(markup, DEFAULTS.max_nesting)
    except PageError:
        return markup
    if tree.css_first("base[href]"):
        return markup
    before = tree.html
    visit_html(tree, visit, depth)
    return markup if tree.html == before else tree.html or ""


def find_shown(tree: LexborHTMLParser, css: str) -> Iterator[LexborNode]:
    """Each element that matches, once, in the document and in the shadow roots that its markup declares."""
    roots: list[LexborHTMLParser | LexborNode] = [tree]
    while roots:
        root = roots.pop()
        yield from {node.mem_id: node for node in root.css(css)}.values()
        for template in root.css("template[shadowrootmode]"):
            roots += template.template_fragments()[:1]


def _url_attributes(tag: str, attributes: dict[str, str | None]) -> Iterable[tuple[str, Kind]]:
    if tag == "link":
        is_asset = not _ASSET_RELATIONS.isdisjoint((attributes.get("rel") or "").lower().split())
        return [("href", "asset"), ("imagesrcset", "asset")] if is_asset else [("href", "hint")]
    if tag == "form":
        return [("action", "hint")]
    if tag in _LINK_ATTRIBUTES:
        return [(name, "link") for name in _LINK_ATTRIBUTES[tag]]
    return [(name, "asset") for name in _ASSET_ATTRIBUTES.get(tag, ())]


def _set(node: LexborNode, name: str, old: str, new: str) -> None:
    if new != old:
        node.attrs[name] = new


def _visit_url(written: str, kind: Kind, visit: Visit) -> str:
    # An asset such as url(#gradient) is a part of the document itself.
    return written if kind in ("asset", "mask") and written.strip()[:1] in ("#", "") else visit(written, kind)


def _visit_srcset(srcset: str, visit: Visit) -> str:
    return _SRCSET_IMAGE.sub(lambda image: image[1] + visit(image[2], "asset") + image[3], srcset)


def css_text(response: Response) -> str:
    """A style sheet's text. Its @charset rule counts unless the header names an encoding."""
    content_type, rule = response.headers.get("content-type", ""), _CSS_CHARSET.match(response.body)
    if rule and "charset" not in content_type.lower():
        content_type = f"text/css; charset={rule[1].decode()}"
    return decode(response.body[rule.end() if rule else 0 :], content_type)[0]


def visit_css(css: str, visit: Visit, *, visits_fragments: bool = False) -> str:
    """Visit each url(), @import and image-set(). The text comes back as it was unless one of them changes."""

    def visit_one(url: CssUrl) -> str:
        kind: Kind = "mask" if _MASK_PROPERTY.fullmatch(property_of(css, url)) else "asset"
        return visit(url.href, kind) if visits_fragments else _visit_url(url.href, kind, visit)

    return replace_css_urls(css, visit_one)
