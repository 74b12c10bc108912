"""An Excel workbook with a column for each field. Text is never read as a number, a date or a formula."""

import tempfile
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from io import BytesIO
from itertools import chain, islice
from pathlib import Path
from typing import IO, Any

from crawler.export import atomic
from crawler.export.columns import Kind, Number, as_text, distinct_names, parse_item, shape_of
from crawler.export.source import Source
from crawler.wording import one_line, pluralize

# Excel's limits. It counts characters in UTF-16 code units.
MAX_ROWS = 1_048_576
MAX_COLUMNS = 16_384
MAX_CHARACTERS = 32_767
_MAX_DIGITS = 15
_SMALLEST_NUMBER, _LARGEST_NUMBER = 1e-307, 1e307

_OVERFLOW_COLUMN = "other_fields"
_MAX_FIELDS_NAMED = 5


def write(output: IO[bytes], source: Source) -> None:
    # Imported here to save the start-up time of every other export.
    from xlsxwriter import Workbook
    from xlsxwriter.exceptions import FileCreateError

    fields = list(dict.fromkeys(name for row in source.rows() for name in parse_item(row)))
    names = distinct_names(map(as_text, fields))
    rows: Iterator[list[Any]] = (list(map(item.get, fields)) for item in map(parse_item, source.rows()))
    if len(fields) > MAX_COLUMNS:
        names = distinct_names([*names[: MAX_COLUMNS - 1], _OVERFLOW_COLUMN])
        rows = (_with_overflow(row, fields) for row in rows)
        source.warn(
            f"a sheet holds {MAX_COLUMNS:,} columns, so the last {len(fields) - MAX_COLUMNS + 1:,} fields "
            f'share the column "{names[-1]}"'
        )

    with atomic.temporary_folder(source.temporary_folder or Path(tempfile.gettempdir())) as folder:
        attached = _Detachable(output)
        workbook = Workbook(attached, {"constant_memory": True, "tmpdir": folder, "use_zip64": True})
        try:
            _write_sheets(workbook, names, rows, source.warn)
            workbook.close()
        except FileCreateError as error:
            raise error.args[0] from None
        finally:
            attached.detach()


class _Detachable:
    """After an error, XlsxWriter leaves its zip file open, to write to the output again when it is freed."""

    def __init__(self, output: IO[bytes]) -> None:
        self._output = output

    def __getattr__(self, name: str) -> Any:
        return getattr(self._output, name)

    def detach(self) -> None:
        self._output = BytesIO()


def _with_overflow(row: list[Any], fields: list[str]) -> list[Any]:
    last = MAX_COLUMNS - 1
    rest = {name: value for name, value in zip(fields[last:], row[last:], strict=True) if value is not None}
    return [*row[:last], rest or None]


def _write_sheets(
    workbook: Any, names: list[str], rows: Iterator[list[Any]], warn: Callable[[str], None]
) -> None:
    # With a quote prefix, text stays text even after someone has edited its cell.
    text_format = workbook.add_format({"quote_prefix": True})
    heading_format = workbook.add_format({"quote_prefix": True, "bold": True})
    cut: Counter[str] = Counter()
    for number, sheet_rows in enumerate(_by_sheet(rows), 1):
        sheet = workbook.add_worksheet("items" if number == 1 else f"items {number}")
        sheet.freeze_panes(1, 0)
        for index, row in enumerate(chain([names], sheet_rows)):
            for column, value in enumerate(row):
                if isinstance(value, bool):
                    sheet.write_boolean(index, column, value)
                elif isinstance(value, Number) and _fits_a_cell(value):
                    sheet.write_number(index, column, float(value))
                # XlsxWriter returns an error code when it has had to cut the text.
                elif value is not None and sheet.write_string(
                    index, column, as_text(value), text_format if index else heading_format
                ):
                    cut[names[column]] += 1

    if number > 1:
        warn(f"a sheet holds {MAX_ROWS:,} rows, so the items take {number} sheets")
    if cut:
        named = [f'{count:,} of "{one_line(name):.60}"' for name, count in cut.most_common(_MAX_FIELDS_NAMED)]
        warn(
            f"a cell holds {MAX_CHARACTERS:,} characters, so the text was cut in "
            f"{pluralize(cut.total(), 'cell')} ({', '.join(named)}); a .jsonl export has all of it"
        )


def _by_sheet(rows: Iterator[list[Any]]) -> Iterator[Iterable[list[Any]]]:
    """The rows of each sheet, which must be read in order. The first sheet may be empty."""
    yield islice(rows, MAX_ROWS - 1)
    for first in rows:
        yield chain([first], islice(rows, MAX_ROWS - 2))


def _fits_a_cell(number: Number) -> bool:
    """Excel would change the last digits of a long whole number, such as an id."""
    if shape_of(number) is Kind.FLOAT:
        return float(number) == 0 or _SMALLEST_NUMBER < abs(float(number)) < _LARGEST_NUMBER
    return shape_of(number) is Kind.INTEGER and len(number.lstrip("-")) <= _MAX_DIGITS
