"""Converting a region of a page to Markdown or to plain text, with all that it holds."""

import re
from collections.abc import Callable
from functools import cache
from typing import Any, Literal

from selectolax.lexbor import LexborDocumentOptions, LexborHTMLParser, LexborNode

from crawler.errors import PageError, require_extra
from crawler.parsing.html import nodes
from crawler.reasons import Reason

Form = Literal["text", "markdown"]

# Manuals put a link with one of these texts after each heading.
_PERMALINK_SIGNS = ("¶", "#", "§", "🔗", "\u200b", "\uf0c1")
# In serialised HTML: code or a tag, which stays as it is, or else a sign that Markdown would take for markup.
# The converter's own setting for these would also escape every hyphen and equals sign.
_NEEDS_ESCAPE = re.compile(
    r"(<(pre|code|kbd|samp)\b.*?</\2>|<[^>]*>)|&lt;(?![\s\d=])|&amp;(?=#?\w+;)|(?<=\])\(|`",
    re.DOTALL,
)
# The converter would escape a backslash, so this noncharacter stands for one until it has finished.
_ESCAPE = "\ufdd0"
_TABLE_PARTS = ("caption", "thead", "tbody", "tfoot", "tr", "th", "td")
_NOT_TEXT = "script, style, template, noscript, svg, iframe, input, select, textarea, img[src^='data:']"


def require_converter(purpose: str) -> None:
    require_extra("text", "html_to_markdown", purpose)


def convert(region: LexborNode, resolve: Callable[[str], str | None], form: Form) -> str:
    require_converter("Converting a page's content")
    # This is an optional extra, so it cannot be imported at the top.
    import html_to_markdown

    # A cell or a row is no table by itself, so only what it holds is taken.
    markup = region.inner_html if region.tag in ("body", "html", *_TABLE_PARTS) else region.html
    copy = LexborHTMLParser(f"<body>{markup or ''}", options=LexborDocumentOptions.WO_EVENTS).body
    assert copy
    _prepare(copy, resolve)
    markup = copy.inner_html or ""
    if form == "markdown":
        markup = _NEEDS_ESCAPE.sub(lambda found: found[1] or _ESCAPE + found[0], markup)
    try:
        result = html_to_markdown.convert(markup, _settings(form))
    except html_to_markdown.ConversionError as error:
        raise PageError(Reason.MARKUP_TOO_COMPLEX, f"it could not be converted to {form}: {error}") from None
    return (result.content or "").replace(_ESCAPE, "\\").strip()


@cache
def _settings(form: Form) -> Any:
    from html_to_markdown import ConversionOptions, PreprocessingOptions

    return ConversionOptions(
        output_format="markdown" if form == "markdown" else "plain",
        # The region has been chosen, so the converter must leave nothing out, not even a closed accordion.
        preprocessing=PreprocessingOptions(enabled=False),
        hidden_content="all",
        extract_metadata=False,
        # Text such as "__init__" or "<b>" must not turn into formatting.
        escape_asterisks=True,
        escape_underscores=True,
        compact_tables=True,
        br_in_tables=True,
        bullets="-",
        sup_symbol="<sup>",
        sub_symbol="<sub>",
    )


def _prepare(region: LexborNode, resolve: Callable[[str], str | None]) -> None:
    for node in region.css(_NOT_TEXT):
        node.decompose(recursive=False)
    for node in region.css('a[href^="#"]'):
        if node.text().strip() in _PERMALINK_SIGNS:
            node.decompose(recursive=False)
    # A code block cannot hold formatting. Its own <code> stays, since that may name the language.
    for node in nodes.find_all(
        region,
        'pre :is(a, b, i, em, strong, sup, sub, code):not(pre > code:only-child), a[href^="javascript:" i]',
    ):
        node.unwrap()
    for css, name in (("a[href]", "href"), ("img[src]", "src")):
        for node in region.css(css):
            address, mark, fragment = (node.attrs.get(name) or "").partition("#")
            if url := resolve(address):
                node.attrs[name] = url + mark + fragment
    # A cell of a Markdown table is one line, so a table with code or headings becomes a series of blocks.
    for table in nodes.find_all(region, "table"):
        if table.css_first("pre, h1, h2, h3, h4, h5, h6"):
            _unwrap_table(table)


def _unwrap_table(table: LexborNode) -> None:
    separator = LexborHTMLParser("<p></p>").css("p")[0]
    parts = [table]
    for part in parts:
        if part.tag in ("td", "th", "caption"):
            part.insert_after(separator)
        else:
            parts += (child for child in part.iter() if child.tag in _TABLE_PARTS)
    for part in parts:
        part.unwrap(delete_empty=True)
