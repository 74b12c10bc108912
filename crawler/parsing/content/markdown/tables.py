"""Making each table one that Markdown can hold: a plain grid, or else a series of blocks."""

from selectolax.lexbor import LexborNode

from crawler.parsing.content.markdown.editing import element, unwrap_block
from crawler.parsing.html import nodes

PARTS = ("caption", "thead", "tbody", "tfoot", "tr", "th", "td")
# Repeating merged cells may make a table this many times as long, so that the cost stays linear.
_MAX_GROWTH = 10
_SHORTEST_CELL = len("<td></td>")


def tidy(region: LexborNode) -> None:
    for table in nodes.find_all(region, "table"):
        if _has_blocks(table) or not (grid := _grid(table)):
            _unwrap(table)
        else:
            table.replace_with(element(_markup(table, grid)))


def _has_blocks(table: LexborNode) -> bool:
    """A cell of a Markdown table is one line, which cannot hold these, or a whole text."""
    if table.css_first("pre, h1, h2, h3, h4, h5, h6") or any(
        part.css_first("table") for part in table.iter()
    ):
        return True
    return not table.css_first("th") and bool(table.css_first("p + p + p + p"))


def _grid(table: LexborNode) -> list[list[str]] | None:
    """The markup in each place, with a merged cell in all of its places. None if it is no table of data."""
    rows = [[cell for cell in row.iter() if cell.tag in ("td", "th")] for row in table.css("tr")]
    places: list[dict[int, str]] = [{} for _ in rows]
    max_length = _MAX_GROWTH * len(table.html or "")
    room = max_length
    for index, cells in enumerate(rows):
        column = 0
        for cell in cells:
            markup, width = cell.inner_html or "", _span(cell, "colspan")
            covered = places[index : index + _span(cell, "rowspan")]
            if (room := room - width * len(covered) * (len(markup) + _SHORTEST_CELL)) < 0:
                return None
            while column in places[index]:
                column += 1
            # A cell that is alone in its row is a title or a note, and stands there once.
            is_alone = len(cells) == 1 and not places[index]
            for row in covered:
                row.update(dict.fromkeys(range(column, column + (1 if is_alone else width)), markup))
    width = max((max(row) + 1 for row in places if row), default=0)
    is_layout = width < 2 and not table.css_first("th")
    if is_layout or width * len(places) * _SHORTEST_CELL > max_length:
        return None
    return [[row.get(column, "") for column in range(width)] for row in places if row]


def _span(cell: LexborNode, name: str) -> int:
    text = cell.attrs.sget(name).strip()
    return max(int(text), 1) if text.isdecimal() and len(text) < 5 else 1


def _markup(table: LexborNode, grid: list[list[str]]) -> str:
    """Markdown needs a header, so the first row is one. Without it, the converter would guess at a layout."""
    caption = table.css_first("caption")
    rows = (
        "".join(f"<td>{cell}</td>" if index else f"<th>{cell}</th>" for cell in row)
        for index, row in enumerate(grid)
    )
    return f"<table>{caption.html if caption else ''}<tr>{'</tr><tr>'.join(rows)}</tr></table>"


def _unwrap(table: LexborNode) -> None:
    parts = [table]
    for part in parts:
        if part.tag not in ("td", "th", "caption"):
            parts += (child for child in part.iter() if child.tag in PARTS)
    for part in parts:
        unwrap_block(part) if part.tag in ("td", "th", "caption") else part.unwrap(delete_empty=True)
