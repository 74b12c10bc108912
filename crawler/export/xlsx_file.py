"""An Excel workbook with a column for each field. Text is never read as a number, a date or a formula."""

import tempfile
from collections.abc import Callable, Iterable, Iterator
from io import BytesIO
from itertools import chain, islice
from pathlib import Path
from typing import IO, Any

from crawler.export import atomic
from crawler.export.columns import Kind, Number, parse_item, shape_of
from crawler.export.source import Source
from crawler.export.xlsx_columns import SheetColumns
from crawler.wording import pluralize

# Excel's limits.
MAX_ROWS = 1_048_576
_MAX_DIGITS = 15
_SMALLEST_NUMBER, _LARGEST_NUMBER = 1e-307, 1e307


def write(output: IO[bytes], source: Source) -> None:
    # Imported here to save the start-up time of every other export.
    from xlsxwriter import Workbook
    from xlsxwriter.exceptions import FileCreateError

    columns = SheetColumns(source.rows)
    rows = map(columns.cells, map(parse_item, source.rows()))
    if columns.other_fields:
        source.warn(
            f"a sheet has no column for {pluralize(len(columns.other_fields), 'field')}; "
            f'see the column "{columns.other_fields_heading}"'
        )

    with atomic.temporary_folder(source.temporary_folder or Path(tempfile.gettempdir())) as folder:
        attached = _Detachable(output)
        workbook = Workbook(attached, {"constant_memory": True, "tmpdir": folder, "use_zip64": True})
        try:
            _write_sheets(workbook, columns.headings, rows, source.warn)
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


class _ExactFloat(float):
    """XlsxWriter formats a number with 16 digits, but a float such as 0.1 + 0.2 needs 17."""

    def __format__(self, format: str) -> str:
        rounded = super().__format__(format)
        return rounded if float(rounded) == self else super().__format__(".17G")


def _write_sheets(
    workbook: Any, names: list[str], rows: Iterator[list[Any]], warn: Callable[[str], None]
) -> None:
    # With a quote prefix, text stays text even after someone has edited its cell.
    text_format = workbook.add_format({"quote_prefix": True})
    heading_format = workbook.add_format({"quote_prefix": True, "bold": True})
    for number, sheet_rows in enumerate(_by_sheet(rows), 1):
        sheet = workbook.add_worksheet("items" if number == 1 else f"items {number}")
        sheet.freeze_panes(1, 0)
        for index, row in enumerate(chain([names], sheet_rows)):
            for column, value in enumerate(row):
                if isinstance(value, bool):
                    sheet.write_boolean(index, column, value)
                elif isinstance(value, Number) and _fits_a_cell(value):
                    sheet.write_number(index, column, _ExactFloat(value))
                elif value is not None:
                    sheet.write_string(index, column, str(value), text_format if index else heading_format)

    if number > 1:
        warn(f"a sheet holds {MAX_ROWS:,} rows, so the items take {number} sheets")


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
