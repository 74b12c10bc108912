"""Copying icons from SVG sprites into a page, because a browser refuses a <use> of another file on disk."""

import re
from collections.abc import Iterator
from hashlib import blake2b
from html import escape
from typing import Any

from lxml import etree

from crawler.parsing.links.references import Kind, Visit, visit_css
from crawler.parsing.xml.document import parse_xml

# A sprite that is loaded by <use> runs no script, so only the elements that draw are copied into a page.
_DRAWING_ELEMENT = re.compile(
    "a|circle|clipPath|defs|ellipse|fe[A-Z][A-Za-z]+|filter|g|image|line|linearGradient|marker|mask|path"
    "|pattern|polygon|polyline|radialGradient|rect|stop|svg|switch|symbol|text|textPath|tspan|use"
    "|animateMotion|animateTransform|mpath|animate|set"
)
_PLAIN_ATTRIBUTE = re.compile(r"(?!on)[a-z][a-z0-9-]*", re.IGNORECASE | re.ASCII)
_SELECTOR_OR_DECLARATION = re.compile(r"[^{};]+\{?")
_CSS_COMMENT = re.compile(r"/\*.*?(?:\*/|\Z)", re.DOTALL)
# An at-rule, or a step of an animation.
_NOT_A_SELECTOR = re.compile(r"\s*(?:[@\d]|\.\d|(?:from|to)\b)")
_ID_OR_CLASS = re.compile(r"[#.](?=[-\w])")
# Under "display: none", a browser would not draw the gradients and masks in it.
_HIDDEN = "position:absolute;width:0;height:0;overflow:hidden"


class Sprite:
    """One SVG file. Raises PageError if it is not XML."""

    def __init__(self, url: str, text: str) -> None:
        self.url = url
        # Each id and class gets a prefix, since the page and its other sprites may have the same ones.
        self._prefix = f"sprite-{blake2b(url.encode(), digest_size=4).hexdigest()}-"
        root = parse_xml(text)
        etree.strip_tags(root, etree.Comment, etree.ProcessingInstruction)
        elements = list(root.iter(etree.Element))
        # A <use> without a fragment shows the whole file.
        self._by_id = {one.get("id"): one for one in reversed(elements) if one.get("id")} | {"": root}
        self._css = "\n".join("".join(one.itertext()) for one in elements if _name_of(one.tag) == "style")

    def has(self, id: str) -> bool:
        return id in self._by_id

    def id_in_page(self, id: str) -> str:
        return self._prefix + (self._by_id[id].get("id", "") if id in self._by_id else id)

    def markup(self, ids: list[str], visit: Visit) -> str:
        """A hidden <svg> with these elements and all that they use. `visit` is given their other URLs."""
        wanted, waiting = dict.fromkeys(ids), list(ids)

        def new_href(href: str, kind: Kind) -> str:
            if not href.strip().startswith("#"):
                return visit(href, kind)
            id = href.strip()[1:]
            if self.has(id) and id not in wanted:
                wanted[id] = None
                waiting.append(id)
            return f"#{self.id_in_page(id)}"

        style = self._style(new_href)
        copies: dict[Any, str] = {}
        while waiting:
            element = self._by_id[waiting.pop()]
            if not any(one in copies for one in (element, *element.iterancestors())):
                copies[element] = "".join(self._copy(element, new_href))
        outermost = (
            copy for one, copy in copies.items() if not any(outer in copies for outer in one.iterancestors())
        )
        return f'<svg aria-hidden="true" style="{_HIDDEN}">{style}<defs>{"".join(outermost)}</defs></svg>'

    def _style(self, new_href: Visit) -> str:
        """The sprite's own rules, limited to its elements so that they do not restyle the page."""
        if not self._css.strip():
            return ""

        css = visit_css(_CSS_COMMENT.sub("", self._css), new_href, visits_fragments=True)
        css = _SELECTOR_OR_DECLARATION.sub(lambda part: self._with_own_selectors(part[0]), css)
        return f"<style>{escape(css, quote=False)}</style>"

    def _with_own_selectors(self, part: str) -> str:
        if not part.endswith("{") or _NOT_A_SELECTOR.match(part):
            return part
        selectors = _ID_OR_CLASS.sub(rf"\g<0>{self._prefix}", part.removesuffix("{")).split(",")
        return ",".join(f"{one.rstrip()}:where([data-{self._prefix}part])" for one in selectors) + "{"

    def _copy(self, top: Any, new_href: Visit) -> Iterator[str]:
        walk = etree.iterwalk(top, ("start", "end"))
        for event, element in walk:
            name = _name_of(element.tag)
            is_copied = _DRAWING_ELEMENT.fullmatch(name) and not _animates_a_link(element)
            if event == "end":
                yield f"</{name}>" if is_copied else ""
                yield "" if element is top else escape(element.tail or "")
            elif is_copied:
                pairs = self._attributes(element, new_href).items()
                attributes = "".join(f' {key}="{escape(value)}"' for key, value in pairs)
                yield f"<{name}{attributes}>{escape(element.text or '')}"
            else:
                walk.skip_subtree()

    def _attributes(self, element: Any, new_href: Visit) -> dict[str, str]:
        attributes = {}
        for written, value in element.items():
            name = _name_of(written)
            if name == "href" and _name_of(element.tag) != "a":
                attributes[name] = new_href(value, "asset")
            elif name == written != "href" and _PLAIN_ATTRIBUTE.fullmatch(name):
                attributes[name] = visit_css(value, new_href, visits_fragments=True)
        if "id" in attributes or element.getparent() is None:
            attributes["id"] = self._prefix + element.get("id", "")
        if "class" in attributes:
            attributes["class"] = " ".join(self._prefix + name for name in attributes["class"].split())
        if self._css:
            attributes[f"data-{self._prefix}part"] = ""
        return attributes


def _name_of(tag: object) -> str:
    """An element's or an attribute's name without its namespace."""
    return re.split("[}:]", str(tag))[-1]


def _animates_a_link(element: Any) -> bool:
    """An animation could give a link a javascript: URL."""
    return "href" in element.get("attributeName", "")
