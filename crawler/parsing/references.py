"""Every URL that a page or a style sheet refers to. The same functions list them and rewrite them."""

import re
from collections.abc import Callable, Iterable
from typing import Any, Literal

from selectolax.lexbor import LexborHTMLParser, LexborNode

from crawler.model.decoding import decode
from crawler.model.download import Response
from crawler.parsing.links import link_target

# An "asset" is loaded to show the page. A "link" is one that a reader can follow. A "hint" is neither,
# such as a form's action or a canonical URL.
Kind = Literal["asset", "link", "hint"]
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
_CSS_CHARSET = re.compile(rb'@charset "([\w-]{1,40})";')


def visit_html(tree: LexborHTMLParser, visit: Visit) -> None:
    """The tree is changed only where `visit` returns another URL."""
    for node in {node.mem_id: node for node in tree.css(_SELECTOR)}.values():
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
        if tag == "meta" and (target := link_target(node)):
            content = attributes["content"] or ""
            _set(node, "content", content, visit(target, "link").join(content.rsplit(target, 1)))
        text = node.first_child if tag == "style" else None
        if text and (css := text.text_content) and (changed := visit_css(css, visit)) != css:
            text.replace_with(changed)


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
    return written if kind == "asset" and written.strip()[:1] in ("#", "") else visit(written, kind)


def _visit_srcset(srcset: str, visit: Visit) -> str:
    return _SRCSET_IMAGE.sub(lambda image: image[1] + visit(image[2], "asset") + image[3], srcset)


def css_text(response: Response) -> str:
    """A style sheet's text. Its @charset rule counts unless the header names an encoding."""
    content_type, rule = response.headers.get("content-type", ""), _CSS_CHARSET.match(response.body)
    if rule and "charset" not in content_type.lower():
        content_type = f"text/css; charset={rule[1].decode()}"
    return decode(response.body[rule.end() if rule else 0 :], content_type)[0]


def visit_css(css: str, visit: Visit) -> str:
    """Visit each url(), @import and image-set(). The text comes back as it was unless one of them changes."""
    if not re.search(r"url\(|@import|image-set\(", css, re.IGNORECASE):
        return css
    # Imported here to save start-up time, since most crawls read no CSS.
    import tinycss2
    from tinycss2.serializer import serialize_string_value

    tokens, has_changed = tinycss2.parse_component_value_list(css), False
    # Blocks can nest deeper than Python can recurse. Each entry says whether the strings in it are URLs.
    stack: list[tuple[list[Any], bool]] = [(tokens, False)]
    while stack:
        (block, strings_are_urls), at_rule = stack.pop(), ""
        for token in block:
            is_url = token.type == "url" or (
                token.type == "string" and (strings_are_urls or at_rule == "import")
            )
            if at_rule == "namespace" and token.type in ("url", "function"):
                pass
            elif is_url and (changed := _visit_url(token.value, "asset", visit)) != token.value:
                quoted, has_changed = f'"{serialize_string_value(changed)}"', True
                token.representation = f"url({quoted})" if token.type == "url" else quoted
            elif token.type == "function":
                stack.append(
                    (token.arguments, token.lower_name == "url" or token.lower_name.endswith("image-set"))
                )
            elif token.type.endswith("block"):
                stack.append((token.content, False))
            if token.type == "at-keyword" or token == ";" or token.type == "{} block":
                at_rule = token.lower_value if token.type == "at-keyword" else ""
    try:
        return str(tinycss2.serialize(tokens)) if has_changed else css
    except (RecursionError, TypeError):
        # The style sheet nests too deeply, or is too broken, to be written again.
        return css
