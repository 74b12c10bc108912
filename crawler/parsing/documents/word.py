"""The headings, paragraphs, lists, tables and footnotes of a Word file."""

from io import BytesIO

import mammoth

from crawler.options import DEFAULTS
from crawler.parsing.documents.markup import Document
from crawler.parsing.html.markup_guard import parse_html
from crawler.parsing.html.nodes import text_of

_STYLES = "p[style-name='Title'] => h1:fresh"


def read(body: bytes) -> Document:
    html = mammoth.convert_to_html(
        BytesIO(body), style_map=_STYLES, include_embedded_style_map=False, convert_image=lambda _: []
    ).value
    heading = parse_html(html, DEFAULTS.max_nesting).css_first("h1")
    return Document(text_of(heading) if heading else None, html)
