"""The titles, texts, tables and notes of the slides of a PowerPoint file."""

from collections.abc import Iterable, Iterator
from io import BytesIO
from typing import Any

from pptx import Presentation

from crawler.parsing.documents.markup import Document, block, table
from crawler.parsing.html.nodes import collapse_whitespace


def read(body: bytes) -> Document:
    presentation, parts = Presentation(BytesIO(body)), []
    for slide in presentation.slides:
        title = slide.shapes.title
        parts.append(block("h2", collapse_whitespace(title.text)) if title else "")
        parts += _contents(shape for shape in slide.shapes if shape != title)
        if slide.has_notes_slide and (notes := slide.notes_slide.notes_text_frame):
            parts.append(block("blockquote", notes.text))
    return Document(presentation.core_properties.title or None, "".join(parts))


def _contents(shapes: Iterable[Any]) -> Iterator[str]:
    for shape in shapes:
        if hasattr(shape, "shapes"):
            yield from _contents(shape.shapes)
        elif shape.has_text_frame:
            yield from (block("p", paragraph.text) for paragraph in shape.text_frame.paragraphs)
        elif getattr(shape, "has_table", False):
            yield table([cell.text for cell in row.cells] for row in shape.table.rows)
