"""Paths into a page's JSON-LD, such as Product.offers.price: a type, and then keys."""

import html
from collections.abc import Iterator
from typing import Any

from crawler.parsing.html.nodes import collapse_whitespace


def values_at(objects: list[dict[str, Any]], path: str) -> list[str]:
    """The texts and numbers at a path. The type is looked for at the top first, and then at any depth."""
    kind, *keys = path.split(".")
    found: list[Any] = [one for one in objects if kind in types_of(one)]
    found = found or [one for one in nested(objects) if kind in types_of(one)]
    for key in keys:
        found = [one for parent in found if isinstance(parent, dict) for one in listed(parent.get(key))]
    return list(filter(None, (text_of(one) for one in found if isinstance(one, str | int | float))))


def paths(objects: list[dict[str, Any]]) -> list[str]:
    """Every path to a text or a number, from the types at the top."""
    found: dict[str, None] = {}
    stack: list[tuple[str, Any]] = [(kind, one) for one in objects for kind in types_of(one)][::-1]
    while stack:
        path, value = stack.pop()
        if isinstance(value, dict):
            keys = [key for key in value if key.isidentifier() or key == "@id"]
            stack += [(f"{path}.{key}", one) for key in keys for one in listed(value[key])][::-1]
        elif isinstance(value, str | int | float):
            found[path] = None
    return list(found)


def nested(objects: list[dict[str, Any]]) -> Iterator[dict[str, Any]]:
    queue = list(objects)
    for one in queue:
        yield one
        queue += [inner for value in one.values() for inner in listed(value) if isinstance(inner, dict)]


def types_of(value: dict[str, Any]) -> list[str]:
    """A type may be written in full, as https://schema.org/Product."""
    return [kind.rpartition("/")[2] for kind in listed(value.get("@type")) if isinstance(kind, str)]


def listed(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [value]


def text_of(value: str | float) -> str:
    if isinstance(value, bool):
        return str(value).lower()
    # Many sites escape these texts as if they were HTML.
    return collapse_whitespace(html.unescape(str(value)))
