"""Each sheet of an Excel file as a table, with the values that its formulas last had."""

import warnings
from contextlib import closing
from datetime import datetime, time
from io import BytesIO

from openpyxl import load_workbook

from crawler.parsing.documents.markup import Document, block, table

# It warns of each feature that it leaves out, such as a validation rule.
warnings.filterwarnings("ignore", module="openpyxl")


def read(body: bytes) -> Document:
    parts = []
    with closing(load_workbook(BytesIO(body), read_only=True, data_only=True)) as book:
        # A sheet that its author has hidden is not meant for readers.
        for sheet in (one for one in book.worksheets if one.sheet_state == "visible"):
            # The size that a sheet states is often wrong.
            sheet.reset_dimensions()
            rows = [
                {
                    column: _text(cell.value, cell.number_format)
                    for column, cell in enumerate(row)
                    if cell.value is not None
                }
                for row in sheet.iter_rows()
                if row
            ]
            if columns := sorted({column for row in rows for column in row}):
                grid = ([row.get(column, "") for column in columns] for row in rows)
                parts += [block("h2", sheet.title), table(grid)]
        return Document(book.properties.title or None, "".join(parts))


def _text(value: object, format: str | None) -> str:
    if isinstance(value, int | float) and format and format.endswith("%"):
        return f"{value * 100:.15g}%"
    # Postcodes and article numbers are often numbers that are shown with leading zeros.
    if isinstance(value, int) and format and set(format) == {"0"}:
        return str(value).zfill(len(format))
    if isinstance(value, datetime) and value.time() == time():
        return value.date().isoformat()
    # Excel shows 15 digits, which hides the errors of binary fractions.
    return f"{value:.15g}" if isinstance(value, float) else str(value)
