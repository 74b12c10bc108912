"""Which form each field belongs to.

A browser gives a field to the form whose start tag was read last and whose end tag has not come yet,
wherever broken markup has put the two in the tree. The HTML Standard calls this the "form element pointer".
Lexbor does not report it, so the source is parsed again with a number on each form and field.
"""

import re
from collections.abc import Iterator
from itertools import takewhile

from selectolax.lexbor import LexborDocumentOptions, LexborHTMLParser, LexborNode

from crawler.parsing.html.nodes import ancestors, attribute, find_all
from crawler.parsing.tag_scan import ATTRIBUTES
from crawler.parsing.tree import Tree

_FIELD_TAGS = ("button", "input", "select", "textarea")
_FORMS_AND_FIELDS = ", ".join(("form", *_FIELD_TAGS))
_NUMBER = "crawlery-number"
# The content of these is text, even if it looks like tags.
_RAW_TEXT_TAGS = b"script style textarea title xmp iframe noembed noframes"
_ENDS_OF_RAW_TEXT = {tag: re.compile(rb"</%b[\s/>]" % tag, re.IGNORECASE) for tag in _RAW_TEXT_TAGS.split()}
_COMMENT_OR_TAG = re.compile(
    rb"<!--(?:-?>|.*?(?:--!?>|\Z))|<(?:[!?]|/[^a-z])[^>]*|<(?P<slash>/?)(?P<name>[a-z][^\s/>]*+)%b>?"
    % ATTRIBUTES,
    re.IGNORECASE | re.DOTALL,
)


class FormOwners:
    def __init__(self, document: LexborNode) -> None:
        self._document = document
        self._by_id: dict[str | None, LexborNode] | None = None
        nodes = find_all(document, _FORMS_AND_FIELDS)
        self._fields = [node for node in nodes if node.tag != "form"]
        tree = document.parser
        assert isinstance(tree, Tree)
        # A spider may submit one form thousands of times, so the source is read only for the first.
        if tree.form_positions is None:
            tree.form_positions = _form_positions(tree.raw_html)
        # The positions do not apply if a spider has changed the tree, or if that was not made from HTML.
        positions = tree.form_positions if len(tree.form_positions) == len(nodes) else [None] * len(nodes)
        self._open_forms = {
            node.mem_id: nodes[position]
            for node, position in zip(nodes, positions, strict=True)
            if position is not None
        }

    def form_of(self, node: LexborNode) -> LexborNode | None:
        if (id := attribute(node, "form")) is not None:
            named = self._element_with_id(id)
            return named if named and named.tag == "form" else None
        return self._open_forms.get(node.mem_id) or next(
            (outer for outer in ancestors(node) if outer.tag == "form"), None
        )

    def fields_of(self, form: LexborNode) -> list[LexborNode]:
        """In the order of the document."""
        owned = [
            node for node in self._fields if (owner := self.form_of(node)) and owner.mem_id == form.mem_id
        ]
        return owned or _fields_in_rest_of_table(form)

    def _element_with_id(self, id: str) -> LexborNode | None:
        """The first, if there are several."""
        if self._by_id is None:
            self._by_id = {node.id: node for node in reversed(find_all(self._document, "[id]")) if node.id}
        return self._by_id.get(id)


def _form_positions(source: bytes) -> list[int | None]:
    """For each form and field in the tree's order, the position in that order of the form that was open."""
    tags = list(_form_tags(source))
    pieces, copied_to = [], 0
    for number, tag in enumerate(tags):
        if not tag["slash"]:
            pieces += [source[copied_to : tag.end("name")], f' {_NUMBER}="{number}"'.encode()]
            copied_to = tag.end("name")
    numbered = LexborHTMLParser(
        b"".join([*pieces, source[copied_to:]]), options=LexborDocumentOptions.WO_EVENTS
    )
    nodes = {node.mem_id: node for node in numbered.css(_FORMS_AND_FIELDS)}.values()
    by_number = {node.attrs.get(_NUMBER): position for position, node in enumerate(nodes)}

    form_positions: list[int | None] = [None] * len(nodes)
    open_form = None
    for number, tag in enumerate(tags):
        if tag["slash"]:
            open_form = None
        # A tag that the parser has ignored, such as that of a form within a form, has no node.
        elif (position := by_number.get(str(number))) is not None:
            if tag["name"].lower() == b"form":
                open_form = position
            form_positions[position] = open_form
    return form_positions


def _form_tags(source: bytes) -> Iterator[re.Match[bytes]]:
    """The start tags of forms and fields, and the end tags of forms. Those in a template have no effect."""
    position = templates = 0
    while tag := _COMMENT_OR_TAG.search(source, position):
        name, is_end, position = (tag["name"] or b"").lower(), bool(tag["slash"]), tag.end()
        if name == b"template":
            templates = max(0, templates - 1) if is_end else templates + 1
        elif not templates and (name == b"form" or (not is_end and name.decode("latin-1") in _FIELD_TAGS)):
            yield tag
        # In SVG these tags may close themselves, and then no end tag comes.
        may_be_empty = name in (b"title", b"style") and tag[0].endswith(b"/>")
        if name in _ENDS_OF_RAW_TEXT and not is_end and not may_be_empty:
            end = _ENDS_OF_RAW_TEXT[name].search(source, position)
            position = end.start() if end else len(source)


def _fields_in_rest_of_table(form: LexborNode) -> list[LexborNode]:
    """In a page that was saved from a browser, <table><form><tr> has become an empty form before the rows."""
    table = next((outer for outer in ancestors(form) if outer.tag == "table"), None)
    if not (table and form.parent and form.parent.tag in ("table", "tbody", "thead", "tfoot", "tr")):
        return []
    nodes = find_all(table, _FORMS_AND_FIELDS)
    start = [node.mem_id for node in nodes].index(form.mem_id) + 1
    fields = takewhile(lambda node: node.tag != "form", nodes[start:])
    return [field for field in fields if "form" not in field.attrs]
