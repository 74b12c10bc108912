"""Recognising a page that is empty until its JavaScript has run."""

import re
from contextlib import suppress
from itertools import islice

from selectolax.lexbor import LexborNode

from crawler.errors import PageError
from crawler.parsing.content.main_region import main_region
from crawler.parsing.page import Page

SHELL_DETAIL = "it has scripts and almost no text, so it may need --render"
MAX_SHELL_LINKS = 10

# A shell may say "Loading…", and have a short menu.
_MAX_TEXT_LENGTH = 100
_MAX_END_TAGS = 150
_SCRIPT = re.compile(rb"<script(?![^>]*json)", re.IGNORECASE)
# An app is drawn into an empty element that it can find by name, or straight into the body.
_MOUNT_POINT = "div[id], main, body > :not(script, noscript, style, link, img, br, hr)"
# A shell may also have the site's menus and a heading, around a place that a script fills.
_MAX_CONTENT_LENGTH = 300
_PLACES = "main, [role=main], :is(div, section, article, ul, ol, p, span, td)[id], tbody, [class*=loading]"
_PLACES_OF_APPS = "main, [role=main], app-root, #root, #app, #__next, #__nuxt, #___gatsby, #main, #content"
_LOADING = re.compile(r"(loading|please wait)\b.{0,30}", re.IGNORECASE)


def has_scripts(page: Page) -> bool:
    return page.media_type == "text/html" and bool(_SCRIPT.search(page.body))


def may_be_filled_by_script(page: Page) -> bool:
    """Whether a page that has scripts is worth trying in a browser. This is bolder than `is_script_shell`."""
    with suppress(PageError):
        if is_script_shell(page) or not all(map(_has_text, page.tree.css(_PLACES_OF_APPS))):
            return True
        texts = [_own_text(node) for node in page.tree.css(_PLACES)]
        if any(text and _LOADING.fullmatch(text) for text in texts):
            return True
        if page.body.count(b"</") <= _MAX_END_TAGS or "" in texts:
            region = main_region(page.tree)
            length = len(region.text(strip=True)) if region else 0
            return not length or ("" in texts and length <= _MAX_CONTENT_LENGTH)
    return False


def has_no_content(page: Page) -> bool:
    """Whether nothing would be left of a page that is taken without its scripts."""
    region = None if is_script_shell(page) else main_region(page.tree)
    return region is None or not (text := region.text(strip=True)) or bool(_LOADING.fullmatch(text))


def _has_text(node: LexborNode) -> bool:
    return bool(node.text(strip=True))


def _own_text(node: LexborNode) -> str | None:
    """The text of an element that holds one other at most, and nothing deeper. None for any other."""
    children = list(islice(node.iter(), 2))
    if len(children) > 1 or (children and any(children[0].iter())):
        return None
    return node.text(strip=True)


def is_script_shell(page: Page) -> bool:
    # These tests rule out nearly every page before its text is read.
    if page.media_type != "text/html" or not _SCRIPT.search(page.body, 0, 100_000):
        return False
    if page.body.count(b"</") > _MAX_END_TAGS:
        return False
    with suppress(PageError):
        text = page.text()
        return len(text) <= _MAX_TEXT_LENGTH and (
            not text or any(map(_is_unfilled, page.texts(_MOUNT_POINT)))
        )
    return False


def _is_unfilled(text: str) -> bool:
    return not text or text.lower().startswith(("loading", "please wait"))
