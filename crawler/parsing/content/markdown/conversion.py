"""Converting a region of a page to Markdown or to plain text, with all that it holds."""

import re
from collections.abc import Callable
from functools import cache
from typing import Any, Literal

from selectolax.lexbor import LexborNode

from crawler.errors import PageError, require_extra
from crawler.parsing.content.markdown import code_blocks, formulas, images, tables, widgets
from crawler.parsing.content.markdown.editing import Verbatim, fragment, unwrap_block
from crawler.parsing.html import nodes
from crawler.reasons import Reason

Form = Literal["text", "markdown"]

# Manuals put a link with one of these texts after each heading, and after each footnote.
_PERMALINK_SIGNS = ("¶", "#", "§", "🔗", "\u200b", "\uf0c1", "↩", "↩\ufe0e")
# In serialised HTML: code or a tag, which stays as it is, or else a sign that Markdown would take for markup.
# The converter's own setting for these would also escape every hyphen and equals sign.
_NEEDS_ESCAPE = re.compile(
    r"(<(pre|code|kbd|samp)\b.*?</\2>|<[^>]*>)|&lt;(?![\s\d=])|&amp;(?=#?\w+;)|(?<=\])[(:]|[`~]",
    re.DOTALL,
)
# The converter would escape a backslash, so this noncharacter stands for one until it has finished.
_ESCAPE = "\ufdd0"
_NOT_TEXT = "script, style, template, noscript, svg, iframe, input, select, textarea, img[src^='data:']"
# The converter leaves out what lies deeper than its own limit. Markup is then flattened to this depth.
_FLAT_DEPTH, _KEPT_LEVELS = 50, 10


@cache
def require_converter(purpose: str) -> None:
    for module in ("html_to_markdown", "trafilatura"):
        require_extra("text", module, purpose)


def convert(region: LexborNode, resolve: Callable[[str], str | None], form: Form) -> str:
    require_converter("Converting a page's content")
    # A cell or a row is no table by itself, so only what it holds is taken.
    markup = region.inner_html if region.tag in ("body", "html", *tables.PARTS) else region.html
    copy, verbatim = fragment(markup or ""), Verbatim()
    _prepare(copy, resolve, verbatim, form)
    result = _convert(copy, form)
    if result.warnings:
        _flatten(copy)
        result = _convert(copy, form)
    return verbatim.restore((result.content or "").replace(_ESCAPE, "\\")).strip()


def _convert(region: LexborNode, form: Form) -> Any:
    # This is an optional extra, so it cannot be imported at the top.
    import html_to_markdown

    # A soft hyphen is not shown, but would keep its word from being found.
    markup = (region.inner_html or "").replace("\u00ad", "")
    if form == "markdown":
        markup = _NEEDS_ESCAPE.sub(lambda found: found[1] or _ESCAPE + found[0], markup)
    try:
        return html_to_markdown.convert(markup, _settings(form))
    except html_to_markdown.ConversionError as error:
        raise PageError(Reason.MARKUP_TOO_COMPLEX, f"it could not be converted to {form}: {error}") from None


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


def _prepare(
    region: LexborNode, resolve: Callable[[str], str | None], verbatim: Verbatim, form: Form
) -> None:
    # These three read elements that are removed below.
    formulas.write_once(region, verbatim)
    widgets.mark_tasks(region, verbatim)
    images.use_real_sources(region)
    nodes.remove(region.css(_NOT_TEXT))
    nodes.remove([link for link in region.css('a[href^="#"]') if link.text().strip() in _PERMALINK_SIGNS])
    for link in region.css('a[href^="javascript:" i]'):
        link.unwrap()
    widgets.label_tabs(region)
    code_blocks.tidy(region)
    # Plain text has no addresses.
    if form == "markdown":
        nodes.make_urls_absolute(region, resolve)
    tables.tidy(region)


def _flatten(region: LexborNode) -> None:
    """Unwrap the elements that are both deep and far above their text, as unclosed rows are."""
    found = [(child, 1) for child in region.iter()]
    for node, depth in found:
        found += ((child, depth + 1) for child in node.iter())
    heights: dict[int, int] = {}
    for node, _ in reversed(found):
        assert node.parent
        above = node.parent.mem_id
        heights[above] = max(heights.get(above, 0), heights.get(node.mem_id, 0) + 1)
    for node, depth in found:
        if depth > _FLAT_DEPTH and heights.get(node.mem_id, 0) > _KEPT_LEVELS:
            unwrap_block(node) if node.tag in nodes.BLOCKS else node.unwrap()
