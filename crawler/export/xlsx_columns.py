"""The columns of an Excel sheet. A field has as many as its longest text needs."""

from collections.abc import Iterator
from typing import Any

from crawler.export.columns import Number, as_text, distinct_names, parse_item
from crawler.export.source import Rows

# Excel's limits. It counts characters in UTF-16 code units, so an emoji counts as two.
MAX_COLUMNS = 16_384
MAX_CHARACTERS = 32_767
# This leaves room in a heading for the numbers that tell a field's columns apart.
_MAX_NAME_LENGTH = MAX_CHARACTERS // 2 - 100
_OTHER_FIELDS = "other_fields"


class SheetColumns:
    def __init__(self, rows: Rows) -> None:
        widths: dict[str, int] = {}
        for item in map(parse_item, rows()):
            for field, value in item.items():
                widths[field] = max(widths.get(field, 1), len(_cells(value)))

        # The fields that get no columns share some as one JSON object. Those may push out further fields.
        self._other_width = 0
        while True:
            self._widths = dict(_fitting(widths, MAX_COLUMNS - self._other_width))
            self.other_fields = [field for field in widths if field not in self._widths]
            items = map(parse_item, rows() if self.other_fields else ())
            needed = max((len(_cells(self._rest_of(item))) for item in items), default=0)
            if needed <= self._other_width:
                break
            self._other_width = needed

        names = distinct_names([*map(as_text, self._widths), _OTHER_FIELDS])
        self.other_fields_heading = names[-1]
        self.headings = _headings(names, [*self._widths.values(), self._other_width])

    def cells(self, item: dict[str, Any]) -> list[Any]:
        """A value for each column: None, a boolean, a Number or text."""
        row: list[Any] = []
        for field, width in self._widths.items():
            cells = _cells(item.get(field))
            row += cells + [None] * (width - len(cells))
        return row + _cells(self._rest_of(item)) if self.other_fields else row

    def _rest_of(self, item: dict[str, Any]) -> dict[str, Any] | None:
        rest = {field: value for field, value in item.items() if field not in self._widths}
        return rest or None


def _fitting(widths: dict[str, int], room: int) -> Iterator[tuple[str, int]]:
    for field, width in widths.items():
        if len(field) <= _MAX_NAME_LENGTH:
            room -= width
            if room < 0:
                return
            yield field, width


def _headings(names: list[str], widths: list[int]) -> list[str]:
    """The further columns of "body" are "body (2)" and so on. A field with such a name keeps it."""
    columns = list(zip(names, widths, strict=True))
    further = [f"{name} ({number})" for name, width in columns for number in range(2, width + 1)]
    distinct = iter(distinct_names([*names, *further])[len(names) :])
    return [next(distinct) if part else name for name, width in columns for part in range(width)]


def _cells(value: object) -> list[Any]:
    if value is None or isinstance(value, bool):
        return [value]
    text = as_text(value)
    if len(text) <= MAX_CHARACTERS // 2:
        return [value if isinstance(value, Number) else text]
    cells, start = [], 0
    while start < len(text):
        units = text[start : start + MAX_CHARACTERS].encode("utf-16-le")[: 2 * MAX_CHARACTERS]
        # Half of a character at the end is left for the next cell.
        cells.append(units.decode("utf-16-le", errors="ignore"))
        start += len(cells[-1])
    return cells
