"""XPath through lxml, because Lexbor, the HTML parser behind selectolax, has none."""

from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any, Self

from lxml import etree
from selectolax.lexbor import LexborHTMLParser, LexborNode

from crawler.errors import UsageError
from crawler.parsing.html.nodes import collapse_whitespace, text_of
from crawler.parsing.xml.document import parse_xml
from crawler.parsing.xml.repair import NOT_XML_CHARACTER

_NAMESPACES = {"re": "http://exslt.org/regular-expressions"}


@dataclass(frozen=True)
class XPathTree:
    """An lxml tree. For HTML it is a copy of Lexbor's tree, so that XPath and CSS see the same elements."""

    root: Any
    # From the id of a Lexbor node to its lxml copy, and back. Both are empty for XML.
    copies: dict[int, Any] = field(default_factory=dict)
    originals: dict[Any, LexborNode] = field(default_factory=dict)

    @classmethod
    def of_html(cls, tree: LexborHTMLParser) -> Self:
        assert tree.root is not None
        # Elements made by the HTML parser accept names that XML forbids, such as "o:p".
        copy = cls(etree.HTMLParser().makeelement("html"))
        stack = [(tree.root, copy.root)]
        while stack:
            node, element = stack.pop()
            copy.copies[node.mem_id], copy.originals[element] = element, node
            for name, value in node.attributes.items():
                with suppress(ValueError):
                    element.set(name, NOT_XML_CHARACTER.sub(" ", value or ""))
            stack += _copy_children(node, element)
        return copy

    @classmethod
    def of_xml(cls, text: str) -> Self:
        root = parse_xml(text)
        # Namespaces are removed, so that //item and //loc match without a prefix.
        for element in root.iter(etree.Element):
            with suppress(ValueError):
                element.tag = element.tag.rpartition("}")[2].rpartition(":")[2]
        return cls(root)

    def evaluate(self, expression: str, context: LexborNode | None) -> list[str]:
        if context is not None and not self.copies:
            raise UsageError("on an XML page, call xpath() on the page, not on one of its elements")
        start = self.root if context is None else self.copies[context.mem_id]
        try:
            result = start.xpath(expression, namespaces=_NAMESPACES)
        except etree.XPathError as error:
            raise UsageError(f'"{expression}" is not an XPath 1.0 expression ({error})') from None
        if isinstance(result, bool):
            return [str(result).lower()]
        if isinstance(result, float):
            return [str(int(result) if result.is_integer() else result)]
        if isinstance(result, str):
            return [collapse_whitespace(result)]
        return [self._text(one) for one in result if not _is_indentation(one)]

    def _text(self, found: Any) -> str:
        if not etree.iselement(found):
            return collapse_whitespace(str(found))
        if found in self.originals:
            return text_of(self.originals[found])
        return collapse_whitespace(
            found.xpath("string()") if isinstance(found.tag, str) else found.text or ""
        )


def _is_indentation(found: Any) -> bool:
    return isinstance(found, str) and not found.strip() and not getattr(found, "is_attribute", False)


def _copy_children(node: LexborNode, element: Any) -> list[tuple[LexborNode, Any]]:
    children: list[tuple[LexborNode, Any]] = []
    texts: list[list[str]] = [[]]
    for child in node.iter(include_text=True):
        if child.is_text_node:
            texts[-1].append(child.text_content or "")
        elif child.is_element_node:
            try:
                children.append((child, etree.SubElement(element, child.tag)))
            except ValueError:
                children.append((child, etree.SubElement(element, "unknown")))
            texts.append([])
    element.text, *tails = (NOT_XML_CHARACTER.sub(" ", "".join(parts)) or None for parts in texts)
    for (_, copy), tail in zip(children, tails, strict=True):
        copy.tail = tail
    return children
