"""Changing the links in a page or a style sheet, so that they lead to the mirror's own files."""

import posixpath
from codecs import BOM_UTF8
from collections.abc import Callable
from functools import partial
from urllib.parse import quote

from crawler.errors import PageError
from crawler.model.download import Response
from crawler.model.routes import route_in
from crawler.model.urls import resolve
from crawler.parsing.page import Page
from crawler.parsing.references import Kind, css_text, visit_css, visit_html

# Gives the path of a URL's file, or None if it was not saved.
FindFile = Callable[[str], str | None]

# The base no longer applies, the file is now UTF-8, and the site's policy would forbid files from disk.
_OUTDATED = (
    'base, meta[charset], meta[http-equiv="content-type" i], meta[http-equiv="content-security-policy" i]'
)


def rewritten(response: Response, own_file: str, find_file: FindFile) -> bytes:
    """The body as the mirror keeps it. Pages and style sheets become UTF-8, which a byte order mark says."""
    page = Page(response)
    if response.media_type == "text/css":
        css = css_text(response)
        changed = visit_css(
            css, partial(_new_href, lambda href: resolve(href, response.url), own_file, find_file)
        )
        return changed.encode() if changed.isascii() else BOM_UTF8 + changed.encode(errors="replace")
    if not page.is_html:
        return response.body
    try:
        tree = page.tree
    except PageError:
        return response.body
    # The page finds its base once, so that is done before anything changes.
    page.resolve("")
    visit_html(tree, partial(_new_href, page.resolve, own_file, find_file))
    for node in tree.css(_OUTDATED):
        node.decompose()
    # A style sheet's hash changes with its links, and a file from disk cannot pass a check of its origin.
    for node in tree.css("[integrity], [crossorigin]"):
        if not (node.attrs.get("src") or node.attrs.get("href") or "").startswith("http"):
            for name in {"integrity", "crossorigin"} & node.attributes.keys():
                del node.attrs[name]
    return BOM_UTF8 + (tree.html or "").encode(errors="replace")


def _new_href(
    resolve_href: Callable[[str], str | None], own_file: str, find_file: FindFile, href: str, kind: Kind
) -> str:
    if not (url := resolve_href(href)):
        return href
    _, mark, fragment = href.strip().partition("#")
    # A rendered view has a file of its own.
    if (route := route_in(href)) and (file := find_file(url + route)):
        mark = fragment = ""
    else:
        file = find_file(url)
    if not file:
        return url + mark + fragment
    if file == own_file and mark:
        return mark + fragment
    return quote(posixpath.relpath(f"/{file}", f"/{posixpath.dirname(own_file)}")) + mark + fragment
