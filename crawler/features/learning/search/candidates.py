"""Every way in which a field could give a value on one page."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from typing import Any, TypeVar

from selectolax.lexbor import LexborNode

from crawler.features.learning.search import labels
from crawler.features.learning.search.names import name_words
from crawler.features.learning.search.scope import Scope
from crawler.features.learning.search.selectors import STRUCTURED_DATA, Selectors
from crawler.features.learning.search.values import equal, is_url, listed, similarity
from crawler.parsing.content import json_ld
from crawler.spiders.spec.fields import Field

T = TypeVar("T")
# An element that holds a value, a field without a selector that reads it there, and that field's cost.
Holder = tuple[LexborNode, Field, float]

# A value that has been reworded is at least this similar to what it was.
MIN_SIMILARITY = 0.6
# These add to the cost of a field's selector; see selectors.py.
_ATTRIBUTE_COST, _OWN_TEXT_COST = 2.5, 2.0
_WHOLE_ROW_COST = 9.0
_FROM_TEXT = ("text", "number", "price", "date", "boolean")
_MAX_ENTRIES_LOCATED, _MAX_NUMBER_TEXT, _MAX_TIMES = 5, 60, 20


@dataclass(frozen=True)
class Wanted:
    # The field's type, and whether it is a list. When mending, this is the old field.
    template: Field
    # The words of the field's name and of its old selector.
    hints: frozenset[str]
    # Whether the values are old ones, which the page may since have reworded.
    may_differ: bool = False
    name: str = ""

    def matches(self, found: object, value: object) -> bool:
        return similarity(found, value) >= MIN_SIMILARITY if self.may_differ else equal(found, value)


def candidates(scope: Scope, value: object, wanted: Wanted) -> dict[Field, float]:
    """The fields that may give the value, each with its cost."""
    found: dict[Field, float] = {}
    entries = evenly_sampled(listed(value), _MAX_ENTRIES_LOCATED)
    for field, cost in _from_json_ld(scope, entries, wanted):
        found[field] = cost
    selectors = Selectors(scope, wanted.hints, wanted.template.is_list)
    for entry in entries:
        for node, field, extra_cost in _without_repeats(scope, holders(scope, entry, wanted)):
            is_row = node.mem_id == scope.node.mem_id
            # If the row has other parts too, another row may have another number or text in them.
            whole_row = [(None, _WHOLE_ROW_COST if len(node.css("*")) > 1 and field.type != "url" else 1.0)]
            for css, cost in whole_row if is_row else selectors.of(node):
                if placed := _with_selector(field, css):
                    found[placed] = min(cost + extra_cost, found.get(placed, float("inf")))
        if wanted.template.type in _FROM_TEXT and not wanted.template.is_list:
            found |= _after_labels(scope, entry, wanted)
    return found


def _without_repeats(scope: Scope, found: Iterable[Holder]) -> Iterator[Holder]:
    """A long list may have the value in each of its rows, of which the first says all."""
    first_rows: dict[int, int] = {}
    for holder in found:
        row = next(filter(scope.is_one_of_many, (holder[0], *scope.ancestors(holder[0]))), None)
        if not (row and row.parent) or first_rows.setdefault(row.parent.mem_id, row.mem_id) == row.mem_id:
            yield holder


def _after_labels(scope: Scope, value: object, wanted: Wanted) -> dict[Field, float]:
    """A value that has no element of its own may still follow a label."""
    return {
        replace(form, xpath=xpath, regex=re.compile(pattern) if pattern else None): cost
        for node in scope.text_holders(value, may_differ=False)
        for xpath, pattern, cost in labels.paths(node, value, wanted.hints)
        for form in _field_variants(wanted)
    }


def is_on_page(scope: Scope, value: object, template: Field) -> bool:
    wanted = Wanted(template, frozenset())
    return any(_from_json_ld(scope, [value], wanted)) or any(holders(scope, value, wanted))


def evenly_sampled(values: list[T], count: int) -> list[T]:
    """At most this many, evenly spaced."""
    return values if len(values) <= count else [values[i * len(values) // count] for i in range(count)]


def holders(scope: Scope, value: Any, wanted: Wanted) -> Iterator[Holder]:
    forms = _field_variants(wanted)
    for node, name in scope.attribute_holders(value) if forms[0].type in (*_FROM_TEXT, "url") else ():
        is_plain_link = name in ("href", "src") and forms[0].type == "url"
        for field in (replace(form, attr=None if is_plain_link else name) for form in forms):
            if equal(scope.read_node(node, field), value):
                yield node, field, 0 if is_plain_link or name in ("content", "datetime") else _ATTRIBUTE_COST
                break
    if forms[0].type == "url":
        return
    text = re.sub(r"<[^>]*>|\]\([^)]*\)", " ", value) if forms[0].type in ("html", "markdown") else value
    found = scope.text_holders(text, may_differ=wanted.may_differ)
    if forms[0].type == "date":
        # However a date is written, it has its year.
        found = scope.select("time")[:_MAX_TIMES] + scope.text_holders(value[:4], may_differ=False) + found
    for node in found:
        yield from ((node, field, cost) for field, cost in _readings(scope, node, value, wanted))


def _field_variants(wanted: Wanted) -> list[Field]:
    """The template without its selector: as it is, without its pattern, and with the other decimal mark."""
    bare = replace(wanted.template, css=None, xpath=None, json_ld=None, attr=None)
    forms = [bare, replace(bare, regex=None)] if bare.regex else [bare]
    if bare.type in ("number", "price"):
        forms += [replace(form, decimal=mark) for mark in ".," if mark != bare.decimal for form in forms]
    return forms


def _readings(scope: Scope, node: LexborNode, value: Any, wanted: Wanted) -> Iterator[tuple[Field, float]]:
    forms, text = _field_variants(wanted), scope.text_of(node)
    if forms[0].type == "markdown":
        if wanted.matches(Scope(scope.page, node).element.markdown(), value):
            yield forms[0], 0
        return
    is_numeric = forms[0].type in ("number", "date")
    for form in forms if not is_numeric or forms[0].regex or len(text) <= _MAX_NUMBER_TEXT else ():
        if wanted.matches(found := scope.read_node(node, form), value):
            # A number that stands alone is likelier to be the field than one within a sentence.
            yield form, len(re.findall(r"[^\W\d]{4,}", text)) if is_numeric and not form.regex else 0
            if equal(found, value):
                break
    if forms[0].type == "html":
        return
    has_children = any(child.is_element_node for child in node.iter())
    for form in (replace(form, xpath="text()") for form in forms if has_children):
        if equal(Scope(scope.page, node).read(replace(form, is_list=False)), value):
            yield form, _OWN_TEXT_COST
            break
    for pattern, cost, has_label in labels.patterns(node, text, value):
        # An old value within any sentence is no sign that the field is there.
        for form in forms if has_label or not wanted.may_differ else ():
            if equal(scope.read_node(node, field := replace(form, regex=re.compile(pattern))), value):
                yield field, cost
                break


def _with_selector(field: Field, css: str | None) -> Field | None:
    """The field with a selector. An element's own text needs XPath, which is written only for simple ones."""
    if not field.xpath:
        return replace(field, css=css)
    if css is None:
        return field
    if not (parts := re.fullmatch(r"(\w*)(?:([.#])([\w-]+))?", css)):
        return None
    tag, kind, name = parts.groups()
    tests = {".": f"[contains(concat(' ', @class, ' '), ' {name} ')]", "#": f"[@id='{name}']", None: ""}
    return replace(field, xpath=f".//{tag or '*'}{tests[kind]}/text()")


def _from_json_ld(scope: Scope, entries: list[Any], wanted: Wanted) -> Iterator[tuple[Field, float]]:
    if scope.row or wanted.template.type in ("html", "markdown"):
        return
    # JSON has a decimal point in every language.
    forms = [form for form in _field_variants(wanted) if form.decimal != ","]
    for path in json_ld.paths(scope.page.metadata.json_ld):
        kind, *keys = path.split(".")
        cost = STRUCTURED_DATA - 0.4 + 0.1 * len(keys) - (0.2 if wanted.hints & name_words(path) else 0)
        # These describe the page or its surroundings, and only repeat the words of its subject.
        cost += 2 if re.search("Page|Site|List|Image|Video|Person|Organization", kind) or len(keys) > 2 else 0
        for field in (replace(form, json_ld=path) for form in forms):
            texts = listed(scope.read(replace(field, is_list=True)))[:200]
            is_usable = field.type != "url" or is_url(next(iter(texts), None))
            if is_usable and any(wanted.matches(text, entry) for text in texts for entry in entries):
                yield field, cost
