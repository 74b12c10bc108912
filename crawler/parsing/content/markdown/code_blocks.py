"""Leaving of each code block only its code and its language."""

import re
from itertools import islice

from selectolax.lexbor import LexborNode

from crawler.parsing.html import nodes

# As Pygments, Rouge, Chroma, Prism, highlight.js and SyntaxHighlighter write them.
_LINE_NUMBERS = (
    "td:is(.linenos, .gutter, .rouge-gutter, .hljs-ln-numbers), .lntd:first-child:has(.lnt), "
    "pre :is(.linenos, .lineno, .line-numbers-rows, .linenumber), .chroma .ln"
)
_LANGUAGE = re.compile(r"(?:^|\s)(?:language-|lang-|highlight-source-|highlight-|brush: ?|code )([\w+#-]+)")
_NO_LANGUAGE = frozenset({"default", "none", "text", "plain", "plaintext", "wrapper", "wrap", "container"})
# Line numbers put a table between a block and the element that names its language.
_LEVELS_SEARCHED = 7


def tidy(region: LexborNode) -> None:
    if not region.css_first("pre"):
        return
    nodes.remove(region.css(_LINE_NUMBERS))
    for block in region.css("pre"):
        if language := _language(block):
            block.attrs["class"] = f"language-{language}"
    # A code block cannot hold formatting. Its own <code> stays, since that may name the language.
    for node in nodes.find_all(
        region, "pre :is(a, b, i, em, strong, sup, sub, code):not(pre > code:only-child)"
    ):
        node.unwrap()


def _language(block: LexborNode) -> str | None:
    wrappers = list(islice(nodes.ancestors(block), _LEVELS_SEARCHED))
    for node in (block.css_first("code") or block, block, *wrappers):
        if not node.is_element_node or node.tag in ("section", "article", "main", "body"):
            break
        classes = node.attrs.sget("class")
        named = _LANGUAGE.search(classes)
        name = named[1] if named else node.attrs.sget("data-lang") or node.attrs.sget("data-language")
        # On a wrapper, "lang-en" is the language of the prose.
        is_about_code = node.tag in ("code", "pre") or re.search("highlight|[cC]ode|line-numbers", classes)
        if is_about_code and re.fullmatch(r"[\w+#-]{1,30}", name) and name not in _NO_LANGUAGE:
            return name
    return None
