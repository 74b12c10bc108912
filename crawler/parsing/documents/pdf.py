"""The text of a PDF, and those of its tables that are drawn with lines."""

import logging
import re
from collections.abc import Iterator
from io import BytesIO
from typing import Any

import pdfplumber
from pypdf import PageObject, PdfReader

from crawler.parsing.documents.markup import Document, block, table

# These warn of every small fault that they mend.
for _library in ("pypdf", "pdfminer"):
    logging.getLogger(_library).setLevel(logging.CRITICAL)

# Finding tables is much slower than reading text, above all on a map or a chart.
_MAX_PAGES_SEARCHED, _LINES_OF_A_TABLE = 50, range(4, 3000)
_DRAWS_A_LINE = re.compile(rb"\d\s+(?:re|l)\s")


def read(body: bytes) -> Document:
    reader, parts, searched = PdfReader(BytesIO(body)), [], 0
    with pdfplumber.open(BytesIO(body)) as laid_out:
        for index, page in enumerate(reader.pages):
            with_tables = None
            if searched < _MAX_PAGES_SEARCHED and _may_have_a_table(page):
                searched += 1
                with_tables = "".join(_around_tables(laid_out.pages[index]))
            parts.append(with_tables or block("p", page.extract_text()))
    title = reader.metadata and reader.metadata.title
    return Document(str(title) if title else None, "".join(parts))


def _may_have_a_table(page: PageObject) -> bool:
    contents = page.get_contents()
    return contents is not None and len(_DRAWS_A_LINE.findall(contents.get_data())) in _LINES_OF_A_TABLE


def _around_tables(page: Any) -> Iterator[str]:
    """The page from top to bottom, or nothing if it has no table."""
    found = [(one, rows) for one in page.find_tables() if len(rows := one.extract()) > 1 and len(rows[0]) > 1]
    found.sort(key=lambda pair: pair[0].bbox[1])
    cells = [cell for one, _ in found for cell in one.cells]

    def text_between(top: float, bottom: float) -> str:
        def is_wanted(part: dict[str, Any]) -> bool:
            x, y = (part["x0"] + part["x1"]) / 2, (part["top"] + part["bottom"]) / 2
            return top <= y < bottom and not any(x0 <= x < x1 and y0 <= y < y1 for x0, y0, x1, y1 in cells)

        return block(
            "p",
            page.filter(lambda part: part["object_type"] == "char" and is_wanted(part)).extract_text(
                use_text_flow=True
            ),
        )

    top = float("-inf")
    for one, rows in found:
        yield text_between(top, one.bbox[1])
        yield table([cell or "" for cell in row] for row in rows)
        top = one.bbox[1]
    if found:
        yield text_between(top, float("inf"))
    page.close()
