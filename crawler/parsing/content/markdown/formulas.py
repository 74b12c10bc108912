"""Writing each formula once, as TeX between dollar signs if the page has that."""

import re

from selectolax.lexbor import LexborNode

from crawler.parsing.content.markdown.editing import Verbatim, element
from crawler.parsing.html import nodes

# KaTeX, MathJax and MediaWiki each put several forms of one formula side by side in one of these.
_FORMULAS = (
    ".katex-display, .katex, mjx-container, .mwe-math-element, math, .arithmatex, span.math, div.math, "
    'script[type^="math/tex"]'
)
# MathJax 2 draws a formula in these, and keeps its source in a script beside them.
_DRAWINGS = ".MathJax_Preview, .MathJax, .MathJax_Display, .MathJax_SVG, .MathJax_CHTML, .MJXc-display"
_IS_DISPLAYED = '.katex-display, [display="block"], [display="true"], [type*="mode=display"], div'
_DELIMITED = re.compile(r"\\\((?P<inline>.*)\\\)|\\\[(?P<displayed>.*)\\\]", re.DOTALL)


def write_once(region: LexborNode, verbatim: Verbatim) -> None:
    if not region.css_first(_FORMULAS):
        return
    if region.css_first('script[type^="math/tex"]'):
        nodes.remove(region.css(_DRAWINGS))
    for formula in nodes.outermost(nodes.find_all(region, _FORMULAS)):
        if tex := nodes.collapse_whitespace(_source(formula)):
            # In a table or a list, a formula that is set apart must stay on one line too.
            if formula.css_first(_IS_DISPLAYED):
                formula.replace_with(element(f"<p>{verbatim.token_for(f'$${_inert(tex)}$$')}</p>"))
            else:
                formula.replace_with(verbatim.token_for(f"${_inert(tex)}$"))
        elif formula.tag != "math" and (markup := formula.css_first("math")):
            formula.replace_with(markup)


def _source(formula: LexborNode) -> str:
    if source := formula.css_first('annotation[encoding="application/x-tex" i], script[type^="math/tex"]'):
        return source.text()
    if described := formula.css_first("math[alttext]"):
        return described.attrs.sget("alttext")
    # MathJax has not run, and the element still holds its source.
    found = _DELIMITED.fullmatch(formula.text().strip())
    return (found["inline"] or found["displayed"] or "") if found else ""


def _inert(tex: str) -> str:
    """A reader without support for formulas must find no tag or link in one. TeX ignores these spaces."""
    return re.sub(r"<(?=\S)|\](?=\()", r"\g<0> ", tex).replace("|", r"\vert ").replace(r"\\vert ", r"\Vert ")
