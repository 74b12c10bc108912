"""A page's schema.org objects in one form, whether it has them as JSON-LD, microdata or RDFa."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any

from selectolax.lexbor import LexborNode

from crawler.parsing.content import json_ld
from crawler.parsing.content.metadata import Metadata
from crawler.parsing.html import nodes
from crawler.parsing.html.image_sources import source_of
from crawler.parsing.tree import Tree

_IS_SCOPE = "[itemscope], [itemtype], [typeof]"
_VALUE_ATTRIBUTES = {"a": "href", "link": "href", "time": "datetime", "data": "value", "input": "value"}
_URL_PROPERTIES = frozenset({"url", "image", "availability", "contenturl"})
# Only these lead from the page to its subject. Others lead to related products, reviews and the like.
_SUBJECT_PROPERTIES = ("mainentity", "mainentityofpage", "object", "about")


@dataclass(frozen=True, eq=False)
class Thing:
    types: list[str]
    # The keys are in lower case. A value is a text or a number, a `Thing`, or an element whose text counts.
    properties: dict[str, list[Any]]

    def is_a(self, types: re.Pattern[str]) -> bool:
        return any(map(types.fullmatch, self.types))

    def things(self, *names: str) -> list["Thing"]:
        return [one for name in names for one in self.properties.get(name, ()) if isinstance(one, Thing)]

    def texts(self, name: str, inner: str = "name") -> Iterator[str]:
        """Of a value that is a thing itself, this gives the property `inner`."""
        for value in self.properties.get(name, ()):
            if isinstance(value, Thing):
                value = next(
                    (one for one in value.properties.get(inner, ()) if not isinstance(one, Thing)), ""
                )
            if text := nodes.text_of(value) if isinstance(value, LexborNode) else json_ld.text_of(value):
                yield text

    def text(self, *names: str) -> str | None:
        return next((text for name in names for text in self.texts(name)), None)


def first(texts: Iterable[str | None]) -> str | None:
    return next(filter(None, texts), None)


def subjects_of(tree: Tree, metadata: Metadata, types: re.Pattern[str]) -> list[Thing]:
    """The things of these types that the page may be about. Those from JSON-LD come first."""
    top = _from_json_ld(metadata.json_ld)
    found = [one for thing in top for one in (thing, *thing.things(*_SUBJECT_PROPERTIES))]
    return list({id(one): one for one in [*found, *_from_markup(tree)] if one.is_a(types)}.values())


def _from_json_ld(objects: list[dict[str, Any]]) -> list[Thing]:
    nested = list(json_ld.nested(objects))
    things = {id(one): Thing(json_ld.types_of(one), {}) for one in nested}
    # An object with nothing but an id refers to the one that is described in full.
    described = {str(one["@id"]): things[id(one)] for one in nested if "@id" in one and len(one) > 2}
    for one in nested:
        for name, values in one.items():
            things[id(one)].properties[name.lower()] = [
                (described.get(str(value.get("@id"))) if len(value) <= 2 else None) or things[id(value)]
                if isinstance(value, dict)
                else value
                for value in json_ld.listed(values)
                if isinstance(value, dict | str | int | float)
            ]
    return [things[id(one)] for one in objects]


def _from_markup(tree: Tree) -> list[Thing]:
    things = {}
    for node in tree.css(f":is({_IS_SCOPE})"):
        types = f"{node.attrs.sget('itemtype')} {node.attrs.sget('typeof')}".split()
        things[node.mem_id] = Thing([_last_word(kind) for kind in types], {})
    owners: dict[int, Thing | None] = dict(things)
    parts = set()
    for node in tree.css(":is([itemprop], body [property])") if things else ():
        if owner := _owner_of(node, owners):
            for name in (node.attrs.sget("itemprop") or node.attrs.sget("property")).split():
                name = _last_word(name).lower()
                owner.properties.setdefault(name, []).append(things.get(node.mem_id) or _value_of(node, name))
                if name not in _SUBJECT_PROPERTIES and name != "blogpost":
                    parts.add(node.mem_id)
    return [thing for id, thing in things.items() if id not in parts]


def _owner_of(node: LexborNode, owners: dict[int, Thing | None]) -> Thing | None:
    """The nearest thing around the node. `owners` remembers it for the elements between."""
    between, owner = [], None
    for ancestor in nodes.ancestors(node):
        if ancestor.mem_id in owners:
            owner = owners[ancestor.mem_id]
            break
        between.append(ancestor.mem_id)
    owners.update(dict.fromkeys(between, owner))
    return owner


def _value_of(node: LexborNode, name: str) -> str | LexborNode:
    if content := node.attrs.sget("content").strip():
        return content
    if node.tag == "img":
        return source_of(node) or ""
    is_text = node.tag == "a" and name not in _URL_PROPERTIES
    return (not is_text and node.attrs.sget(_VALUE_ATTRIBUTES.get(str(node.tag), "href")).strip()) or node


def _last_word(address: str) -> str:
    return re.split("[/:#]", address.rstrip("/"))[-1]
