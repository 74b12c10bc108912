"""Proposing the repeated records of a page, for when the user gives no examples."""

import re
from collections import defaultdict
from collections.abc import Iterator
from statistics import fmean
from typing import Any, NamedTuple

from selectolax.lexbor import LexborNode

from crawler.features.learning.menus import has_data, inside_menus, is_menu
from crawler.features.learning.search import names
from crawler.features.learning.search.scope import Scope
from crawler.features.learning.search.selectors import signature
from crawler.parsing.html.nodes import collapse_whitespace, text_of

_HEADER_ROWS = "tr:not(:has(td)), thead > tr"
_MIN_RECORDS, _MAX_FIELDS, _ROWS_READ = 2, 12, 30
_PRICE = re.compile(r"[$€£¥₹]\s?\d[\d.,\s]*|\d[\d.,\s]*[$€£¥₹]")

# A field is known by the elements that lead to it within a row, and by the attribute that holds it.
_Path = tuple[tuple[tuple[str, ...], ...], str]


class Group(NamedTuple):
    rows: list[LexborNode]
    # The values of the first rows, as text.
    records: list[dict[str, Any]]


def repeated_records(scope: Scope) -> list[Group]:
    """The groups of like elements that are no menus. The one that holds the most data is first."""
    left_out = {node.mem_id for node in scope.select(_HEADER_ROWS)} | inside_menus(scope)
    groups: dict[object, list[LexborNode]] = defaultdict(list)
    for node in scope.select("body *"):
        if node.mem_id not in left_out and node.parent and node.tag not in ("script", "style", "td", "th"):
            # The class of a table's row often says only how it is shaded. Its cells say what kind it is.
            kind = sum(1 for _ in node.iter()) if node.tag == "tr" else _kind_of(node)
            groups[signature(node.parent), kind, len(scope.ancestors(node))].append(node)
    found = (
        Group(rows, _records(scope, rows[:_ROWS_READ]))
        for rows in groups.values()
        if len(rows) >= _MIN_RECORDS
    )
    with_data = [
        group
        for group in found
        if sum(map(bool, group.records)) >= _MIN_RECORDS and not is_menu(group.rows[:_ROWS_READ])
    ]
    return sorted(with_data, key=lambda group: -_amount(group))


def _kind_of(node: LexborNode) -> tuple[str, ...]:
    """Its tag and its first class, since later ones such as "on-sale" differ between records."""
    known = signature(node)
    return known[0], *[name for name in node.attrs.sget("class").split() if name in known][:1]


def _amount(group: Group) -> float:
    """Several fields count for more than many rows, and dates and amounts for more than prose."""
    records, rows = list(filter(None, group.records)), len(group.rows)
    text = sum(
        min(len(value), 40) for one in records for name, value in one.items() if name not in ("link", "image")
    )
    width = min(max(map(len, records), default=0), 6)
    weight = 1 + 2 * fmean(map(has_data, group.rows[:_ROWS_READ]))
    return text * width * weight * min(rows, 50) / min(rows, _ROWS_READ)


def _records(scope: Scope, rows: list[LexborNode]) -> list[dict[str, Any]]:
    columns: dict[_Path, dict[int, tuple[LexborNode, str]]] = defaultdict(dict)
    for index, row in enumerate(rows):
        for path, node, value in _values(scope, row, ()):
            columns[path].setdefault(index, (node, value))
    records: list[dict[str, Any]] = [{} for _ in rows]
    used: dict[str, list[str]] = {}
    for (_, attribute), cells in columns.items():
        values = [value for _, value in cells.values()]
        if 2 * len(cells) >= len(rows) and len(set(values)) > 1 and values not in used.values():
            name = base = _name(next(iter(cells.values()))[0], attribute, values[0])
            while name in used:
                name = f"{base}_{sum(one.startswith(base) for one in used) + 1}"
            used[name] = values
            for index, (_, value) in cells.items() if len(used) <= _MAX_FIELDS else ():
                records[index][name] = value
    return records


def _values(
    scope: Scope, node: LexborNode, path: tuple[tuple[str, ...], ...]
) -> Iterator[tuple[_Path, LexborNode, str]]:
    has_own_text = bool(collapse_whitespace(node.text(deep=False)))
    if has_own_text:
        yield (path, ""), node, text_of(node)
    attribute = {"a": "href", "img": "data-src" if "data-src" in node.attrs else "src"}.get(str(node.tag))
    if attribute and attribute in node.attrs and (url := scope.page.resolve(node.attrs.sget(attribute))):
        yield (path, attribute), node, url
    children = [
        one for one in node.iter() if one.is_element_node and one.tag not in ("script", "style", "svg")
    ]
    for index, child in enumerate(children[:30] if len(path) < 8 else ()):
        # Cells are told apart by their position, and other elements by their first class.
        step = ("cell", str(index)) if child.tag in ("td", "th") else signature(child)[:2]
        yield from _values(scope, child, (*path, step))


def _name(node: LexborNode, attribute: str, value: str) -> str:
    if attribute:
        return "link" if attribute == "href" else "image"
    nearest = [node, node.parent] if node.parent and text_of(node.parent) == value else [node]
    for one in nearest:
        classes = [
            name for name in signature(one)[1:] if not names.is_generated(name) and not names.is_utility(name)
        ]
        given = (
            _column_title(one)
            or one.attrs.sget("itemprop")
            or (classes[0].split("__")[-1] if classes else "")
        )
        if name := re.sub(r"\W+", "_", given).strip("_").lower():
            return name
    if any(re.fullmatch(r"h\d|a", str(one.tag)) for one in nearest):
        return "title"
    return "price" if _PRICE.fullmatch(value) else "date" if node.tag == "time" else "text"


def _column_title(cell: LexborNode) -> str:
    row = cell.parent
    if cell.tag not in ("td", "th") or not (row and row.parent and row.parent.parent):
        return ""
    header = row.parent.parent.css_first("tr")
    titles = [text_of(one) for one in header.css("th")] if header and not header.css_first("td") else []
    index = [one.mem_id for one in row.iter() if one.is_element_node].index(cell.mem_id)
    return titles[index] if index < len(titles) else ""
