"""Writing a new spec, and editing one without touching its comments or layout."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import tomlkit
from tomlkit.items import InlineTable, String

from crawler.features.learning.learn import Learned
from crawler.features.learning.listings import Links
from crawler.spiders.spec.fields import Field

# The keys and list positions that lead to a value in a spec.
KeyPath = tuple[str | int, ...]


def spec_for(
    learned: Learned, start: Sequence[str], options: Mapping[str, Any], links: Links | None = None
) -> str:
    """With `links`, the spec starts at a listing that leads to the pages which were learned."""
    spec, page_type = tomlkit.document(), tomlkit.table()
    if start:
        # In a start URL, braces would mark a place for --arg.
        spec["start"] = [url.replace("{", "%7B").replace("}", "%7D") for url in start]
    if options:
        spec["options"] = {
            name: list(one) if isinstance(one, tuple) else one for name, one in options.items()
        }
    if learned.rows:
        page_type["rows"] = _string(learned.rows)
    if learned.next:
        page_type["follow"] = [_string(learned.next)]
    page_type["fields"] = {name: _value(field) for name, field in learned.fields.items()}
    if links:
        to_details = tomlkit.inline_table()
        to_details.update({"css": _string(links.to_details), "to": "detail"})
        follows = tomlkit.array()
        follows.extend([to_details, *([_string(links.next)] if links.next else [])])
        spec["pages"] = {"list": {"follow": follows}, "detail": page_type}
    else:
        spec["pages"] = {"list" if learned.rows else "page": page_type}
    return tomlkit.dumps(spec)


def as_toml(selector: Field | str) -> str:
    return _value(selector).as_string()


def edited(text: str, changes: Iterable[tuple[KeyPath, Field | str]]) -> str:
    spec = tomlkit.parse(text)
    for path, selector in changes:
        parent: Any = None
        key: str | int = ""
        current: Any = spec
        for step in path:
            # One entry needs no list around it, and a follow with only a selector needs no table.
            if not (isinstance(current, str) or (isinstance(step, int) and not isinstance(current, list))):
                parent, key, current = current, step, current[step]
        if isinstance(selector, Field) and isinstance(current, dict) and not isinstance(current, InlineTable):
            keys = _keys(selector)
            for name in current.keys() - keys.keys():
                del current[name]
            current.update({name: value for name, value in keys.items() if current.get(name) != value})
        else:
            parent[key] = _value(selector)
    return tomlkit.dumps(spec)


def _keys(field: Field) -> dict[str, Any]:
    texts = {
        "css": field.css,
        "xpath": field.xpath,
        "json_ld": field.json_ld,
        "attr": field.attr,
        "regex": field.regex.pattern if field.regex else None,
        "type": None if field.type == "text" else field.type,
        "decimal": field.decimal,
        "order": field.order,
    }
    return {key: _string(text) for key, text in texts.items() if text} | (
        {"list": True} if field.is_list else {}
    )


def _value(selector: Field | str) -> String | InlineTable:
    if isinstance(selector, str):
        return _string(selector)
    keys = _keys(selector)
    if list(keys) == ["css"]:
        return _string(str(selector.css))
    table = tomlkit.inline_table()
    table.update(keys)
    return table


def _string(text: str) -> String:
    """Single quotes spare the escapes, where they are possible."""
    is_literal = ('"' in text or "\\" in text) and "'" not in text and text.isprintable()
    return tomlkit.string(text, literal=is_literal)
