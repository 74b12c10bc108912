"""Reading XML, such as a feed. Damage that cannot be mended fails the page, since a guess would lose text."""

import re
from typing import Any, NoReturn

from lxml import etree
from selectolax.lexbor import LexborDocumentOptions

from crawler.errors import PageError
from crawler.parsing.tree import Tree
from crawler.parsing.xml.repair import repaired, split_prolog
from crawler.reasons import Reason

# Copying takes time that grows with the square of the number of attributes, or of declared namespaces.
_MAX_ATTRIBUTES = 1000
# This is added as a last comment. If it is not in the tree, the parser stopped early.
_END_MARK = "the end of the text"
_XML_NAMESPACE = "http://www.w3.org/XML/1998/namespace"


def parse_xml(text: str) -> Any:
    """The root as an lxml element. Raises PageError if the text is too damaged to read for certain."""
    prolog, rest = split_prolog(text)
    if not rest and not prolog.strip():
        return etree.Element("empty")
    # Recovery lets harmless errors pass, such as an undeclared prefix. The others are looked for below.
    # huge_tree allows long texts and 2,048 levels, but in old versions of libxml2 it frees entities too.
    parser = etree.XMLParser(
        encoding="utf-8",
        recover=True,
        resolve_entities="internal",
        no_network=True,
        huge_tree="<!ENTITY" not in prolog,
    )
    source = repaired(prolog, rest)
    root = etree.fromstring(f"{source}<!--{_END_MARK}-->".encode(errors="replace"), parser)
    for error in parser.error_log.filter_from_errors():
        if error.type_name == "ERR_RESOURCE_LIMIT":
            # The rest of the message is advice for programmers of libxml2.
            raise PageError(Reason.MARKUP_TOO_COMPLEX, f"XML: {error.message.partition(',')[0]}")
        is_harmful = error.domain_name == "PARSER" or error.level_name == "FATAL"
        if is_harmful and error.type_name != "ERR_DOCUMENT_END":
            _refuse(f"line {error.line}: {error.message.strip()}")
    if root is None:
        _refuse("it has no element")
    # libxml2 stops at anything after the root element, and does not always say so.
    if not any(sibling.text == _END_MARK for sibling in root.itersiblings()):
        _check_ending(root, source)
    return root


def _check_ending(root: Any, source: str) -> None:
    """What a host adds after the root, such as a script, is ignored. More of the document must not be."""
    name = _written_name(root)
    end = re.search(rf"</{re.escape(name)}\s*>", source)
    own_names = {_written_name(element) for element in root.iter(etree.Element)}
    if end is None or own_names.intersection(re.findall(r"</?([\w.:-]+)", source[end.end() :])):
        _refuse(f"it goes on after the end of <{name}>")


def _refuse(why: str) -> NoReturn:
    raise PageError(Reason.BAD_XML, f"the XML is not well-formed ({why:.200})")


def well_formed(text: str) -> str:
    """The root element written out again, mended and with the document's own entities expanded."""
    return str(etree.tostring(parse_xml(text), encoding="unicode"))


def selector_tree(text: str, max_nesting: int) -> Tree:
    """A copy for CSS selectors. The HTML parser would empty each <link>, and misread CDATA and <title>."""
    tree = Tree("", options=LexborDocumentOptions.WO_EVENTS)
    assert tree.body
    open_nodes = [tree.body]
    for event, element in etree.iterwalk(parse_xml(text), ("start", "end", "comment", "pi")):
        if event == "start":
            if len(open_nodes) > max_nesting:
                why = f"the XML nests more than {max_nesting:,} elements deep; raise --max-nesting"
                raise PageError(Reason.MARKUP_TOO_COMPLEX, why)
            node = tree.create_node(_written_name(element))
            for name, value in _written_attributes(element).items():
                node.attrs[name] = value
            open_nodes[-1].insert_child(node, move=True)
            open_nodes.append(node)
        elif event == "end":
            open_nodes.pop()
        if content := element.text if event == "start" else element.tail:
            open_nodes[-1].insert_child(content)
    return tree


def _written_name(element: Any) -> str:
    name: str = element.tag.rpartition("}")[2]
    return f"{element.prefix}:{name}" if element.prefix else name


def _written_attributes(element: Any) -> dict[str, str]:
    if len(element.attrib) > _MAX_ATTRIBUTES:
        raise PageError(Reason.MARKUP_TOO_COMPLEX, f"an XML element has over {_MAX_ATTRIBUTES:,} attributes")
    attributes = {}
    for name, value in element.items():
        if name.startswith("{"):
            namespace, _, name = name[1:].rpartition("}")
            name = f"{_prefix_of(namespace, element)}:{name}"
        attributes[name] = value
    return attributes


def _prefix_of(namespace: str, element: Any) -> str:
    if namespace == _XML_NAMESPACE:
        return "xml"
    declared: dict[str | None, str] = element.nsmap
    if len(declared) > _MAX_ATTRIBUTES:
        raise PageError(Reason.MARKUP_TOO_COMPLEX, f"an XML element has over {_MAX_ATTRIBUTES:,} namespaces")
    return next(prefix for prefix, uri in declared.items() if prefix and uri == namespace)
